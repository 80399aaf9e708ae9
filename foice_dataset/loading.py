"""Rows and waveforms for training scripts."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from foice_eer_metric import InputError

from .audio import RATE, Waveform, decode
from .conditions import Transform
from .tables import Columns, LabelValues

if TYPE_CHECKING:
    from datasets import Dataset, DatasetDict


def load(
    name: str = "clean",
    data_dir: str | Path | None = None,
    split: str | None = None,
    *,
    protocols: Sequence[str | Path] | None = None,
    config: str | None = None,
    layout: str | None = None,
    columns: Columns = None,
    key_columns: Columns = None,
    real_label: LabelValues | None = None,
    fake_label: LabelValues | None = None,
    where: str | Sequence[str] | Mapping[str, str | Sequence[str]] | None = None,
    conditions: Sequence[str | Transform] | None = None,
    noise: str | Path | None = None,
    snr_db: float | Sequence[float] | None = None,
    splits: Sequence[float] | None = None,
    trim_silence: bool | None = None,
    normalize_loudness: bool | None = None,
    max_seconds: float | None = None,
    limit: int | None = None,
    seed: int | None = None,
    workers: int | None = None,
) -> "Dataset | DatasetDict":
    """Run the loading script: build a source if needed, and open one config of it.

    Args:
        name: "<condition>" or "<generator>_<condition>", such as "piper_noisy+telephone".
        data_dir: A source or a built dataset. By default, the bundled sample.
        split: The one split to return.
        protocols: As in `build`.
        config: As in `build`.
        layout: As in `build`.
        columns: As in `build`.
        key_columns: As in `build`.
        real_label: As in `build`.
        fake_label: As in `build`.
        where: As in `build`.
        conditions: By default, only the one in `name` is built.
        noise: As in `build`.
        snr_db: As in `build`.
        splits: As in `build`.
        trim_silence: As in `build`.
        normalize_loudness: As in `build`.
        max_seconds: As in `build`.
        limit: As in `build`.
        seed: As in `build`.
        workers: As in `build`.

    Returns:
        A `Dataset`, or without `split` a `DatasetDict`.

    Raises:
        InputError: The source does not build, or has no such config.

    Example:
        >>> from foice_dataset import SAMPLE
        >>> len(load("piper_clean", SAMPLE / "test", "test", workers=1))
        56
    """
    from datasets.exceptions import DatasetGenerationError

    from .loading_script import Foice

    options = {
        "protocols": protocols,
        "config": config,
        "layout": layout,
        "columns": columns,
        "key_columns": key_columns,
        "real_label": real_label,
        "fake_label": fake_label,
        "where": where,
        "conditions": conditions,
        "noise": noise,
        "snr_db": snr_db,
        "splits": splits,
        "trim_silence": trim_silence,
        "normalize_loudness": normalize_loudness,
        "max_seconds": max_seconds,
        "limit": limit,
        "seed": seed,
        "workers": workers,
    }
    given = {option: value for option, value in options.items() if value is not None}
    builder = Foice(config_name=name, data_dir=data_dir and str(data_dir), build_options=given)
    try:
        builder.download_and_prepare()
    except DatasetGenerationError as error:
        if isinstance(error.__cause__, InputError):  # such as a damaged shard
            raise error.__cause__ from None
        raise
    return builder.as_dataset(split)


def waveform(row: Mapping[str, Any], sampling_rate: int = RATE) -> Waveform:
    """Decode the audio of a dataset row.

    Args:
        row: A row, or its `audio` cell.
        sampling_rate: The rate to return.

    Returns:
        Mono float32 samples.

    Raises:
        InputError: The bytes are not audio.

    Example:
        >>> from foice_dataset import SAMPLE
        >>> waveform({"bytes": next(SAMPLE.rglob("*.wav")).read_bytes()}).dtype.name
        'float32'
    """
    return decode(row.get("audio", row)["bytes"], sampling_rate)
