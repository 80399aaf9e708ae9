"""Adaptation on real generators: the tables of docs/fine-tuning.md.

python benchmarks/zoo_study.py DATA AASIST.pth WORK test --most 30
python benchmarks/zoo_study.py DATA AASIST.pth WORK test \\
    --detectors small,plain,retain --conditions clean

`validation` scores the zoo's validation split and ASVspoof's train clips, and is the one to choose by. `test`
scores the zoo's test split and ASVspoof dev. Both resume.
"""

import argparse
from functools import partial
from pathlib import Path

import pandas as pd

from foice_dataset import build
from foice_dataset.storage import BuiltDataset
from foice_dataset.support import processes
from foice_dataset.support.files import seed_from
from foice_eer_metric import measure
from foice_eval import finetune
from foice_eval.detectors.loading import open_detector
from foice_eval.scoring.scorer import Scorer
from foice_eval.training.expert import recalibrated
from foice_eval.workflows.finetune import training_settings

TARGET = "yourtts"
OF_ITS_CORPUS = ["yourtts", "yourtts_vc", "sc_glowtts"]
CORPORA = {
    "other training corpora": ["vcc2020", "stable_codec", "hierspeechpp", "univnet"],
    "new corpora": ["facevc", "e1tts", "indextts2", "hifigan", "bigvgan"],
}


def datasets(data, work):
    asvspoof = data / "asvspoof2019_la"
    protocols = [f"train={asvspoof}/protocol.train.txt", f"test={asvspoof}/protocol.dev.txt"]
    recipes = {
        "zoo": partial(build, data / "zoo/metadata.csv"),
        "asvspoof": partial(build, asvspoof, protocols=protocols, conditions=["clean"]),
    }
    for name, make in recipes.items():
        if not (work / name / "foice.json").exists():
            make(work / name)
    return [BuiltDataset.open(work / name) for name in recipes]


def detectors(aasist, zoo, work):
    """How to make each."""
    known = [name for name in zoo.generators("train") if name not in OF_ITS_CORPUS]
    tune = partial(finetune, data=zoo.folder, on=TARGET, batch_size=8)
    small = partial(tune, "openai/whisper-tiny", out=work / "small", on=known, layers=2, steps=120)
    settings = training_settings(zoo, TARGET, "expert", 0, {})
    return {
        "base": lambda: aasist,
        "recalibrated": lambda: recalibrated(open_detector(aasist), zoo, settings),
        "expert": lambda: tune(aasist, out=work / "expert", method="expert"),
        "probe": lambda: tune("openai/whisper-base", out=work / "probe", on="all", method="probe"),
        "starter": lambda: "starter",
        "small": small,
        "plain": lambda: tune(small(), out=work / "plain", steps=60),
        "retain": lambda: tune(small(), out=work / "retain", method="retain", steps=60),
    }


def sample(clips, most):
    """The same recordings in every condition. The target's fakes count as a class of their own."""
    clips = clips.assign(is_target=clips.generator == TARGET, order=clips.id.map(seed_from))
    return clips.sort_values("order").groupby(["condition", "corpus", "label", "is_target"]).head(most)


def score(detector, dataset, clips):
    clips = Scorer(detector).score_dataset(dataset, clips).joined(clips)
    is_called_fake = clips.score >= (detector.calibration or {}).get("threshold", 0)
    return clips.assign(is_wrong=is_called_fake != clips.label)


def errors(name, parts):
    """The mean EER of the parts, each against its own real clips, and the share of all their fakes missed."""
    parts = [part for part in parts if part.label.nunique() == 2]
    if not parts:
        return {}
    eers = [measure(part.score, part.label, score_type="log_odds", warn=False)["eer"] for part in parts]
    missed = pd.concat(parts).query("label == 1").is_wrong.mean()
    return {f"{name}: EER": sum(eers) / len(eers), f"{name}: missed fakes": missed}


def figures(zoo, asvspoof):
    found = {}
    for condition, clips in zoo.groupby("condition"):
        own = errors(TARGET, [clips[(clips.corpus == TARGET) & clips.generator.isin(["real", TARGET])]])
        for name, corpora in CORPORA.items():
            own |= errors(name, [clips[clips.corpus == corpus] for corpus in corpora])
        own["false alarms"] = clips[clips.label == 0].is_wrong.mean()
        found |= {(condition, name): value for name, value in own.items()}
    own = errors("ASVspoof", [asvspoof]) | {
        "ASVspoof: false alarms": asvspoof.query("label == 0").is_wrong.mean()
    }
    return found | {("clean", name): value for name, value in own.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("data", "weights", "work"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument("split", choices=["validation", "test"])
    parser.add_argument("--detectors", default="base,recalibrated,expert,probe,starter")
    parser.add_argument("--conditions", default="clean,noisy,denoised")
    parser.add_argument("--most", type=int, default=1000, help="clips of each class in each corpus")
    arguments = parser.parse_args()
    arguments.work.mkdir(exist_ok=True)
    zoo, asvspoof = datasets(arguments.data, arguments.work)
    clips = sample(zoo.describe(zoo.select(arguments.split)), arguments.most)
    clips = clips[clips.condition.isin(arguments.conditions.split(","))]
    known = asvspoof.describe(asvspoof.select("test" if arguments.split == "test" else "train", "clean"))
    makers, table = detectors(f"aasist:{arguments.weights}", zoo, arguments.work), {}
    for name in arguments.detectors.split(","):
        detector = open_detector(makers[name]())
        table[name] = figures(score(detector, zoo, clips), score(detector, asvspoof, known))
    counts = clips.drop_duplicates("id").label.value_counts()
    print(f"{processes.machine()}; {counts[0]} real and {counts[1]} fake clips of the zoo")
    print((100 * pd.DataFrame(table)).round(1).to_string())


if __name__ == "__main__":
    main()
