"""The built dataset on disk: `foice.json`, the shards that it lists, and a card for `load_dataset`."""

from .columns import BASE_COLUMNS, ColumnKind, features, with_stored_columns
from .reader import CARD, DATASET, MANIFEST, SAMPLE_NOTICE, BuiltDataset, count_clips
from .shards import UNFINISHED, ClipWarning, Shard, Written, in_shards, stored_digests, write_shards
from .writer import publish, shard_files

__all__ = [
    "BASE_COLUMNS",
    "CARD",
    "DATASET",
    "MANIFEST",
    "SAMPLE_NOTICE",
    "UNFINISHED",
    "BuiltDataset",
    "ClipWarning",
    "ColumnKind",
    "Shard",
    "Written",
    "count_clips",
    "features",
    "in_shards",
    "publish",
    "shard_files",
    "stored_digests",
    "with_stored_columns",
    "write_shards",
]
