"""RNNoise's network in ONNX Runtime, with the 8-bit weights that the library carries beside its floats.

A layer of those fits in the processor's cache. And sums of integers are exact, so the clips that run side by
side cannot change each other.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import onnx.numpy_helper
import onnx.parser
import onnxruntime
from numpy.typing import NDArray

from .library import weights
from .pitch import Floats

_FEATURES, _NARROW, _WIDE, _BANDS = 65, 128, 384, 32
_ROWS, _FEWEST_FRAMES = 256, 16  # of a block, which should stay in the cache

# Each layer maps (input, state) to (output, next_state). The axes are frame, clip and channel.
_WITH_TWO_FRAMES_BEFORE = """
    frames = Concat<axis = 0>(state, input)
    first = Slice(frames, zero, minus_two)
    second = Slice(frames, one, minus_one)
    next_state = Slice(frames, minus_two, end)
    taps = Concat<axis = 2>(first, second, input)
"""
_FIRST_CONVOLUTION = f"""{_WITH_TWO_FRAMES_BEFORE}
    product = MatMul(taps, matrix)
    total = Add(product, bias)
    output = Tanh(total)
"""
_SECOND_CONVOLUTION = f"""{_WITH_TWO_FRAMES_BEFORE}
    bytes = QuantizeLinear(taps, step, middle)
    total = com.microsoft.MatMulIntegerToFloat(bytes, matrix, step, scale, middle, , bias)
    output = Tanh(total)
"""
_GRU = """
    first = Squeeze(state, zero)
    bytes = QuantizeLinear(input, step, middle)
    totals = com.microsoft.MatMulIntegerToFloat(bytes, matrix, step, scale, middle, , bias)
    last, output = Scan(first, totals) <num_scan_inputs = 1, body = frame (old, given) => (new, copy) {
        rounded = QuantizeLinear(old, step, middle)
        product = com.microsoft.MatMulIntegerToFloat(rounded, own_matrix, step, own_scale, middle, , own_bias)
        thrice = Concat<axis = 1>(old, old, old)
        direct = Mul(thrice, diagonal)
        own = Add(product, direct)
        own_gates, own_candidate = Split<axis = 1>(own, two_to_one)
        given_gates, given_candidate = Split<axis = 1>(given, two_to_one)
        gate_totals = Add(own_gates, given_gates)
        gates = Sigmoid(gate_totals)
        keep, reset = Split<axis = 1>(gates)
        recalled = Mul(reset, own_candidate)
        candidate_total = Add(recalled, given_candidate)
        candidate = Tanh(candidate_total)
        difference = Sub(old, candidate)
        kept = Mul(keep, difference)
        new = Add(candidate, kept)
        copy = Identity(new)
    }>
    next_state = Unsqueeze(last, zero)
"""
_GAINS = """
    product = MatMul(input, matrix)
    total = Add(product, bias)
    output = Sigmoid(total)
    next_state = Identity(state)
"""
_CONSTANTS = {
    "zero": np.array([0]),
    "one": np.array([1]),
    "minus_one": np.array([-1]),
    "minus_two": np.array([-2]),
    "end": np.array([2**31]),
    "two_to_one": np.array([2 * _WIDE, _WIDE]),
    # With bytes up to 254, the library's weights cannot overflow the 16-bit sums of older processors.
    "step": np.array(1 / 127, np.float32),
    "middle": np.array(127, np.uint8),
}


class _Layer(NamedTuple):
    session: onnxruntime.InferenceSession
    state_frames: int
    state_channels: int

    def run(self, block: Floats, state: Floats) -> list[Floats]:
        return self.session.run(None, {"input": block, "state": state[:, : block.shape[1]]})


def band_gains(features: Sequence[Floats]) -> list[Floats]:
    """For each clip, from the features of each frame, the share of each band that is speech."""
    *layers, last = _layers()
    # The longest come first, so that the clips which have ended drop off the end.
    order = sorted(range(len(features)), key=lambda clip: -len(features[clip]))
    gains = [np.empty((len(each), _BANDS), np.float32) for each in features]
    states = [np.zeros((each.state_frames, len(order), each.state_channels), np.float32) for each in layers]
    start = 0
    while running := [clip for clip in order if len(features[clip]) > start]:
        length = max(min(_ROWS // len(running), len(features[running[0]]) - start), _FEWEST_FRAMES)
        block = np.zeros((length, len(running), _FEATURES), np.float32)
        for column, clip in enumerate(running):
            part = features[clip][start : start + length]
            block[: len(part), column] = part
        outputs = []
        for index, layer in enumerate(layers):
            block, states[index] = layer.run(block, states[index])
            outputs.append(block)
        block, _ = last.run(np.concatenate(outputs[1:], axis=2), states[0])
        for column, clip in enumerate(running):
            gains[clip][start : start + length] = block[: len(features[clip]) - start, column]
        start += length
    return gains


@cache
def _layers() -> list[_Layer]:
    grus = [
        {
            **_in_bytes(f"{name}_input"),
            **{f"own_{key}": value for key, value in _in_bytes(f"{name}_recurrent").items()},
            "diagonal": weights(f"{name}_recurrent_weights_diag"),
        }
        for name in ("gru1", "gru2", "gru3")
    ]
    return [
        _Layer(_session(_FIRST_CONVOLUTION, _in_floats("conv1")), 2, _FEATURES),
        _Layer(_session(_SECOND_CONVOLUTION, _in_bytes("conv2")), 2, _NARROW),
        *(_Layer(_session(_GRU, arrays), 1, _WIDE) for arrays in grus),
        _Layer(_session(_GAINS, _in_floats("dense_out")), 0, 0),
    ]


def _in_floats(name: str) -> dict[str, NDArray]:
    bias = weights(f"{name}_bias")
    return {"matrix": weights(f"{name}_weights_float").reshape(-1, len(bias)), "bias": bias}


def _in_bytes(name: str) -> dict[str, NDArray]:
    """The library stores tiles of 8 outputs by 4 inputs, and folds the input's step into the scale."""
    bias = weights(f"{name}_bias")
    tiles = weights(f"{name}_weights_int8", np.int8).reshape(len(bias) // 8, _WIDE // 4, 8, 4)
    matrix = tiles.transpose(1, 3, 0, 2).reshape(_WIDE, len(bias))
    return {"matrix": matrix, "scale": 127 * weights(f"{name}_scale"), "bias": bias}


def _session(nodes: str, arrays: dict[str, NDArray]) -> onnxruntime.InferenceSession:
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>
        layer (float[?, ?, ?] input, float[?, ?, ?] state)
        => (float[?, ?, ?] output, float[?, ?, ?] next_state)
        {{ {nodes} }}
    """)
    named = {**_CONSTANTS, **arrays}
    model.graph.initializer.extend(onnx.numpy_helper.from_array(array, name) for name, array in named.items())
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # a build has a process on each core
    options.log_severity_level = 3  # no layer uses every constant
    return onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
