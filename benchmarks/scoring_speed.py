"""Scoring speed on a CPU against the plain routes, decoding included.

python benchmarks/scoring_speed.py FOLDER_OF_AUDIO [aasist:CHECKPOINT]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers
from timing import race

from foice_dataset.audio.coding import RATE, decode, encode
from foice_dataset.audio.listing import audio_files
from foice_eval import load_detector
from foice_eval.detectors.options import LoadOptions
from foice_eval.training.base_model import load_classifier

CLIPS = 16


def report(title, contestants):
    seconds, scores = race(contestants, rounds=3)
    baseline = next(iter(contestants))
    print(title)
    for name in contestants:
        print(
            f"  {name:22} {1000 * seconds[name] / CLIPS:6.0f} ms a clip"
            f"  {seconds[baseline] / seconds[name]:5.2f}x"
            f"  largest log-odds difference {np.abs(scores[name] - scores[baseline]).max():.1e}"
        )


def ours(detector, files):
    loaded = {
        precision: load_detector(detector, precision, device="cpu") for precision in ("float32", "bfloat16")
    }
    return {
        name: lambda each=each: each.score([decode(file) for file in files]) for name, each in loaded.items()
    }


def aasist(detector, files):
    plain = load_classifier(detector, LoadOptions())  # the model as it is written, layer by layer

    @torch.inference_mode()
    def eager():
        batches = ([decode(file) for file in files[start : start + 8]] for start in range(0, CLIPS, 8))
        return torch.cat(
            [plain.log_odds(plain.model(**plain.inputs(batch)).logits) for batch in batches]
        ).numpy()

    report("AASIST", {"eager, batch 8": eager, **ours(detector, files)})


def wav2vec2(files, folder):
    torch.manual_seed(0)
    name = "facebook/wav2vec2-base-960h"
    model = transformers.AutoModelForAudioClassification.from_pretrained(
        name, id2label={0: "real", 1: "fake"}
    )
    model.save_pretrained(folder)
    transformers.AutoFeatureExtractor.from_pretrained(name).save_pretrained(folder)
    pipeline = transformers.pipeline("audio-classification", folder, device="cpu", function_to_apply="none")

    def piped():
        answers = ({each["label"]: each["score"] for each in pipeline(decode(file))} for file in files)
        return np.array([logits["fake"] - logits["real"] for logits in answers])

    report("wav2vec2-base", {"pipeline": piped, **ours(folder, files)})


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    four_seconds = [
        encode(np.resize(decode(path), 4 * RATE)) for path in audio_files(Path(sys.argv[1]))[:CLIPS]
    ]
    aasist(sys.argv[2] if len(sys.argv) > 2 else "aasist", four_seconds)
    with tempfile.TemporaryDirectory() as scratch:
        wav2vec2(four_seconds, scratch)
