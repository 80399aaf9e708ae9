"""Rows and waveforms for training scripts."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Unpack

from foice_eer_metric.problems import InputError

from .audio import RATE, Waveform, decode
from .building import BuildOptions
from .conditions import Transform
from .support.files import digest
from .support.options import Option, command, options_of


@command
def load(
    name: Annotated[
        str, Option("CONDITION or GENERATOR_CONDITION, such as piper_noisy+telephone.")
    ] = "clean",
    data_dir: Annotated[
        str | Path | None, Option("A source or a built dataset. Default: the bundled sample.")
    ] = None,
    split: Annotated[str | None, Option("The one split to return.")] = None,
    *,
    conditions: Annotated[
        Sequence[str | Transform] | None, Option("The conditions to build. Default: the one in `name`.")
    ] = None,
    **options: Unpack[BuildOptions],
) -> Any:
    """Run the loading script: build a source if needed, and open one config of it.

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

    from .loading_script import Foice  # `datasets` is slow to import, and `waveform` needs none of it

    defaults = {"conditions": None, **options_of(BuildOptions, {})}
    values = {"conditions": conditions, **options}
    given = {key: value for key, value in values.items() if digest(value) != digest(defaults[key])}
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
