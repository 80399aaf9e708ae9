"""Fit a head for the `starter` detector, from openly licensed audio alone.

pip install ".[piper,world]"
python scripts/make_starter.py DATA WORK

The first folder holds `librispeech`, `asvspoof2019_la` and `zoo`. Of the zoo, the Common Voice and Debian
clips outside the test split are read, and no other.
foice_eval/detectors/starter/README.md has the credits.
"""

import argparse
from pathlib import Path

import pandas as pd

from foice_dataset import build, synthesize
from foice_dataset.audio import RATE, decode, encode
from foice_dataset.support.files import seed_from
from foice_eval import finetune, load_model
from foice_eval.detectors.starter import HEAD
from foice_eval.detectors.starter.loading import save_head

ENCODER = "facebook/wav2vec2-base-960h"
LAYERS = 4
VOICES = ("en_US-ljspeech-medium", "en_US-john-medium", "en_GB-cori-high")
CLIPS = {"world": 90, "griffinlim": 45, "piper": 20}  # for Piper, of each voice
SECONDS = 5
WORDS = 14


def list_recordings(data):
    libri = pd.read_csv(data / "librispeech/metadata.csv", dtype=str)
    libri = libri.assign(path=[data / "librispeech" / name for name in libri.file_name], corpus="librispeech")
    zoo = pd.read_csv(data / "zoo/metadata.csv")
    zoo = zoo[zoo.corpus.isin(["common_voice", "debian"]) & (zoo.split != "test")]
    zoo = zoo.assign(path=[data / "zoo" / name for name in zoo.file_name])
    names = ["speaker", "utterance", "unused", "generator", "key"]
    spoof = pd.read_csv(data / "asvspoof2019_la/protocol.train.txt", sep=" ", names=names)
    spoof["path"] = [data / "asvspoof2019_la/train" / f"{name}.flac" for name in spoof.utterance]
    spoof = spoof.assign(generator=spoof.generator.replace("-", "real"), corpus="asvspoof2019_la")
    clips = pd.concat(
        [libri.assign(generator="real"), zoo.assign(generator="real"), spoof], ignore_index=True
    )
    return clips[["path", "generator", "speaker", "corpus", "text"]]


def make_fakes(real, generator, folder, **options):
    """Fakes of a fixed sample of the real clips, each under its original's speaker and corpus."""
    chosen = real.sample(CLIPS[generator], random_state=seed_from(folder.name))
    (folder / "real").mkdir(parents=True, exist_ok=True)
    for number, path in chosen.path.items():
        (folder / "real" / f"{number}.flac").write_bytes(encode(decode(path)[: SECONDS * RATE]))
    texts = [" ".join(text.lower().split()[:WORDS]) for text in chosen.text.fillna("")]
    listed = pd.DataFrame({"file_name": [f"{number}.flac" for number in chosen.index], "text": texts})
    listed.to_csv(folder / "real/metadata.csv", index=False)
    synthesize(generator, folder, **options)
    made = {int(path.stem): path for path in (folder / "fake" / generator).iterdir() if path.stem.isdigit()}
    return chosen.assign(path=chosen.index.map(made), generator=generator)


def training_data(data, work):
    clips = list_recordings(data)
    real = clips[clips.generator == "real"]
    fakes = [make_fakes(real, vocoder, work / vocoder) for vocoder in ("world", "griffinlim")]
    fakes += [make_fakes(real.dropna(subset="text"), "piper", work / voice, model=voice) for voice in VOICES]
    clips = pd.concat([clips, *fakes], ignore_index=True)
    (work / "source").mkdir(exist_ok=True)
    clips["file_name"] = [f"{number}.flac" for number in clips.index]
    for clip in clips.itertuples():
        (work / "source" / clip.file_name).write_bytes(encode(decode(clip.path)))
    clips["label"] = ["real" if name == "real" else "fake" for name in clips.generator]
    clips.assign(split="train").drop(columns=["path", "text"]).to_csv(
        work / "source/metadata.csv", index=False
    )
    # Trimmed before noise fills the silence, which gives ASVspoof's fakes away.
    return build(work / "source/metadata.csv", work / "data", conditions=["clean"], trim_silence=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--encoder", default=ENCODER)
    arguments = parser.parse_args()
    data = training_data(arguments.data.resolve(), arguments.work.resolve())
    # Without these copies, a probe takes real speech from a microphone with noise suppression for fake.
    options = {"on": "all", "method": "probe", "layers": LAYERS, "augment": "noisy,denoised"}
    save_head(load_model(finetune(arguments.encoder, data, arguments.work / "probe", **options)), HEAD)


if __name__ == "__main__":
    main()
