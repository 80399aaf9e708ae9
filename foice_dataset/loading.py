"""Rows and waveforms for training scripts."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .audio import RATE, Waveform, decode


def load(
    name: str = "clean", data_dir: str | Path | None = None, split: str | None = None, **build_options: Any
) -> Any:
    """Run the loading script: build `data_dir` (by default the sample) if needed, and open one config.

    Further options are those of `build`. Returns a `Dataset`, or a `DatasetDict` without `split`.
    """
    from .loading_script import Foice

    builder = Foice(config_name=name, data_dir=data_dir and str(data_dir), build_options=build_options)
    builder.download_and_prepare()
    return builder.as_dataset(split)


def waveform(row: Mapping[str, Any], sampling_rate: int = RATE) -> Waveform:
    """The audio of a dataset row, or of its `audio` cell, as mono float32."""
    return decode(row.get("audio", row)["bytes"], sampling_rate)
