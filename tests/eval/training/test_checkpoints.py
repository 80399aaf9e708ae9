import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import product

import numpy as np
import pytest
from support import ROOT, TINY_WAV2VEC2, save_tiny_classifier, waveforms, write

from foice_dataset import build
from foice_eer_metric import InputError
from foice_eval import finetune, load_detector, models
from foice_eval.training.checkpoints import claim_checkpoint, read_training_record

QUICK = {"on": "piper", "steps": 1, "batch_size": 2, "learning_rate": 1e-3}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """As little as every method can be run on."""
    root, rng = tmp_path_factory.mktemp("least"), np.random.default_rng(0)
    for split, kind, speaker in product(("train", "validation"), ("real", "fake/piper"), "ab"):
        name = f"{split}-{kind[:4]}-{speaker}"
        write(root / "source" / split / kind / name / f"{name}.flac", rng.normal(0, 0.1, 16_000))
    return build(root / "source", root / "data", conditions=["clean"], workers=1)


def seeds(out):
    """Of the checkpoint and the earlier ones, each of which must open."""
    folders = [out, *sorted(out.glob("previous*"))]
    assert all(len(load_detector(folder).score(waveforms())) for folder in folders)
    return [read_training_record(folder).settings["seed"] for folder in folders]


def code_of(call):
    with pytest.raises(InputError) as raised:
        call()
    return raised.value.code


def test_every_earlier_detector_is_kept_unless_it_is_overwritten(tiny, data, tmp_path, capsys):
    train = partial(finetune, tiny, data, tmp_path, **QUICK)
    for options in ({"seed": 0}, {"seed": 1, "method": "expert", "encoder": tiny}, {"seed": 2}):
        for _ in range(2):  # the same call again changes nothing
            train(**options)
    assert seeds(tmp_path) == [2, 1, 0] and not (tmp_path / "members").exists()
    train(seed=3, overwrite=True)
    assert seeds(tmp_path) == [3, 1, 0]
    printed = "".join(capsys.readouterr())
    assert "\r" not in printed and "\x1b" not in printed


def test_a_folder_that_is_not_free_is_refused(tiny, data, tmp_path):
    train = partial(finetune, tiny, data, tmp_path, **QUICK)
    with claim_checkpoint(tmp_path, [], False), ThreadPoolExecutor() as other:
        assert code_of(other.submit(train).result) == "output_in_use"
    (tmp_path / "README.md").write_text("mine")
    assert code_of(train) == code_of(partial(train, method="expert", encoder=tiny)) == "foreign_output"
    assert (tmp_path / "README.md").read_text() == "mine"
    train(overwrite=True)
    for base in (tmp_path, save_tiny_classifier(tmp_path / "previous")):
        assert code_of(partial(finetune, base, data, tmp_path, **QUICK)) == "output_is_input"


@pytest.mark.parametrize("method", ["plain", "expert"])
def test_a_kill_at_any_rename_loses_nothing(tiny, data, tmp_path, monkeypatch, method):
    """A copy of the folder just before a rename is what a kill would leave."""
    out, killed = finetune(tiny, data, tmp_path / "out", **QUICK), []
    options = QUICK | {"seed": 1, "method": method, "encoder": tiny if method == "expert" else None}

    def copying(rename, source, target):
        if str(target).startswith(str(out)):
            killed.append(shutil.copytree(out, tmp_path / f"killed-{len(killed)}"))
        rename(source, target)

    with monkeypatch.context() as patch:
        for name in ("rename", "replace"):
            patch.setattr(os, name, partial(copying, getattr(os, name)))
        finetune(tiny, data, out, **options)
    assert len(killed) > 10
    expected = load_detector(out).score(waveforms())
    for folder in killed:
        finetune(tiny, data, folder, **options)
        assert seeds(folder) == [1, 0] and not list(folder.glob(".*"))
        assert load_detector(folder).score(waveforms()) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("method", ["plain", "probe", "expert"])
def test_no_path_or_secret_is_written(tiny, data, tmp_path, method):
    options = {"token": "hf_s3cret", "method": method, "encoder": tiny if method == "expert" else None}
    out = finetune(tiny, data, tmp_path / "out", **QUICK, **options)
    for path in (path for path in out.rglob("*") if path.suffix in (".json", ".md", ".yaml")):
        assert str(tmp_path.parent) not in path.read_text() and "s3cret" not in path.read_text(), path


@pytest.mark.parametrize("stored", sorted((ROOT / "tests/stored").rglob("training.json")))
def test_the_record_of_any_release_opens(stored):
    record = read_training_record(stored.parent)
    assert record.settings["on"] == ["world"] and record.validation["world"]["n_real"] > 0


@pytest.mark.parametrize("family", ["AntiDeepfake", "DfArena", "Spectra", "XlsrAasist", "XlsrSls"])
def test_an_expert_keeps_its_base_and_what_that_has_seen(tiny, data, tmp_path, family):
    kind = getattr(models, f"{family}ForAudioClassification")
    small = {"encoder_settings": TINY_WAV2VEC2, "input_samples": 9000, "head_width": 8, "blocks": 1}
    kind(kind.config_class(**small, generators_seen=["speecht5"])).save_pretrained(tmp_path / "base")
    out = finetune(tmp_path / "base", data, tmp_path / "out", on="piper", method="expert", encoder=tiny)
    expert, before = load_detector(out), load_detector(tmp_path / "base").score(waveforms())
    assert expert.members[0].score(waveforms()) == pytest.approx(before, abs=1e-5)
    assert expert.generators_seen == ["speecht5", "piper"]
