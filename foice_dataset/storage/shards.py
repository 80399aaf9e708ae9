"""A shard: some clips of one split and generator, in one condition, as a Parquet file."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from typing_extensions import TypedDict

from ..audio import RATE, Waveform, encode
from ..clips import Clip, Skipped
from ..conditions.condition import Condition, in_groups
from ..preparation import Preparation, audio_digest
from ..support.files import digest, file_digest, replacing
from ..version import VERSION
from .columns import BASE_COLUMNS, ColumnKinds, parse_cell, schema

ClipWarning = Skipped  # the same keys, for a fault of a clip that was kept
Summary = dict[str, Any]  # what a finished shard says of itself, in its footer

# What reading a damaged Parquet file raises, or using the rows that it gives.
DAMAGE = (OSError, pa.ArrowException, ValueError, LookupError, TypeError)
UNFINISHED = "shards/unfinished"  # where they are written
_SUMMARY_KEYS = {"clips", "contents", "details", "skipped", "warnings", "digests"}
_SHARD_SIZES = (64, 128, 256, 512)
_FEWEST_SHARDS = 64  # of a split, to keep many workers busy


class Shard(TypedDict):
    """A shard's entry in `foice.json`."""

    file: str
    condition: str
    split: str
    generator: str
    clips: int
    contents: str  # a hash of its audio, ids and labels
    details: str | None  # a hash of every column but the audio, if one was stored


class Written(NamedTuple):
    shards: list[Shard]
    skipped: list[Skipped]
    warnings: list[ClipWarning]
    digests: dict[str, str]  # of each clip's audio before any condition, by id


class RowHashes:
    """`contents` covers the audio and the base columns. `details` covers every column but the audio."""

    def __init__(self) -> None:
        self._count, self._contents, self._details = 0, hashlib.sha256(), hashlib.sha256()

    def add(self, rows: Iterable[Mapping[str, Any]]) -> None:
        for row in rows:
            self._count += 1
            details = {name: value for name, value in row.items() if name != "audio"}
            self._details.update(json.dumps(details, sort_keys=True).encode())
            if "audio" in row:
                base = {name: row[name] for name in BASE_COLUMNS}
                self._contents.update(json.dumps(base).encode() + row["audio"]["bytes"])

    def summary(self) -> Summary:
        contents, details = self._contents.hexdigest()[:24], self._details.hexdigest()[:24]
        return {"clips": self._count, "contents": contents, "details": details}


def row_groups(path: Path) -> Iterator[pa.Table]:
    with pq.ParquetFile(path) as parquet:
        for group in range(parquet.num_row_groups):
            yield parquet.read_row_group(group, use_threads=False)


def is_intact(path: Path, stored: Mapping[str, Any]) -> bool:
    """Whether the file has the `stored` hashes."""
    hashes = RowHashes()
    try:
        hashes.add(row for table in row_groups(path) for row in table.to_pylist())
    except DAMAGE:
        return False
    found = hashes.summary()
    return stored["contents"] == found["contents"] and stored["details"] in (None, found["details"])


def in_shards(clips: Sequence[Clip]) -> list[list[Clip]]:
    """The clips of each shard. A large split has large shards; the number of workers changes nothing."""
    sizes = {
        split: max((size for size in _SHARD_SIZES if size * _FEWEST_SHARDS <= count), default=_SHARD_SIZES[0])
        for split, count in Counter(clip.split for clip in clips).items()
    }
    groups = defaultdict(list)
    for clip in clips:
        groups[clip.split, clip.is_fake, clip.generator].append(clip)
    return [
        group[start : start + sizes[split]]
        for (split, _, _), group in sorted(groups.items())
        for start in range(0, len(group), sizes[split])
    ]


def write_shards(
    clips: Sequence[Clip],
    columns: ColumnKinds,
    conditions: Sequence[Condition],
    preparation: Preparation,
    out: Path,
    earlier: Mapping[str, str],
    salt: str,
) -> Written:
    """These clips' shard in each condition. Writes those that are not among the `earlier` files, or damaged.

    A name is the hash of all that decides the contents. So finished work is reused, and no cache can
    take new rows for old ones. A user's function cannot be hashed, and `salt` stands in for it.
    """
    contents = {path: _content(path) for path in {clip.path for clip in clips}}
    inputs = [
        [clip.id, clip.generator, clip.speaker, clip.split, dict(clip.extra), clip.span, contents[clip.path]]
        for clip in clips
    ]
    common = digest([VERSION, inputs, list(columns.items()), asdict(preparation)])
    targets, summaries = {}, {}
    for condition in conditions:
        key = digest([common, condition.name, condition.settings, condition.is_custom and salt])
        name = f"foice-{key}.parquet"
        if name in earlier and (summary := _read_summary(path := out / earlier[name], columns)):
            summaries[path] = summary
        else:
            path = out / UNFINISHED / name
        targets[path] = condition
    if missing := {path: each for path, each in targets.items() if path not in summaries}:
        summaries |= _write(clips, columns, missing, preparation)
    shards = [
        Shard(
            file=path.relative_to(out).as_posix(),
            condition=condition.name,
            split=str(clips[0].split),
            generator=clips[0].generator,
            clips=summaries[path]["clips"],
            contents=summaries[path]["contents"],
            details=summaries[path]["details"],
        )
        for path, condition in targets.items()
    ]
    first = next(iter(summaries.values()))
    return Written(shards, first["skipped"], first["warnings"], first["digests"])


def stored_digests(path: Path) -> dict[str, str]:
    """The `digests` in a shard's footer, if it has any."""
    with suppress(*DAMAGE):
        return json.loads(pq.read_metadata(path).metadata[b"foice"])["digests"]
    return {}


def _content(path: Path) -> str | None:
    with suppress(OSError):  # decoding reports it
        return file_digest(path)
    return None


def _read_summary(path: Path, columns: ColumnKinds) -> Summary | None:
    """The summary of a shard that is there and whole, down to the footer that `load_dataset` reads."""
    with suppress(*DAMAGE):
        footer = pq.read_metadata(path)
        summary = json.loads(footer.metadata[b"foice"])
        if (
            summary.keys() == _SUMMARY_KEYS
            and summary["clips"] == footer.num_rows
            and footer.schema.to_arrow_schema().metadata == schema(columns).metadata
            and is_intact(path, summary)
        ):
            return summary
    return None


def _write(
    clips: Sequence[Clip], columns: ColumnKinds, targets: dict[Path, Condition], preparation: Preparation
) -> dict[Path, Summary]:
    skipped: list[Skipped] = []
    warnings: list[ClipWarning] = []
    digests: dict[str, str] = {}

    def readable() -> Iterator[tuple[Waveform, Clip]]:
        for clip, waveform, faults in preparation.load(clips):
            if waveform is None:
                skipped.append({"id": clip.id, "reason": faults[0]})
                continue
            warnings.extend(ClipWarning(id=clip.id, reason=fault) for fault in faults)
            if found := audio_digest(waveform):
                digests[clip.id] = found
            yield waveform, clip

    with ExitStack() as stack:
        writers, hashes = {}, {path: RowHashes() for path in targets}
        for path in targets:
            scratch = stack.enter_context(replacing(path))
            writer = pq.ParquetWriter(
                scratch, schema(columns), compression="none", use_dictionary=False, write_statistics=False
            )
            writers[path] = stack.enter_context(writer)
        # Each group becomes a row group, so that neither writing nor reading holds a whole shard.
        for group in in_groups(readable()):
            for path, condition in targets.items():
                audio = condition.apply_all([(each, clip.id) for each, clip in group], preparation.seed)
                pairs = zip(group, audio, strict=True)
                rows = [_row(clip, columns, condition.name, waveform) for (_, clip), waveform in pairs]
                writers[path].write_table(pa.Table.from_pylist(rows, schema(columns)))
                hashes[path].add(rows)
        of_sources = {"skipped": skipped, "warnings": warnings, "digests": digests}
        summaries = {path: hashes[path].summary() | of_sources for path in targets}
        for path, summary in summaries.items():
            writers[path].add_key_value_metadata({"foice": json.dumps(summary)})
    return summaries


def _row(clip: Clip, columns: ColumnKinds, condition: str, waveform: Waveform) -> dict[str, Any]:
    return {
        **{name: parse_cell(clip.extra.get(name, ""), kind) for name, kind in columns.items()},
        "id": clip.id,
        "audio": {"bytes": encode(waveform), "path": None},
        "label": int(clip.is_fake),
        "generator": clip.generator,
        "speaker": clip.speaker,
        "condition": condition,
        "duration": len(waveform) / RATE,
    }
