"""The `datasets` builder. Under `datasets` 3.6 this file also loads as a classic script.

Its configs are `<condition>` and `<generator>_<condition>`. They are made on demand, because the
generators are whatever the source holds. Imports are absolute, since the script loader copies this file.
"""

import atexit
import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import datasets
from filelock import FileLock

from foice_dataset import SAMPLE
from foice_dataset.building import build
from foice_dataset.conditions import condition_in
from foice_dataset.storage import MANIFEST, BuiltDataset, features
from foice_dataset.support.files import cache_dir, digest, write_cached
from foice_eer_metric import InputError


@dataclass
class FoiceConfig(datasets.BuilderConfig):
    name: str = "clean"
    build_options: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def built(self) -> BuiltDataset:
        source = self.data_dir or SAMPLE
        if (Path(source) / MANIFEST).exists():
            if unused := sorted(self.build_options.keys() - {"conditions", "workers"}):
                message = (
                    f"{source} is built already, so `{unused[0]}` cannot apply. Pass its source instead."
                )
                raise InputError(message, "bad_option", name=unused[0])
            return BuiltDataset.open(source)
        # Only the condition that is asked for is built. An unknown one gets the defaults, to list them.
        wanted = condition_in(self.name)
        options = {"conditions": [wanted], **self.build_options} if wanted else self.build_options
        folder = _cache_folder(os.path.realpath(source), options)
        with FileLock(folder / ".lock"):  # each process of a training script may ask at once
            # The shards are reused, but nothing that the cache once held may decide the splits.
            (folder / MANIFEST).unlink(missing_ok=True)
            return BuiltDataset.open(build(source, folder, **options, overwrite=True, distributed=False))

    @property
    def files(self) -> dict[str, list[str]]:
        configs = self.built.configs()
        for name, files in configs.items():
            if name.casefold() == self.name.casefold():
                return files
        raise InputError(f"No config {self.name!r}; this source has {', '.join(configs)}.", "unknown_config")

    def create_config_id(self, config_kwargs: dict[str, Any], custom_features: Any = None) -> str:
        # The library's own id ignores what the files hold, and would hand back stale rows.
        return f"{self.name}-{digest([self.built.fingerprint, self.files, custom_features])}"


def _cache_folder(source: str, options: dict[str, Any]) -> Path:
    """Where to build. A cache that is read-only or damaged only costs building again."""
    folder = cache_dir("datasets") / digest([source, options])
    if not write_cached(folder / "source.json", "source", source):
        temporary = tempfile.mkdtemp(prefix="foice-")
        atexit.register(shutil.rmtree, temporary, ignore_errors=True)
        return Path(temporary)
    return folder


class Foice(datasets.ArrowBasedBuilder):
    BUILDER_CONFIG_CLASS = FoiceConfig
    VERSION = datasets.Version("1.0.0")

    def _info(self) -> datasets.DatasetInfo:
        description = self.config.built.notice or "Real and fake speech for evaluating deepfake detectors."
        columns = datasets.Features.from_dict(features(self.config.built.columns))
        return datasets.DatasetInfo(description=description, features=columns)

    def _split_generators(self, dl_manager: Any) -> list[datasets.SplitGenerator]:
        return [
            datasets.SplitGenerator(split, {"files": files}) for split, files in self.config.files.items()
        ]

    def _generate_tables(self, files: list[str]) -> Iterator[tuple[int, Any]]:
        shards = {shard["file"]: shard for shard in self.config.built.shards}
        yield from enumerate(self.config.built.tables([shards[file] for file in files]))
