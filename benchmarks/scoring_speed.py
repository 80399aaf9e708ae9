"""Scoring speed against the plain routes and an earlier release, idle and beside one busy process.

python benchmarks/scoring_speed.py --released CHECKOUT
python benchmarks/scoring_speed.py --device cuda --clips 256

The weights are seeded. The clips are decoded speech of 2 to 6 s, of new lengths in every round.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache, partial
from itertools import count
from multiprocessing import get_context

import numpy as np
import torch
import transformers
from timing import race
from torch.utils.flop_counter import FlopCounterMode

# The project is imported inside the functions, because the worker takes it from the other checkout.
RATE = 16_000


def save_aasist(folder):
    from foice_eval import models

    model = models.AasistForAudioClassification(models.AasistConfig())
    model.save_pretrained(folder)
    return model


def save_wav2vec2(folder):
    config = transformers.Wav2Vec2Config(id2label={0: "real", 1: "fake"})
    model = transformers.Wav2Vec2ForSequenceClassification(config)
    model.save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor().save_pretrained(folder)
    return model


def layer_by_layer(folder, device):
    model = transformers.AutoModelForAudioClassification.from_pretrained(folder).to(device)

    @torch.inference_mode()
    def score(clips):
        return [-model(torch.from_numpy(clip)[None].to(device)).logits.diff().item() for clip in clips]

    return score


def pipeline(folder, device):
    classify = transformers.pipeline("audio-classification", folder, device=device, function_to_apply="none")

    def score(clips):
        answers = ({each["label"]: each["score"] for each in classify(clip)} for clip in clips)
        return [logits["fake"] - logits["real"] for logits in answers]

    return score


# How each is made, its plain route, and the precisions that can pay.
MODELS = {
    "aasist": (save_aasist, layer_by_layer, ["float32", "bfloat16"]),
    "wav2vec2-base": (save_wav2vec2, pipeline, ["float32", "bfloat16", "int8"]),
}


@cache
def loaded(folder, precision, device):
    from foice_eval import load_detector

    return load_detector(folder, precision, device=device)


def ours(folder, precision, device, clips):
    return loaded(folder, precision, device).score(clips)


def import_from(checkout):
    sys.path.insert(0, checkout)
    import foice_eval

    assert foice_eval.__file__.startswith(checkout), f"{checkout} is not a checkout"


def rounds_of_clips(clips, rounds):
    from foice_dataset import SAMPLE
    from foice_dataset.audio import decode

    speech = np.concatenate([decode(path) for path in sorted(SAMPLE.rglob("*.wav"))[:30]])
    rng = np.random.default_rng(0)
    # In pairs around 4 s, so that every round is the same amount of work.
    changes = rng.integers(0, 2 * RATE, (rounds, clips // 2))
    lengths = 4 * RATE + np.concatenate([changes, -changes], axis=1)
    return [[speech[rng.integers(len(speech) - 6 * RATE) :][:each] for each in row] for row in lengths]


def operations(model):
    """For a clip of 4 s, in the products and convolutions of the model as it is written."""
    with FlopCounterMode(display=False) as counter:
        model.eval().requires_grad_(False)(torch.zeros(1, 4 * RATE))
    return counter.get_total_flops()


def product_rate(device):
    """Float32 operations a second in a large product, by the faster of torch's two libraries on a CPU."""
    size = 2048 if device == "cpu" else 8192
    matrix = torch.randn(size, size, device=device)
    products = {"default": lambda: (matrix @ matrix)[0, 0].item()}
    if device == "cpu" and torch.backends.mkldnn.is_available():
        products["oneDNN"] = partial(torch.nn.functional.linear, *[matrix.to_mkldnn()] * 2)
    return 2 * size**3 / min(race(products)[0].values())


@contextmanager
def busy_process():
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def report(title, scorers, clips, floor):
    """Against the first scorer. `floor` is the seconds that a clip would take at the matrix-product rate."""
    contestants = {
        name: lambda score=score, turn=turn: np.asarray(score(clips[next(turn)]))
        for name, score in scorers.items()
        for turn in [count()]
    }
    seconds, scores = race(contestants, rounds=len(clips) - 1)
    first = next(iter(scorers))
    print(title)
    for name in scorers:
        each = seconds[name] / len(clips[0])
        against = [
            f"{seconds[peer] / seconds[name]:5.2f}x {peer}" for peer in scorers if peer in (first, "released")
        ]
        print(
            f"  {name:15}{1000 * each:8.2f} ms a clip  {'  '.join(against)}  {floor / each:4.0%} of the rate"
            f"  largest difference {np.abs(scores[name] - scores[first]).max():.0e}",
            flush=True,
        )


def main(arguments, scratch, worker):
    from foice_dataset.support.processes import machine
    from foice_eval.detectors.acceleration.cores import core_count
    from foice_eval.detectors.acceleration.linear import has_onednn
    from foice_eval.detectors.torch_detector import lacks_fast_bfloat16

    device, is_cpu = arguments.device, arguments.device == "cpu"
    usable = {
        "float32": True,
        "bfloat16": not lacks_fast_bfloat16(torch.device(device)),
        "int8": is_cpu and has_onednn(),
    }
    clips, rate = (
        rounds_of_clips(arguments.clips or 4 * core_count(), arguments.rounds + 1),
        product_rate(device),
    )
    hardware = f"{machine()}, {core_count()} used" if is_cpu else torch.cuda.get_device_name(device)
    print(f"{hardware}; torch {torch.__version__}; float32 matrix products at {rate / 1e9:,.0f} GFLOP/s")
    for name in arguments.models:
        (save, plain, precisions), folder = MODELS[name], f"{scratch}/{name}"
        torch.manual_seed(0)
        work = operations(save(folder))
        scorers = {plain.__name__: plain(folder, device)}
        if arguments.released:
            scorers["released"] = lambda clips, at=folder: worker.submit(
                ours, at, "float32", device, clips
            ).result()
        scorers |= {each: partial(ours, folder, each, device) for each in precisions if usable[each]}
        report(f"{name}, {work / 1e9:.1f} GFLOP a clip, idle", scorers, clips, work / rate)
        if is_cpu and arguments.released:
            with busy_process():
                pair = {each: scorers[each] for each in ("released", "float32")}
                report(f"{name}, beside one busy process", pair, clips, work / rate)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument(
        "--released",
        type=os.path.realpath,
        metavar="FOLDER",
        help="a checkout of the release to compare with",
    )
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument(
        "--clips", type=int, help="in each round, an even number; default: four for each core"
    )
    parser.add_argument("--rounds", type=int, default=2, help="after one that warms up")
    given = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    other_checkout = ProcessPoolExecutor(1, get_context("spawn"), import_from, (given.released,))
    with tempfile.TemporaryDirectory() as temporary, other_checkout:
        main(given, temporary, other_checkout)
