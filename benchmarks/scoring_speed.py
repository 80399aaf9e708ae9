"""Scoring speed against `pipeline` and ONNX Runtime, and as a share of the machine's matrix-product rate.

python benchmarks/scoring_speed.py
python benchmarks/scoring_speed.py --device cuda --clips 256

The weights are seeded. The clips are decoded speech of 2 to 6 s, of new lengths in every round.
"""

import argparse
import tempfile
import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import onnxruntime
import torch
import transformers
from timing import race
from torch.utils.flop_counter import FlopCounterMode

from foice_dataset import SAMPLE
from foice_dataset.audio import RATE, decode
from foice_dataset.support.processes import machine
from foice_eval import load_detector, models
from foice_eval.detectors.acceleration.devices import core_count, has_onednn, lacks_fast_bfloat16, on_cores
from foice_eval.detectors.acceleration.linear import linear_layer
from foice_eval.models.speech_encoder import XLSR_300M

ENCODERS = {"wav2vec2-base": {}, "xls-r-300m": XLSR_300M}


def save_model(name, folder, layers=None):
    torch.manual_seed(0)
    if name == "aasist":
        model = models.AasistForAudioClassification(models.AasistConfig(id2label={0: "real", 1: "fake"}))
    else:
        settings = ENCODERS[name] | ({"num_hidden_layers": layers} if layers else {})
        config = transformers.Wav2Vec2Config(id2label={0: "real", 1: "fake"}, **settings)
        model = transformers.Wav2Vec2ForSequenceClassification(config)
    model.save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor(do_normalize=False).save_pretrained(folder)
    return model.eval().requires_grad_(False)


def pipeline(folder, device):
    classify = transformers.pipeline("audio-classification", folder, device=device, function_to_apply="none")

    def score(clips):
        answers = ({each["label"]: each["score"] for each in classify(clip)} for clip in clips)
        return [logits["fake"] - logits["real"] for logits in answers]

    return score


def onnx_runtime(model, folder):
    """The whole exported model, with one clip on each core and the longest first: its fastest arrangement."""
    axes = {"input_names": ["samples"], "dynamic_axes": {"samples": {1: "time"}}}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(model, (torch.randn(1, 4 * RATE),), f"{folder}/model.onnx", dynamo=False, **axes)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(f"{folder}/model.onnx", options)
    pool = ThreadPoolExecutor(core_count())

    def score_one(clip):
        return np.diff(session.run(None, {"samples": clip[None]})[0]).item()

    return lambda clips: list(pool.map(score_one, clips))


def rounds_of_clips(clips, rounds):
    speech = np.concatenate([decode(path) for path in sorted(SAMPLE.rglob("*.wav"))[:30]])
    rng = np.random.default_rng(0)
    # In pairs around 4 s, so that every round is the same amount of work.
    changes = rng.integers(0, 2 * RATE, (rounds, clips // 2))
    lengths = -np.sort(-4 * RATE - np.concatenate([changes, -changes], axis=1))
    return [[speech[rng.integers(len(speech) - 6 * RATE) :][:each] for each in row] for row in lengths]


def operations(model):
    """For a clip of 4 s, in the products and convolutions of the model as it is written."""
    with (
        FlopCounterMode(display=False) as counter,
        torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH),
    ):
        model(torch.zeros(1, 4 * RATE))
    return counter.get_total_flops()


def product_rate(device):
    """Float32 operations a second in large products, by the fastest library, with every core at work."""
    size = 2048 if device.type == "cpu" else 8192
    matrix, count = torch.randn(size, size, device=device), core_count()
    products = {"torch": lambda: [(matrix @ matrix)[0, 0].item() for _ in range(count)]}
    if device.type == "cpu":
        products["packed"] = partial(
            on_cores, linear_layer(matrix, None, torch.float32), [matrix] * count, device
        )
    return 2 * count * size**3 / min(race(products)[0].values())


def report(scorers, clips, floor):
    """`floor` is the seconds that a clip would take at the matrix-product rate."""
    contestants = {
        name: lambda score=score, turns=turns: np.asarray(score(next(turns)))
        for name, score in scorers.items()
        for turns in [iter(clips)]
    }
    seconds, scores = race(contestants, rounds=len(clips) - 1)
    for name in scorers:
        each = seconds[name] / len(clips[0])
        peers = [peer for peer in ("pipeline", "ONNX Runtime") if peer in scorers]
        print(
            f"  {name:13}{1000 * each:7.1f} ms a clip",
            *(f"{seconds[peer] / seconds[name]:5.2f}x {peer}" for peer in peers),
            f"{floor / each:4.0%} of the rate",
            f"largest difference {np.abs(scores[name] - scores['pipeline']).max():.0e}",
            sep="  ",
            flush=True,
        )


def main(names, device, clips, rounds, layers):
    is_cpu = device.type == "cpu"
    clips, rate = rounds_of_clips(clips or 2 * core_count(), rounds + 1), product_rate(device)
    hardware = f"{machine()}, {core_count()} used" if is_cpu else torch.cuda.get_device_name(device)
    print(f"{hardware}; torch {torch.__version__}; float32 matrix products at {rate / 1e9:,.0f} GFLOP/s")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            model = save_model(name, folder, layers)
            work, scorers = operations(model), {"pipeline": pipeline(folder, device)}
            print(f"{name}: {model.num_parameters():,} parameters, {work / 1e9:.1f} GFLOP a clip")
            if is_cpu and name in ENCODERS:
                scorers["ONNX Runtime"] = onnx_runtime(model, folder)
            del model
            usable = {
                "float32": True,
                "bfloat16": not lacks_fast_bfloat16(device),
                "int8": is_cpu and has_onednn() and name in ENCODERS,
            }
            for precision in filter(usable.get, usable):
                scorers[precision] = load_detector(folder, precision, device=str(device)).score
            report(scorers, clips, work / rate)


if __name__ == "__main__":
    every_model = ["aasist", *ENCODERS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--models", dest="names", nargs="+", choices=every_model, default=every_model)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--clips", type=int, help="in each round, an even number; default: two for each core")
    parser.add_argument("--rounds", type=int, default=3, help="after one that warms up")
    parser.add_argument("--layers", type=int, help="of the encoders, for a quick check")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    main(**vars(parser.parse_args()))
