"""Making finished shards a dataset, without harm to the one that the folder holds.

Shards lie in `shards/CONDITION/SPLIT/GENERATOR/POSITION-NAME`, where CONDITION is a hash of all that the
folder holds. So a pattern in the card matches the files of one build alone, and changes when they do, which
is all that the cache of `datasets` looks at.
"""

import os
import re
import shutil
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path, PurePosixPath
from typing import Any

import yaml
from jinja2 import Template

from ..clips import REAL
from ..support.files import digest, replacing, to_json
from ..support.outputs import Output
from ..version import VERSION
from .reader import CARD, END_OF_CARD, FORMAT, MANIFEST, BuiltDataset
from .shards import UNFINISHED, Shard

_NAME = r"(?P<name>foice-[0-9a-f]{24}\.parquet|\.foice-[0-9a-f]{32}\.partial)"
# Format 1 kept every shard in `shards` itself.
_OURS = re.compile(rf"(shards/|{UNFINISHED}/|shards/[0-9a-f]{{12}}/[a-z]+/\d+/(\d+-)?){_NAME}")


def shard_files(out: Path) -> dict[str, str]:
    """Where in `out` each shard of an earlier build is, by name. An unfinished build's copy is the newer."""
    files = sorted(_our_files(out).items(), key=lambda each: each[0].startswith(UNFINISHED))
    return {name: file for file, name in files}


def publish(dataset: BuiltDataset, output: Output) -> None:
    """Swap in the card and the manifest once all shards are in place, and only then drop the old shards."""
    dataset = replace(dataset, shards=_place(dataset.folder, dataset.shards))
    record = {"format": FORMAT, "version": VERSION, **asdict(dataset)}
    del record["folder"]
    with output.replacing(keep=False) as new:
        (new / MANIFEST).write_text(to_json(record), "utf-8")
        (new / CARD).write_text(render_card(dataset), "utf-8", "surrogateescape")
    _remove_others(dataset.folder, dataset.shards)


def render_card(dataset: BuiltDataset) -> str:
    """Its front matter is what stock `load_dataset` reads."""
    configs: list[dict[str, Any]] = [
        {
            "config_name": name,
            "data_files": [{"split": split, "path": _patterns(paths)} for split, paths in files.items()],
        }
        for name, files in dataset.configs().items()
    ]
    configs[0]["default"] = True
    front_matter = {"task_categories": ["audio-classification"], "tags": ["deepfake-detection"]}
    template = Template(Path(__file__).with_name("card.md.jinja").read_text("utf-8"), trim_blocks=True)
    ours = template.render(
        front_matter=yaml.safe_dump(
            {**front_matter, "configs": configs}, sort_keys=False, default_flow_style=None, width=1000
        ),
        dataset=dataset,
        example=configs[0]["config_name"],
    )
    path = dataset.folder / CARD
    theirs = path.read_text("utf-8", "surrogateescape").partition(END_OF_CARD)[2] if path.exists() else ""
    return f"{ours}\n\n{END_OF_CARD}{theirs}"


def _place(out: Path, shards: Sequence[Shard]) -> list[Shard]:
    """Puts each shard where it belongs, and leaves the earlier dataset whole."""
    generators = [REAL, *sorted({shard["generator"] for shard in shards} - {REAL})]
    numbers = {name: str(number).zfill(len(str(len(generators)))) for number, name in enumerate(generators)}
    names = [shard["file"][shard["file"].rindex("foice-") :] for shard in shards]
    held = defaultdict(list)
    for name, shard in zip(names, shards, strict=True):
        held[shard["condition"]].append([name, shard["contents"]])
    hashes = {condition: digest(files)[:12] for condition, files in held.items()}
    counts: Counter[str] = Counter()
    result = []
    for name, shard in zip(names, shards, strict=True):
        folder = f"shards/{hashes[shard['condition']]}/{shard['split']}/{numbers[shard['generator']]}"
        file = f"{folder}/{counts[folder]:05}-{name}"
        counts[folder] += 1
        if shard["file"] != file:
            _put(out / shard["file"], out / file, is_in_use=not shard["file"].startswith(UNFINISHED))
        result.append(Shard({**shard, "file": file}))
    return result


def _patterns(files: Sequence[str]) -> list[str]:
    """For the files of a split in a config: the real clips' and one generator's, or else all."""
    folders = list(dict.fromkeys(file.rpartition("/")[0] for file in files))
    if len(folders) > 2:
        return [f"{PurePosixPath(folders[0]).parent}/*/*.parquet"]
    return [f"{folder}/*.parquet" for folder in folders]


def _remove_others(out: Path, shards: Sequence[Shard]) -> None:
    """Deletes only what a build wrote, and the folders that this empties."""
    others = _our_files(out).keys() - {shard["file"] for shard in shards}
    for file in others:
        (out / file).unlink()
    folders = {Path(UNFINISHED), *(folder for file in others for folder in Path(file).parents[:-2])}
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            (out / folder).rmdir()


def _our_files(out: Path) -> dict[str, str]:
    found = (path.relative_to(out).as_posix() for path in (out / "shards").rglob("*foice-*"))
    return {file: match["name"] for file in found if (match := _OURS.fullmatch(file))}


def _put(source: Path, target: Path, is_in_use: bool) -> None:
    if not is_in_use:
        target.parent.mkdir(parents=True, exist_ok=True)
        source.replace(target)
        return
    with replacing(target) as scratch:
        try:
            os.link(source, scratch)
        except OSError:  # exFAT and many mounts have no links
            shutil.copyfile(source, scratch)
