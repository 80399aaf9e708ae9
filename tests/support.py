"""Real parts in small sizes, shared by the tests."""

import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from foice_dataset import SAMPLE
from foice_dataset.audio.coding import decode, encode
from foice_dataset.storage.reader import BuiltDataset

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
TINY_WAV2VEC2 = {
    "hidden_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 64,
    "conv_dim": [16] * 7,
    "num_conv_pos_embeddings": 16,
    "num_conv_pos_embedding_groups": 2,
}


def speech(kind="real", count=1):
    return sorted((SAMPLE / "test" / kind).rglob("*.wav"))[:count]


def waveforms(kind="real", count=1):
    return [decode(path) for path in speech(kind, count)]


def write(path, waveform, *format):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(encode(np.asarray(waveform, np.float32), *format))
    return path


def stored(data, split=None, condition=None):
    dataset = BuiltDataset.open(data)
    return list(dataset.clips(dataset.select(split, condition)))


def save_tiny_classifier(folder, labels=("real", "fake"), seed=0, family="Wav2Vec2", **settings):
    import torch
    import transformers

    torch.manual_seed(seed)
    options = {**TINY_WAV2VEC2, "initializer_range": 0.2, "id2label": dict(enumerate(labels)), **settings}
    config = getattr(transformers, f"{family}Config")(**options)
    transformers.AutoModelForAudioClassification.from_config(config).save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    return folder


def small_model(name):
    """One of the paper's four, seeded."""
    import torch

    from foice_eval import models

    settings = {
        "aasist": {"channels": [4] * 6, "input_samples": 9000},
        "sun": {"channels": [8] * 6, "width": 16, "input_samples": 9000},
        "ren": {"channels": [8] * 6, "width": 64, "input_samples": 4096},
        "tcm": {"encoder_settings": TINY_WAV2VEC2, "blocks": 1, "input_samples": 9000},
    }
    torch.manual_seed(0)
    kind = getattr(models, f"{name.title()}ForAudioClassification")
    return kind(kind.config_class(**settings[name]))


def pipeline_log_odds(folder, clips):
    from transformers import pipeline

    classify = pipeline("audio-classification", str(folder), device="cpu", function_to_apply="none")
    answers = ({each["label"]: each["score"] for each in classify(clip)} for clip in clips)
    return [logits["fake"] - logits["real"] for logits in answers]


class Loudness:
    """A user's own detector, which counts what it is asked to score."""

    output = "log_odds"

    def __init__(self, provenance=None):
        self.provenance, self.scored = provenance, 0

    def score(self, waveforms, sampling_rate=16_000):
        self.scored += len(waveforms)
        return [np.log10(np.std(waveform) + 1e-9) + 1 for waveform in waveforms]


def python(*arguments, **options):
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=280, **options
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def two_processes(*arguments, **options):
    where = ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    return python("-m", "torch.distributed.run", "--nproc-per-node=2", *where, *arguments, **options)


@contextmanager
def browser_page(**options):
    from playwright.sync_api import sync_playwright

    chromium = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if chromium is None:
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        # No name resolves, so a page that needed the network would show it.
        offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        yield playwright.chromium.launch(executable_path=chromium, args=offline).new_page(**options)
