"""A shard: a few clips of one split and generator, in one condition, as a Parquet file."""

import hashlib
import json
import re
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, TypedDict

import pyarrow as pa
import pyarrow.parquet as pq

from ..audio import RATE, UnreadableAudio, Waveform, decode, encode, normalised, trimmed
from ..clips import Clip, Skipped
from ..conditions import Condition
from ..files import digest, file_digest, replacing
from ..version import VERSION

SHARD_NAME = re.compile(r"foice-[0-9a-f]{24}\.parquet|\.foice-[0-9a-f]{32}\.partial")
_ROW_GROUP_BYTES = 4_000_000

_TEXT = {"dtype": "string", "_type": "Value"}
FEATURES = {
    "id": _TEXT,
    # Undecoded, because `datasets` needs torchcodec and a system FFmpeg to decode.
    "audio": {"sampling_rate": RATE, "decode": False, "_type": "Audio"},
    "label": {"names": ["real", "fake"], "_type": "ClassLabel"},
    "generator": _TEXT,
    "speaker": _TEXT,
    "condition": _TEXT,
}
_TYPES = {"audio": pa.struct([("bytes", pa.binary()), ("path", pa.string())]), "label": pa.int64()}
SCHEMA = pa.schema(
    [(column, _TYPES.get(column, pa.string())) for column in FEATURES],
    {"huggingface": json.dumps({"info": {"features": FEATURES}})},
)


class Shard(TypedDict):
    """A shard's entry in `foice.json`."""

    file: str
    condition: str
    split: str
    generator: str
    clips: int
    contents: str  # a hash of its rows


@dataclass(frozen=True)
class Preparation:
    """What is done to every clip before any condition."""

    trim_silence: bool
    normalize_loudness: bool
    max_seconds: float
    seed: int

    def load(self, clip: Clip) -> Waveform:
        waveform = decode(clip.path, max_seconds=self.max_seconds)
        waveform = trimmed(waveform) if self.trim_silence else waveform
        return normalised(waveform) if self.normalize_loudness else waveform


def write_shards(
    clips: Sequence[Clip], conditions: Sequence[Condition], preparation: Preparation, folder: Path, salt: str
) -> tuple[list[Shard], list[Skipped]]:
    """These clips' shard in each condition, and the clips left out. Writes the shards that `folder` lacks.

    A name is the hash of all that decides the contents. So finished work is reused, and no cache can
    take new rows for old ones. A user's function cannot be hashed, and `salt` stands in for it.
    """
    inputs = [[clip.id, clip.generator, clip.speaker, clip.split, _content(clip.path)] for clip in clips]
    common = digest([VERSION, inputs, asdict(preparation)])
    paths = [
        folder / f"foice-{digest([common, each.name, each.settings, each.is_custom and salt])}.parquet"
        for each in conditions
    ]
    missing = {path: each for path, each in zip(paths, conditions, strict=True) if not _summary(path)}
    if missing:
        _write(clips, missing, preparation)
    summaries = [_summary(path) for path in paths]
    shards = [
        Shard(
            file=f"{folder.name}/{path.name}",
            condition=condition.name,
            split=str(clips[0].split),
            generator=clips[0].generator,
            clips=summary["clips"],
            contents=summary["contents"],
        )
        for path, condition, summary in zip(paths, conditions, summaries, strict=True)
    ]
    return shards, summaries[0]["skipped"]


def _content(path: Path) -> str | None:
    with suppress(OSError):  # decoding reports it
        return file_digest(path)
    return None


def _summary(path: Path) -> dict[str, Any]:
    """What a finished shard says of itself; empty if it is absent or damaged."""
    with suppress(OSError, pa.ArrowException):
        metadata = pq.read_metadata(path)
        return {"clips": metadata.num_rows, **json.loads(metadata.metadata[b"foice"])}
    return {}


def _write(clips: Sequence[Clip], targets: dict[Path, Condition], preparation: Preparation) -> None:
    skipped: list[Skipped] = []
    with ExitStack() as stack:
        writers = []
        for path, condition in targets.items():
            scratch = stack.enter_context(replacing(path))
            parquet = pq.ParquetWriter(
                scratch, SCHEMA, compression="none", use_dictionary=False, write_statistics=False
            )
            writers.append(_Writer(stack.enter_context(parquet), condition))
        for clip in clips:
            try:
                waveform = preparation.load(clip)
            except UnreadableAudio as error:
                skipped.append({"id": clip.id, "reason": str(error)})
                continue
            for writer in writers:
                writer.add(clip, encode(writer.condition.apply(waveform, clip.id, preparation.seed)))
        for writer in writers:
            writer.finish(skipped)


class _Writer:
    """Buffers rows into small row groups, so that neither writing nor reading holds a whole shard."""

    def __init__(self, parquet: pq.ParquetWriter, condition: Condition) -> None:
        self.parquet, self.condition = parquet, condition
        self.rows: list[dict[str, Any]] = []
        self.contents = hashlib.sha256()

    def add(self, clip: Clip, audio: bytes) -> None:
        row = {
            "id": clip.id,
            "label": int(clip.is_fake),
            "generator": clip.generator,
            "speaker": clip.speaker,
            "condition": self.condition.name,
        }
        self.contents.update(json.dumps(row).encode() + audio)
        self.rows.append({**row, "audio": {"bytes": audio, "path": None}})
        if sum(len(row["audio"]["bytes"]) for row in self.rows) > _ROW_GROUP_BYTES:
            self._flush()

    def finish(self, skipped: list[Skipped]) -> None:
        self._flush()
        summary = {"contents": self.contents.hexdigest()[:24], "skipped": skipped}
        self.parquet.add_key_value_metadata({"foice": json.dumps(summary)})

    def _flush(self) -> None:
        if self.rows:
            self.parquet.write_table(pa.Table.from_pylist(self.rows, SCHEMA))
        self.rows = []
