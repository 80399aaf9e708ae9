import argparse
import functools
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

from foice_eer_metric import InputError
from foice_eval.models.state_dicts import load_checkpoint, read_state_dict

STATE = {"0.weight": torch.tensor([[1.0], [2.0]]), "0.bias": torch.tensor([3.0, 4.0])}


def under(prefix):
    return {prefix + key: tensor for key, tensor in STATE.items()}


def load(saved, folder):
    torch.save(saved, folder / "best.pth")
    network = torch.nn.Sequential(torch.nn.Linear(1, 2))
    load_checkpoint(network, folder / "best.pth", "net")
    return network[0].bias.tolist()


@pytest.mark.parametrize("prefix", ["", "module.", "_orig_mod.module.", "system.detector."])
def test_any_one_prefix_is_taken_off(prefix, tmp_path):
    assert load({"state_dict": under(prefix), "epoch": 3}, tmp_path) == [3, 4]


def test_tensors_outside_the_prefix_are_named(tmp_path, caplog):
    assert load(under("model.") | {"loss.weight": torch.ones(2)}, tmp_path) == [3, 4]
    assert "loss.weight" in caplog.text


@pytest.mark.parametrize(
    ("saved", "code"),
    [
        (under("model.") | under("ema."), "several_networks"),
        (under("model.") | {"model.1.weight": torch.ones(2)}, "wrong_checkpoint"),
        ({"model.0.weight": STATE["0.weight"]}, "wrong_checkpoint"),
        (STATE | {"0.bias": torch.ones(3)}, "wrong_checkpoint"),
        ({}, "wrong_checkpoint"),
        (torch.nn.Linear(1, 2), "pickled_module"),
        ({"weight": functools.partial(print)}, "pickled_module"),
        ([1, 2], "damaged_checkpoint"),
    ],
)
def test_what_does_not_fit_is_refused(saved, code, tmp_path):
    with pytest.raises(InputError) as refusal:
        load(saved, tmp_path)
    assert refusal.value.code == code


@pytest.mark.parametrize("name", ["cut.pth", "cut.safetensors"])
def test_a_truncated_file_is_called_damaged(name, tmp_path):
    torch.save(STATE, tmp_path / name)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:500])
    with pytest.raises(InputError) as refusal:
        read_state_dict(tmp_path / name)
    assert refusal.value.code == "damaged_checkpoint"


@pytest.mark.parametrize(
    "spelling", [b"pathlib\nPosixPath", b"pathlib._local\nPosixPath", b"pathlib\nWindowsPath"]
)
def test_training_options_from_any_python_and_system_are_passed_over(spelling, tmp_path):
    path = Path("runs")
    saved = {"model": STATE, "arguments": argparse.Namespace(out=path), "best_eer": np.float64(0.1)}
    torch.save(saved, tmp_path / "here.pth")
    here = f"{type(path).__module__}\n{type(path).__name__}".encode()
    with zipfile.ZipFile(tmp_path / "here.pth") as old, zipfile.ZipFile(tmp_path / "there.pth", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(here, spelling))
    assert spelling in (tmp_path / "there.pth").read_bytes()
    assert read_state_dict(tmp_path / "there.pth").keys() == STATE.keys()
