"""An ONNX file that takes waveforms, run by `onnxruntime`."""

import re
import shutil
from pathlib import Path
from typing import Any

import numpy as np

from foice_dataset.audio import Waveform
from foice_dataset.support.files import digest, file_digest
from foice_dataset.support.progress import note
from foice_eer_metric.inputs import Scores
from foice_eer_metric.problems import InputError, option

from ..description import Description, write_description
from ..spec import DetectorSpec
from .code import users_code
from .outputs import DescribedDetector, choose_output, one_row_each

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


class OnnxDetector(DescribedDetector):
    def __init__(self, spec: DetectorSpec, description: Description) -> None:
        self._file = description.path(str(description.model))
        if description.arguments or description.checkpoint:
            message = f"{spec.name} is an ONNX model, so it takes no `arguments` or `checkpoint`."
            raise InputError(message, "bad_document")
        self._session, device = _start_session(self._file, spec.device)
        if spec.precision != "float32":
            note(f"{spec.name} runs in the precision that it was exported in.")
        self._inputs = {each.name: each for each in self._session.get_inputs()}
        *self._batch_shape, length = (size if isinstance(size, int) else None for size in self._input_shape())
        super().__init__(spec, description.replace(input_samples=description.input_samples or length))
        with users_code(f"{spec.name} failed on noise; check `input_samples`"):
            example = self._run(self._noise())
        self._learn_format(example)
        self.provenance = {
            "weights": digest([file_digest(file) for file in self._files()]),
            "settings": digest(self._scoring_settings()),
            "device": device,
            "input_seconds": self.input_samples and self.input_samples / self.sampling_rate,
        }
        self.identity = digest(self.provenance)

    def save(self, folder: Path) -> None:
        for file in self._files():
            copy = folder / file.relative_to(self._file.parent)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
        write_description(self._full_description().replace(model=self._file.name), folder)

    def _score_windows(self, windows: list[Waveform]) -> Scores:
        return np.concatenate([self._log_odds(self._run(window)) for window in windows])

    def _run(self, waveform: Waveform) -> np.ndarray:
        """One clip, repeated if the file was exported for a batch of a fixed size."""
        sizes = [size or 1 for size in self._batch_shape]
        batch = np.tile(self.description.preprocess(waveform), (*sizes, 1))
        feed: dict[str, np.ndarray] = {
            name: (np.ones_like(batch) if name == _MASK else batch).astype(_TYPES[each.type])
            for name, each in self._inputs.items()
        }
        names = [each.name for each in self._session.get_outputs()]
        outputs = dict(zip(names, self._session.run(None, feed), strict=True))
        values = choose_output(outputs, self.description.output_index, self.name)
        return one_row_each(values, sizes[0] if sizes else 1, self.name)[:1].astype(np.float64)

    def _input_shape(self) -> list[Any]:
        """A size is a number where it is fixed."""
        first, *others = [each for name, each in self._inputs.items() if name != _MASK] or [None]
        is_float = first is not None and np.issubdtype(_TYPES.get(first.type, np.bool_), np.floating)
        if others or not is_float or not first.shape or first.shape[1:-1] not in ([], [1]):
            found = ", ".join(f"{name} {each.shape}" for name, each in self._inputs.items())
            raise InputError(
                f"{self._file} takes {found}; expected float waveforms of shape [clips, samples], "
                "or with a channel axis. Compute its inputs in a class with `score`, and name that instead.",
                "not_a_detector",
            )
        return first.shape

    def _files(self) -> list[Path]:
        """The model, and any files beside it that hold its weights, as `torch.onnx.export` writes them."""
        model = self._file.read_bytes()
        names = {model[found.end() : found.end() + ord(found[1])] for found in _EXTERNAL_DATA.finditer(model)}
        return [self._file, *sorted(self._file.parent / name.decode() for name in names)]


def _start_session(file: Path, device: str | None) -> tuple[Any, str]:
    import onnxruntime as runtime

    has_cuda = "CUDAExecutionProvider" in runtime.get_available_providers()
    kind, _, index = (device or ("cuda" if has_cuda else "cpu")).partition(":")
    if kind != "cpu" and not (kind == "cuda" and has_cuda):
        message = f"The device {device!r} is not available to onnxruntime; try {option('device', 'cpu')}."
        raise InputError(message, "no_device")
    cuda = [("CUDAExecutionProvider", {"device_id": index or "0", "use_tf32": "0"})] if kind == "cuda" else []
    settings = runtime.SessionOptions()
    settings.log_severity_level = 4  # it raises what it would log
    with users_code(f"Cannot load {file}"):
        return runtime.InferenceSession(file, settings, [*cuda, "CPUExecutionProvider"]), kind
