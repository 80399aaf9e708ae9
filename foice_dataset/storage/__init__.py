"""The built dataset on disk: `foice.json`, the shards that it lists, and a card for `load_dataset`."""

from .card import CARD
from .columns import ColumnKinds, features, with_stored_columns
from .folders import shard_files
from .reader import MANIFEST, SAMPLE_NOTICE, BuiltDataset, count_clips
from .sampling import balanced_sample, trial_notice
from .shards import UNFINISHED, ClipWarning, Preparation, Shard, Written, in_shards, write_shards
from .writer import check_destination, note_if_pattern, publish

__all__ = [
    "CARD",
    "MANIFEST",
    "SAMPLE_NOTICE",
    "UNFINISHED",
    "BuiltDataset",
    "ClipWarning",
    "ColumnKinds",
    "Preparation",
    "Shard",
    "Written",
    "balanced_sample",
    "check_destination",
    "count_clips",
    "features",
    "in_shards",
    "note_if_pattern",
    "publish",
    "shard_files",
    "trial_notice",
    "with_stored_columns",
    "write_shards",
]
