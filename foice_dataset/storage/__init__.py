"""The built dataset on disk: `foice.json`, the shards that it lists, and a card for `load_dataset`."""

# ruff: noqa: F401
from .columns import BASE_COLUMNS, ColumnKind, features, with_stored_columns
from .reader import CARD, DATASET, MANIFEST, SAMPLE_NOTICE, BuiltDataset, count_clips
from .shards import UNFINISHED, Shard, Written, in_shards, stored_digests, write_shards
from .writer import publish, shard_files
