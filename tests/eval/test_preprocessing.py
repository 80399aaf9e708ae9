import itertools

import numpy as np
import pytest
import torch

from foice_eval.preprocessing import preprocess


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ({}, [1, -4, 3, 1, -4]),
        ({"padding": "zeros"}, [1, -4, 3, 0, 0]),
        ({"normalize": "peak"}, [0.25, -1, 0.75, 0.25, -1]),
        ({"normalize": "standard", "padding": "zeros"}, np.array([1, -4, 3, 0, 0]) / (26 / 3) ** 0.5),
        ({"preemphasis": 0.5}, [1, -4.5, 5, 1, -4.5]),
    ],
)
def test_each_step_comes_before_the_padding(steps, expected):
    assert preprocess(np.float32([1, -4, 3]), 5, **steps) == pytest.approx(expected, abs=1e-5)


def test_the_whole_clip_sets_the_level_of_its_opening():
    assert preprocess(np.float32([1, 2, 4]), 2, normalize="peak").tolist() == [0.25, 0.5]


def test_without_a_length_only_a_clip_shorter_than_a_frame_grows():
    assert [len(preprocess(np.ones(length, np.float32), None)) for length in (1, 400, 999)] == [400, 400, 999]


def test_arrays_and_batches_of_tensors_agree_even_on_silence():
    clips = np.random.default_rng(0).normal(0.1, 0.2, (3, 500)).astype(np.float32) * np.float32(
        [[1], [0.01], [0]]
    )
    choices = [None, 300, 1200], ["repeat", "zeros"], ["none", "peak", "standard"], [0.0, 0.97]
    for steps in itertools.product(*choices):
        alone = np.stack([preprocess(clip, *steps) for clip in clips])
        assert alone.dtype == np.float32 and not alone[2].any()
        assert preprocess(torch.from_numpy(clips), *steps, torch).numpy() == pytest.approx(alone, abs=1e-5)
