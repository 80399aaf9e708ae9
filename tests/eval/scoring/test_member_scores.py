"""A combined detector shares the cached scores of the detectors that its members were copied from."""

import json
import shutil

import numpy as np
import pytest
import torch
from support import save_tiny_classifier

from foice_dataset.audio import decode
from foice_dataset.storage import BuiltDataset
from foice_eval import DetectorSpec, load_detector, models
from foice_eval.detectors.loading import open_detector, store_detector
from foice_eval.detectors.network import Network
from foice_eval.scoring.scorer import Scorer
from foice_eval.scoring.windows import windows

CALIBRATION = {"threshold": 0, "false_alarm_rate": 0.1, "dataset": "d", "conditions": [], "n_real": 1}
NET = """
import torch

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(2))

    def forward(self, waveforms):
        return waveforms.std(dim=1, keepdim=True) * self.gain

class Level:
    output = "log_odds"

    def score(self, waveforms, sampling_rate):
        return [each.std() for each in waveforms]
"""


def combined(folder, rule, *members):
    listed = []
    for number, (source, scale, offset) in enumerate(members, 1):
        store_detector(source, folder / f"members/{number}")
        listed.append({"name": source.name, "path": f"members/{number}", "scale": scale, "offset": offset})
    record = {"format": 1, "rule": rule, "members": listed, "calibration": CALIBRATION}
    (folder / "detector.json").write_text(json.dumps(record))
    return folder


def identity(source, **options):
    return open_detector(DetectorSpec(source, **options)).identity


@pytest.mark.parametrize(("window", "base_first"), [(None, True), (0.5, False)])
def test_each_network_runs_once_for_each_clip(tiny, small_data, tmp_path, monkeypatch, window, base_first):
    monkeypatch.setenv("FOICE_CACHE", str(tmp_path / "cache"))
    expert = save_tiny_classifier(tmp_path / "expert", seed=1)
    dataset = BuiltDataset.open(small_data)
    clips = list(dataset.clips(dataset.select("test", "noisy")))[:3]
    cut = [
        [part for _, part in windows([whole], 8000 if window else len(whole))]
        for whole in (decode(clip.audio) for clip in clips)
    ]
    base, other = ([each.score(own) for own in cut] for each in map(load_detector, (tiny, expert)))
    # So that each member is the larger in some windows.
    level = float(np.median(2 * np.concatenate(base) + 1 - np.concatenate(other)))
    recalibrated = combined(tmp_path / "recalibrated", "sum", (tiny, 2, 1))
    joined = combined(tmp_path / "joined", "max", (recalibrated, 1, 0), (expert, 1, level), (tiny, 1, -99))
    expected = {
        tiny: [own.mean() for own in base],
        recalibrated: [2 * own.mean() + 1 for own in base],
        joined: [np.maximum(2 * a + 1, b + level).mean() for a, b in zip(base, other, strict=True)],
    }
    heard, score = [], Network.score
    monkeypatch.setattr(
        Network, "score", lambda self, parts, *rate: heard.extend(parts) or score(self, parts, *rate)
    )
    for source in expected if base_first else reversed(expected):
        scorer = Scorer(open_detector(source), window, cache=True)
        assert list(scorer.score(clips, 3).scores.values()) == pytest.approx(expected[source], abs=1e-5)
        assert scorer.times_real_time() > 0
    # The first two clips are scored again, to check the cache.
    assert sum(any(np.array_equal(each, part) for part in cut[2]) for each in heard) == 2 * len(cut[2])


def test_a_stored_copy_keeps_its_identity(shared, tmp_path):
    (tmp_path / "net.py").write_text(NET)
    torch.manual_seed(0)
    models.SunForAudioClassification(models.SunConfig(channels=[8] * 6, width=16)).save_pretrained(
        tmp_path / "s"
    )
    sources = [
        (f"aasist-l:{shared / 'detectors/AASIST-L.pth'}", {}),
        (tmp_path / "s", {"settings": {"filter_rate": 16_000}}),
        (save_tiny_classifier(tmp_path / "unnamed", ("LABEL_0", "LABEL_1")), {"fake_label": 0}),
        (f"{tmp_path}/net.py:Net", {"fake_label": 0}),
        (f"{tmp_path}/net.py:Level", {}),
    ]
    for number, (source, options) in enumerate(sources):
        copy = store_detector(DetectorSpec(source, **options), tmp_path / str(number))
        assert identity(copy) == identity(source, **options), source


def test_whatever_changes_scores_changes_the_identity(tiny, tmp_path):
    raw = shutil.copytree(tiny, tmp_path / "raw")
    extractor = raw / "preprocessor_config.json"
    extractor.write_text(json.dumps(json.loads(extractor.read_text()) | {"do_normalize": False}))
    identities = [
        identity(tiny),
        identity(raw),
        identity(tiny, precision="bfloat16"),
        identity(tiny, settings={"hidden_act": "relu"}),
        identity(save_tiny_classifier(tmp_path / "swapped", ("fake", "real"))),
        identity(save_tiny_classifier(tmp_path / "other", seed=1)),
    ]
    assert len(set(map(str, identities))) == len(identities)
