"""An ONNX file that takes waveforms, run by `onnxruntime`."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from foice_dataset.audio import RATE, Waveform
from foice_dataset.support.files import digest, file_digest
from foice_dataset.support.progress import note
from foice_eer_metric import InputError
from foice_eer_metric.inputs import Scores

from ..inputs import at_rate, fitted, mean_over_windows, trial_signal
from ..options import LoadOptions
from .code import users_code
from .description import Description, write_description
from .outputs import Reading, by_clip, chosen

_TYPES = {
    "tensor(float)": np.float32,
    "tensor(double)": np.float64,
    "tensor(float16)": np.float16,
    "tensor(int64)": np.int64,
    "tensor(int32)": np.int32,
    "tensor(bool)": np.bool_,
}
_MASK = "attention_mask"
# A tensor kept in another file has the entry "location", followed by the length of that file's name.
_EXTERNAL_DATA = re.compile(rb"\n\x08location\x12([\x01-\x7f])")


class OnnxDetector:
    def __init__(self, description: Description, options: LoadOptions) -> None:
        self._file = description.path(str(description.model))
        if description.arguments or description.checkpoint:
            raise InputError(
                f"{description.source} is an ONNX model, so it takes no `arguments` or `checkpoint`."
            )
        self._session, device = _session(self._file, options.device)
        if options.precision != "float32":
            note(f"{self._file} runs in the precision that it was exported in.")
        self._inputs = {each.name: each for each in self._session.get_inputs()}
        length = self._waveform_input().shape[-1]
        if description.input_samples is None and isinstance(length, int):
            description = replace(description, input_samples=length)
        self._description = description
        self.name = description.shown_name
        self.sampling_rate, self.input_samples = description.rate, description.input_samples
        self.generators_seen = description.generators_seen or []
        with users_code(f"{description.source} failed on a waveform; check `input_samples`"):
            example = self._run(trial_signal(self.sampling_rate, self.input_samples))
        self._reading = Reading.of(example, description, options)
        self.output = "log_odds" if self._reading.declares_scale else None
        self.provenance = {
            "weights": digest([file_digest(file) for file in (self._file, *_data_files(self._file))]),
            "settings": digest(self._reading.declared_in(description).settings),
            "device": device,
            "input_seconds": self.input_samples and self.input_samples / self.sampling_rate,
        }

    def score(self, waveforms: Sequence[Any], sampling_rate: int = RATE) -> Scores:
        clips = at_rate(waveforms, sampling_rate, self.sampling_rate)
        if self.input_samples:
            return self._score(clips)
        return mean_over_windows(self._score, clips, self.sampling_rate, None)

    def save(self, folder: Path) -> None:
        for file in (self._file, *_data_files(self._file)):
            copy = folder / file.relative_to(self._file.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        description = self._reading.declared_in(self._description)
        write_description(replace(description, name=None, model=self._file.name), folder)

    def _score(self, waveforms: list[Waveform]) -> Scores:
        return np.array([self._reading.log_odds(self._run(waveform))[0] for waveform in waveforms])

    def _run(self, waveform: Waveform) -> np.ndarray:
        """One clip, repeated if the file was exported for a batch of a fixed size."""
        samples = fitted(waveform, self.input_samples)
        sizes = [size if isinstance(size, int) else 1 for size in self._waveform_input().shape[:-1]]
        batch = np.tile(samples, (*sizes, 1))
        feed: dict[str, np.ndarray] = {
            name: (np.ones_like(batch) if name == _MASK else batch).astype(_TYPES[each.type])
            for name, each in self._inputs.items()
        }
        names = [each.name for each in self._session.get_outputs()]
        values = chosen(dict(zip(names, self._session.run(None, feed), strict=True)), self._description)
        return by_clip(values, sizes[0] if sizes else 1, self.name)[:1].astype(np.float64)

    def _waveform_input(self) -> Any:
        first, *others = [each for name, each in self._inputs.items() if name != _MASK] or [None]
        is_float = first is not None and np.issubdtype(_TYPES.get(first.type, np.bool_), np.floating)
        if others or not is_float or not first.shape or first.shape[1:-1] not in ([], [1]):
            found = ", ".join(f"{name} {each.shape}" for name, each in self._inputs.items())
            raise InputError(
                f"{self._file} takes {found}; expected float waveforms of shape [batch, samples]. "
                "Make its inputs in a class with `score`, and name that as FILE.py:NAME."
            )
        return first


def _session(file: Path, device: str | None) -> tuple[Any, str]:
    if not file.is_file():
        raise InputError(f"{file} is not a file; expected an ONNX model.")
    import onnxruntime as runtime

    has_cuda = "CUDAExecutionProvider" in runtime.get_available_providers()
    kind, _, index = (device or ("cuda" if has_cuda else "cpu")).partition(":")
    if kind != "cpu" and not (kind == "cuda" and has_cuda):
        raise InputError(f"The device {device!r} is not available to onnxruntime here; try cpu.")
    cuda = [("CUDAExecutionProvider", {"device_id": index or "0", "use_tf32": "0"})] if kind == "cuda" else []
    settings = runtime.SessionOptions()
    settings.log_severity_level = 4  # it raises what it would log
    with users_code(f"Cannot load {file}"):
        return runtime.InferenceSession(file, settings, [*cuda, "CPUExecutionProvider"]), kind


def _data_files(file: Path) -> list[Path]:
    """The files beside it that hold its weights, as `torch.onnx.export` writes by default."""
    model = file.read_bytes()
    names = {model[found.end() : found.end() + ord(found[1])] for found in _EXTERNAL_DATA.finditer(model)}
    return sorted(file.parent / name.decode() for name in names)
