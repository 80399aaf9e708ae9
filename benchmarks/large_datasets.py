"""The card and a config's opening at the size of a large corpus, and the memory of fine-tuning's clips.

python benchmarks/large_datasets.py

The large dataset has the folders, files and card of a real one, but every shard is a copy of one small shard.
"""

import argparse
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import datasets
import numpy as np
from timing import peak_megabytes

from foice_dataset import SAMPLE, build
from foice_dataset.audio import RATE, encode
from foice_dataset.clips import REAL, Clip
from foice_dataset.conditions import DEFAULT_CONDITIONS
from foice_dataset.storage import CARD, DATASET, UNFINISHED, BuiltDataset, in_shards, publish
from foice_dataset.support.outputs import claim
from foice_dataset.support.processes import machine

READ = """
import sys
from foice_dataset.storage import BuiltDataset
clips = BuiltDataset.open(sys.argv[1]).clips_for_fitting("train")
sum(len(clip.audio) for clip in clips)
"""


def opening(scratch, count, generators):
    small = BuiltDataset.open(build(SAMPLE / "test", scratch / "small", conditions=["clean"], limit=2))
    names = [f"generator{number:03}" for number in range(generators)] + [REAL] * max(1, generators // 9)
    splits = ("train", "train", "train", "validation", "test")
    clips = [
        Clip(str(row), scratch, names[row % len(names)], split=splits[row // len(names) % len(splits)])
        for row in range(count)
    ]
    folder, shards = scratch / "large", []
    (folder / UNFINISHED).mkdir(parents=True)
    for batch in in_shards(clips):
        for condition in DEFAULT_CONDITIONS:
            file = f"{UNFINISHED}/foice-{len(shards):024x}.parquet"
            shutil.copy(small.folder / small.shards[0]["file"], folder / file)
            place = {"condition": condition, "split": batch[0].split, "generator": batch[0].generator}
            shards.append({**small.shards[0], **place, "file": file, "clips": len(batch)})
    conditions = {name: {} for name in DEFAULT_CONDITIONS}
    with claim(folder, DATASET) as output:
        publish(replace(small, folder=folder, conditions=conditions, shards=shards), output)
    size = (folder / CARD).stat().st_size / 1000
    print(f"{count} clips, {generators} generators: {len(shards)} shards, a card of {size:.0f} KB")
    next(iter(datasets.load_dataset(str(small.folder), split="test", streaming=True)))  # for its imports
    for config in ("generator000_noisy", "noisy"):
        start = time.perf_counter()
        next(iter(datasets.load_dataset(str(folder), config, split="test", streaming=True)))
        print(f"the first row of {config}: {time.perf_counter() - start:.1f} s")


def training_memory(scratch, sizes):
    rng = np.random.default_rng(0)
    for count in sizes:
        source = scratch / f"source{count}"
        for row in range(count):
            path = source / "train" / ("fake/a" if row % 2 else "real") / f"s{row // 20}" / f"{row}.flac"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(encode(0.01 * rng.standard_normal(4 * RATE, np.float32)))
        data = build(source, scratch / f"data{count}", conditions=["clean"])
        print(f"{count} training clips of 4 s: a peak of {peak_megabytes('-c', READ, data):.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=int, default=300_000)
    parser.add_argument("--generators", type=int, default=100)
    parser.add_argument("--training-clips", type=int, nargs="*", default=[400, 4000])
    options = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as temporary:
        opening(Path(temporary), options.clips, options.generators)
        training_memory(Path(temporary), options.training_clips)
