"""RNNoise's pitch tracker, on many frames at once. It works at 24 kHz, and answers in samples at 48 kHz."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from .library import FRAME

Floats = NDArray[np.floating]
Integers = NDArray[np.intp]
Pitch = tuple[int, float]  # a period and its strength

_SHORTEST, _LONGEST = 30, 384  # periods; up to three times the shortest, only as fractions of longer ones
_WINDOW = 480
_SPAN = _LONGEST + _WINDOW
_AROUND = np.array([-1, 0, 1])
_ORDER = 4
# For the period divided by 1, 2, ... 15: the multiple of that fraction which must correlate too.
_DIVISORS = np.arange(1, 16)
_MULTIPLES = np.array([1, 3, 2, 3, 2, 5, 2, 3, 2, 3, 2, 5, 2, 3, 2])

HISTORY = 2 * _SPAN - FRAME  # the samples before a frame that its pitch depends on


class _ByLag(NamedTuple):
    """For each frame, and each lag from 0 to the longest period: of the window that much earlier."""

    products: Floats  # with the frame's own window
    energies: Floats


def track(samples: Floats, before: Pitch) -> tuple[Integers, Pitch]:
    """The period of each frame that follows `HISTORY` in `samples`, and the last frame's pitch."""
    spans = _whitened(_halved(samples))
    fine, coarse = _by_lag(spans, _WINDOW), _by_lag(spans[:, ::2], _WINDOW // 2)
    return _without_doubling(fine, _search(fine, coarse), before)


def _halved(samples: Floats) -> Floats:
    """Each frame with its history, at half the rate, after zeros for the whitening filter to start on."""
    even, odd = samples[::2], samples[1::2]
    first_taps = 0.5 * even + 0.25 * odd
    smooth = first_taps.copy()
    smooth[1:] += 0.25 * odd[:-1]
    spans = np.pad(sliding_window_view(smooth, _SPAN)[:: FRAME // 2], ((0, 0), (_ORDER + 1, 0)))
    spans[:, _ORDER + 1] = first_taps[:: FRAME // 2][: len(spans)]
    return spans


def _whitened(padded: Floats) -> Floats:
    """What linear prediction leaves of each span, with a gentle low-pass."""
    delayed = sliding_window_view(padded, _SPAN, axis=1)[:, ::-1]
    lags = np.arange(_ORDER + 1)
    autocorrelation = np.vecdot(delayed[:, :1], delayed[:, : _ORDER + 1]) * (1 - (0.008 * lags) ** 2)
    autocorrelation[:, 0] *= 1.0001
    taps = np.pad(_predictor(autocorrelation) * 0.9**lags, ((0, 0), (0, 1)))
    taps[:, 1:] += 0.8 * taps[:, :-1]
    reversed_taps = taps[:, ::-1].astype(np.float32)
    return np.array([np.correlate(span, own) for span, own in zip(padded, reversed_taps, strict=True)])


def _predictor(autocorrelation: NDArray[np.float64]) -> NDArray[np.float64]:
    """The Levinson-Durbin recursion, which stops for a frame once it has gained 30 dB."""
    taps = np.zeros_like(autocorrelation)
    taps[:, 0] = 1
    error = autocorrelation[:, 0].copy()
    for order in range(1, _ORDER + 1):
        residual = (taps[:, :order] * autocorrelation[:, order:0:-1]).sum(axis=1)
        goes_on = error > 0.001 * autocorrelation[:, 0]
        reflection = np.divide(-residual, error, out=np.zeros_like(error), where=goes_on)
        taps[:, : order + 1] += reflection[:, None] * taps[:, order::-1]
        error *= 1 - reflection**2
    return taps


def _by_lag(spans: Floats, window: int) -> _ByLag:
    size = spans.shape[1]
    starts = size - window + 1
    spectrum = fft.rfft(spans[:, -window:], size)
    np.conjugate(spectrum, out=spectrum)
    spectrum *= fft.rfft(spans)
    squares = np.square(spans)
    changes = np.empty((len(spans), starts), np.float32)
    changes[:, 0] = squares[:, :window].sum(axis=1)
    np.subtract(squares[:, window:], squares[:, : starts - 1], out=changes[:, 1:])
    energies = np.maximum(changes.cumsum(axis=1), 0)
    return _ByLag(fft.irfft(spectrum, size)[:, starts - 1 :: -1], energies[:, ::-1])


def _search(fine: _ByLag, coarse: _ByLag) -> Integers:
    """The best period of each frame, looked for around the two best at 12 kHz."""
    frames, shortest = np.arange(len(fine.products))[:, None], 3 * _SHORTEST + 1
    longest_first = slice(None, shortest // 2, -1)
    likeness = _likeness(coarse.products[:, longest_first], coarse.energies[:, longest_first])
    best = likeness.argmax(axis=1, keepdims=True)
    likeness[frames, best] = -1
    both = _LONGEST - 2 * np.hstack([best, likeness.argmax(axis=1, keepdims=True)])
    near = (both[:, :, None] - np.arange(-2, 3)).reshape(len(frames), -1).clip(shortest, _LONGEST)
    products = fine.products[frames, near]
    likeness = _likeness(products, fine.energies[frames, near])
    period = near[frames, likeness.argmax(axis=1, keepdims=True)]
    period[~likeness.any(axis=1)] = _LONGEST
    tried = np.zeros((len(frames), _LONGEST + 2), np.float32)
    tried[frames, near] = np.maximum(products, -1)
    is_shorter = (_lean(tried[frames, period - _AROUND]) < 0) & (period[:, 0] > shortest)
    return np.minimum(np.where(is_shorter, period[:, 0] - 1, period[:, 0]), _LONGEST - 1)


def _likeness(products: Floats, energies: Floats) -> Floats:
    return np.maximum(products, 0) / np.sqrt(1 + energies)


def _lean(products: Floats) -> Integers:
    """From the products around each peak: whether it lies half a sample earlier (-1), later (1), or not."""
    left, middle, right = products.T
    return np.select([right - left > 0.7 * (middle - left), left - right > 0.7 * (middle - right)], [1, -1])


def _without_doubling(by_lag: _ByLag, rough: Integers, before: Pitch) -> tuple[Integers, Pitch]:
    """The smallest fraction of each period that correlates nearly as well."""
    lags = (2 * rough[:, None] + _DIVISORS) // (2 * _DIVISORS)
    # From here on there is an entry for each candidate, and a frame's whole period comes first.
    frames, columns = (lags >= _SHORTEST).nonzero()
    lags, divisors, whole = lags[frames, columns], _DIVISORS[columns], rough[frames]
    multiples = (2 * _MULTIPLES[columns] * whole + divisors) // (2 * divisors)
    pairs = np.column_stack([lags, np.where(multiples > _LONGEST, whole, multiples)])
    product = by_lag.products[frames[:, None], pairs].mean(axis=1)
    energy = by_lag.energies[frames[:, None], pairs].mean(axis=1)
    correlation = product / np.sqrt(1 + by_lag.energies[frames, 0] * energy)
    strengths = np.minimum((product / (energy + 1)).clip(0, 1), correlation)

    is_whole, is_short = divisors == 1, lags < 3 * _SHORTEST
    shortfalls = np.where(is_short, 0.85, 0.7) * correlation[is_whole][frames] - correlation
    shortfalls[is_whole] = -np.inf
    reaches = np.where(5 * divisors**2 < whole, 2, 1)
    kept = is_whole | (correlation > np.where(is_short, 0.4, 0.3))
    leans = _lean(by_lag.products[frames[kept, None], lags[kept, None] + _AROUND])
    periods = np.maximum(2 * lags[kept] + leans, 2 * _SHORTEST)

    # A fraction may fall short if it continues the frame before, so these few are taken in order.
    chosen = [before] * (len(rough) + 1)
    candidates = (frames[kept], lags[kept], shortfalls[kept], reaches[kept], periods, strengths[kept])
    for frame, lag, shortfall, reach, period, strength in zip(
        *(each.tolist() for each in candidates), strict=True
    ):
        last_period, last_strength = chosen[frame]
        distance = abs(lag - last_period // 2)
        if shortfall < (last_strength / max(distance, 1) if distance <= reach else 0):
            chosen[frame + 1] = period, strength
    return np.array([period for period, _ in chosen[1:]]), chosen[-1]
