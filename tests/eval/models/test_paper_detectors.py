import csv
import functools
import hashlib
import http.server
import runpy
import threading
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.io import wavfile
from scipy.signal import resample
from support import free_port, pipeline_log_odds, small_model, waveforms

from foice_dataset.audio.coding import decode
from foice_eer_metric import InputError
from foice_eval import finetune, load_detector, load_model, models
from foice_eval.models.checkpoints import RELEASES
from foice_eval.training.gradients.trainer import generator_classes, sharpness_aware

SMALL = ["aasist", "sun", "ren", "tcm"]


def author_file(shared, name, folder):
    if name.startswith("aasist"):
        return shared / f"detectors/{name.upper()}.pth"
    seeded = runpy.run_path(str(shared / "detectors/seeded_checkpoint.py"))["seeded_state_dict"]
    torch.save(seeded(name), folder / "seeded.pth")
    return folder / "seeded.pth"


@pytest.mark.parametrize("name", RELEASES)
def test_matches_the_authors_logits(shared, tmp_path, name):
    with (shared / "detectors/expected_logits.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["detector"] == name]
    clips = [decode(shared / f"data/asvspoof2019_la/dev/{row['clip']}.flac") for row in rows]
    expected = np.array([float(row["logit_fake"]) - float(row["logit_real"]) for row in rows])
    source = f"{name}:{author_file(shared, name, tmp_path)}"
    detector = load_detector(source)
    assert detector.score(clips, detector.sampling_rate) == pytest.approx(
        expected, abs=1e-3 if "aasist" in name else 1e-4
    )
    reduced = load_detector(source, "bfloat16").score(clips[:4], detector.sampling_rate)
    assert (
        reduced == pytest.approx(expected[:4], abs=0.5 if "aasist" in name else 0.03)
        and len(set(reduced)) == 4
    )
    (tmp_path / "seeded.pth").unlink(missing_ok=True)


def test_an_authors_file_becomes_an_ordinary_folder(shared, tmp_path):
    load_model(f"aasist-l:{shared / 'detectors/AASIST-L.pth'}").save_pretrained(tmp_path)
    tone = (0.1 * np.sin(2 * np.pi * 440 * np.arange(64_600) / 16_000)).astype(np.float32)
    assert pipeline_log_odds(tmp_path, [tone]) == pytest.approx([4.6033 + 4.1950], abs=1e-3)


def test_a_48_khz_stereo_copy_scores_as_its_original(shared, tmp_path):
    detector = load_detector(f"aasist:{shared / 'detectors/AASIST.pth'}")
    for path in sorted((shared / "data/asvspoof2019_la/dev").iterdir())[:4]:
        original = decode(path)
        copy = resample(original, 3 * len(original)).astype(np.float32)
        wavfile.write(tmp_path / "copy.wav", 48_000, np.stack([copy, copy], axis=1))
        first, second = detector.score([original, decode(tmp_path / "copy.wav")])
        assert second == pytest.approx(first, abs=0.5)


def test_wrong_truncated_and_unsafe_files(shared, tmp_path):
    (tmp_path / "cut.pth").write_bytes((shared / "detectors/AASIST.pth").read_bytes()[:500_000])
    torch.save({"weight": functools.partial(print)}, tmp_path / "code.pth")
    for detector, message in [
        (f"aasist:{tmp_path / 'cut.pth'}", "truncated"),
        (f"aasist:{tmp_path / 'code.pth'}", "not a plain PyTorch state dict"),
        (f"aasist:{shared / 'detectors/AASIST-L.pth'}", "not a checkpoint of aasist"),
        (f"tcm:{shared / 'detectors/AASIST.pth'}", "not a checkpoint of tcm"),
        (shared / "detectors/AASIST.pth", "write NAME:"),
        ("sun", "sun:PATH"),
    ]:
        with pytest.raises(InputError, match=message):
            load_detector(detector)


def test_a_bare_name_downloads_once_and_checks_the_hash(shared, tmp_path, monkeypatch):
    def point_at(port, file):
        monkeypatch.setitem(
            RELEASES, "aasist-l", replace(RELEASES["aasist-l"], url=f"http://127.0.0.1:{port}/{file}")
        )

    monkeypatch.setenv("FOICE_CACHE", str(tmp_path))
    point_at(free_port(), "AASIST-L.pth")
    with pytest.raises(InputError, match=r"Cannot download.*aasist-l:PATH"):
        load_detector("aasist-l")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=shared / "detectors")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        point_at(server.server_port, "AASIST.pth")
        with pytest.raises(InputError, match="wrong SHA-256"):
            load_detector("aasist-l")
        point_at(server.server_port, "AASIST-L.pth")
        load_detector("aasist-l")
        server.shutdown()
    assert load_detector("aasist-l").score([np.zeros(100)]) == pytest.approx([0.2354 - 0.2518], abs=1e-3)
    assert (
        hashlib.sha256((shared / "detectors/AASIST.pth").read_bytes()).hexdigest()
        == RELEASES["aasist"].sha256
    )


@pytest.mark.parametrize("method", ["plain", "retain"])
@pytest.mark.parametrize("name", SMALL)
def test_saves_fine_tunes_and_opens_in_the_pipeline(name, method, small_data, tmp_path):
    small_model(name).save_pretrained(tmp_path / "base")
    tuned = finetune(
        tmp_path / "base",
        small_data,
        tmp_path / "tuned",
        on="world",
        method=method,
        steps=2,
        batch_size=4,
        learning_rate=1e-3,
    )
    clips, before, after = waveforms(count=2), load_detector(tmp_path / "base"), load_detector(tuned)
    scores = after.score(clips, after.sampling_rate)
    assert scores == pytest.approx(pipeline_log_odds(tuned, clips), abs=1e-4)
    assert not np.allclose(scores, before.score(clips, before.sampling_rate))


def batch(model):
    clips = [*waveforms("real", 2), *waveforms("fake/piper", 2)]
    samples = torch.tensor(np.stack([clip[8000:][: model.config.input_samples] for clip in clips]))
    fake = model.config.label2id["fake"]
    return samples, torch.tensor([1 - fake] * 2 + [fake] * 2), torch.tensor([0, 0, 1, 1])


@pytest.mark.parametrize(
    ("name", "reaches"),
    [
        ("sun", {"detection": "classifier", "generator": "generator_classifier"}),
        (
            "ren",
            {
                "detection": "classifier",
                "generator": "generator_classifier",
                "reconstruction": "decoder",
                "contrastive": "specific",
                "mutual_information": "content",
            },
        ),
    ],
)
def test_every_loss_term_has_a_gradient(name, reaches):
    model = small_model(name).train()
    terms = model.loss_terms(*batch(model))[1]
    assert terms.keys() == reaches.keys()
    for term, part in reaches.items():
        gradients = torch.autograd.grad(
            terms[term], list(getattr(model, part).parameters()), retain_graph=True
        )
        assert sum(gradient.abs().sum() for gradient in gradients) > 0


@pytest.mark.parametrize("name", SMALL)
def test_a_few_steps_lower_the_loss(name):
    model = small_model(name).train()
    samples, labels, generators = batch(model)
    optimiser, losses = torch.optim.Adam(model.parameters(), 1e-3), []
    for _ in range(8):
        torch.manual_seed(0)  # the same dropout each time
        optimiser.zero_grad()
        losses.append(model(samples, labels=labels, generator_labels=generators).loss)
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < losses[0]


def test_a_sharpness_aware_step_takes_the_gradient_uphill():
    layer = torch.nn.Linear(2, 1, bias=False)
    layer.weight.data = torch.tensor([[3.0, 4.0]])
    (layer.weight.square().sum() / 2).backward()
    with sharpness_aware(layer, radius=0.5):
        (layer.weight.square().sum() / 2).backward()
    assert layer.weight.grad[0].tolist() == pytest.approx([3.3, 4.4]) and layer.weight.tolist() == [[3, 4]]


def test_new_generators_take_free_classes():
    assert generator_classes(["real", "foice", "WaveGrad", "piper"], models.SunConfig().generator_names) == [
        0,
        2,
        1,
        3,
    ]


def test_masked_padding_changes_nothing():
    model, clip = small_model("sun").eval(), torch.from_numpy(waveforms()[0][None, :5000])
    padded, mask = (torch.nn.functional.pad(each, (0, 777)) for each in (clip, torch.ones_like(clip).long()))
    assert torch.equal(model(padded, mask).logits, model(clip).logits)
