"""Adaptation on real generators: the tables of docs/fine-tuning.md.

python benchmarks/zoo_study.py ../shared/data ../shared/detectors/AASIST.pth WORK validation
python benchmarks/zoo_study.py ../shared/data ../shared/detectors/AASIST.pth WORK test

`validation` scores the zoo's validation split and ASVspoof's train clips, and is the one to choose by. `test`
scores the zoo's test split and ASVspoof dev. Both resume. `plain` wants a GPU, or fewer --steps.
"""

import argparse
import json
from functools import partial
from pathlib import Path

import pandas as pd

from foice_dataset import build
from foice_dataset.storage import BuiltDataset
from foice_dataset.support import processes
from foice_eer_metric import measure
from foice_eval import finetune
from foice_eval.detectors.options import LoadOptions
from foice_eval.detectors.resolving import resolve
from foice_eval.scoring.scorer import Scorer
from foice_eval.training.probes.expert import recalibrated
from foice_eval.training.settings import Settings

TARGET = "yourtts"
NEW_CORPORA = ["facevc", "e1tts", "indextts2", "hifigan", "bigvgan"]
ENCODERS = ["openai/whisper-base", "facebook/wav2vec2-base-960h"]


def datasets(data, work):
    """The zoo; its train and validation splits as one; and ASVspoof's two splits."""
    listed = pd.read_csv(data / "zoo/metadata.csv").query("split != 'test'").assign(split="train")
    listed["file_name"] = [data / "zoo" / name for name in listed.file_name]
    listed.to_csv(work / "seen.csv", index=False)
    asvspoof = data / "asvspoof2019_la"
    protocols = [f"train={asvspoof}/protocol.train.txt", f"test={asvspoof}/protocol.dev.txt"]
    recipes = {
        "zoo": lambda out: build(data / "zoo/metadata.csv", out),
        "seen": lambda out: build(work / "seen.csv", out, conditions=["clean"]),
        "asvspoof": lambda out: build(asvspoof, out, protocols=protocols, conditions=["clean"]),
    }
    for name, make in recipes.items():
        if not (work / name / "foice.json").exists():
            make(work / name)
    return {name: BuiltDataset.open(work / name) for name in recipes}


def scored(detector, dataset, split, condition):
    """Every clean clip, and the real clips of the other conditions."""
    clips = dataset.describe(dataset.select(split, condition))
    clips = clips[(clips.condition == "clean") | (clips.label == 0)]
    clips = Scorer(detector, None, cache=True).score_dataset(dataset, clips).joined(clips)
    return clips.assign(is_called_fake=clips.score >= (detector.calibration or {}).get("threshold", 0))


def eer(clips):
    return measure(clips.score, clips.label, score_type="log_odds", warn=False)["eer"]


def figures(detector, built, zoo_split, asvspoof_split, condition):
    zoo = scored(detector, built["zoo"], zoo_split, condition)
    known = scored(detector, built["asvspoof"], asvspoof_split, condition)
    corpora = zoo[zoo.condition == "clean"].groupby("corpus")
    eers = pd.Series({name: eer(own) for name, own in corpora if own.label.nunique() == 2})
    is_new, rejected = eers.index.isin(NEW_CORPORA), zoo[zoo.label == 0].groupby("condition").is_called_fake
    target = zoo[(zoo.condition == "clean") & zoo.generator.isin(["real", TARGET])]
    return {
        **{f"corpus {name} EER": value for name, value in eers.items()},
        "trained corpora EER": eers[~is_new].mean(),
        "new corpora EER": eers[is_new].mean(),
        "target EER, against its corpus": eer(target[target.corpus == TARGET]),
        "target EER, against all real clips": eer(target),
        "target recall": target[target.label == 1].is_called_fake.mean(),
        "ASVspoof EER": eer(known),
        "ASVspoof recall": known[known.label == 1].is_called_fake.mean(),
        "ASVspoof real rejected": known[known.label == 0].is_called_fake.mean(),
        **{f"real rejected, {name}": value for name, value in rejected.mean().items()},
    }


def probe(data, work):
    """On the encoders with the least loss in cross-validation."""
    losses = {}
    for number, names in enumerate([*([name] for name in ENCODERS), ENCODERS]):
        out = finetune(names, data, work / f"probe-{number}", on="all", method="probe", augment="none")
        losses[out] = json.loads((out / "training.json").read_text())["cross_validation"][0]["loss"]
        print(f"A probe on {' and '.join(names)} has a loss of {losses[out]:.4f}.", flush=True)
    return min(losses, key=losses.get)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "weights", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("split", choices=["validation", "test"])
    parser.add_argument("--detectors", default="base,recalibrated,plain,expert,probe,starter")
    parser.add_argument("--steps", type=int, help="of plain fine-tuning")
    parser.add_argument("--batch-size", type=int, default=16, help="of plain fine-tuning")
    arguments = parser.parse_args()
    base, work = f"aasist:{arguments.weights}", arguments.work
    work.mkdir(exist_ok=True)
    built = datasets(arguments.data, work)
    adapt = partial(finetune, base, built["zoo"].folder, on=TARGET)
    sources = {
        "base": lambda: base,
        "recalibrated": lambda: base,
        "plain": lambda: adapt(work / "plain", steps=arguments.steps, batch_size=arguments.batch_size),
        "expert": lambda: adapt(work / "expert", method="expert"),
        "probe": lambda: probe(built["seen"].folder, work),
        "starter": lambda: "starter",
    }
    splits = {"validation": ("validation", "train"), "test": ("test", "test")}[arguments.split]
    table = {}
    for name in arguments.detectors.split(","):
        detector = resolve(name, sources[name](), LoadOptions())
        if name == "recalibrated":
            detector = recalibrated(detector, built["zoo"], Settings([TARGET], conditions=["clean"]))
        # The probe is trained without noise, and is for clean audio.
        table[name] = figures(detector, built, *splits, "clean" if name == "probe" else None)
    print(processes.machine())
    print((100 * pd.DataFrame(table)).round(1).dropna(how="all").to_string())


if __name__ == "__main__":
    main()
