"""The built dataset on disk: `foice.json`, the shards that it lists, and a card for `load_dataset`."""

from .reader import MANIFEST, SAMPLE_NOTICE, BuiltDataset, count_clips
from .shards import FEATURES, Preparation, Shard, write_shards
from .writer import check_destination, publish

__all__ = [
    "FEATURES",
    "MANIFEST",
    "SAMPLE_NOTICE",
    "BuiltDataset",
    "Preparation",
    "Shard",
    "check_destination",
    "count_clips",
    "publish",
    "write_shards",
]
