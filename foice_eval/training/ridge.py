"""A probe's head, which is a ridge regression, and the choice of its depth and penalty."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import linalg
from sklearn.linear_model import Ridge

from foice_dataset.support.files import seed_from
from foice_dataset.support.progress import track
from foice_eer_metric.inputs import Scores

from .features import Features

Layers = tuple[int, ...]  # how many are run of each encoder

_PENALTIES = (1e-2, 1e-3, 1e-4)
_FOLDS = 10
_FREE_BIAS = 100.0  # a constant feature so large that the penalty does not hold it back


@dataclass(frozen=True)
class Choice:
    layers: Layers
    penalty: float
    loss: float  # the squared error on held-out generators and corpora


@dataclass(frozen=True)
class Head:
    layers: Layers
    weights: Scores
    bias: float

    def __call__(self, features: Sequence[Features]) -> float:
        """The score of one clip."""
        return float(np.concatenate(_blocks(features, self.layers)) @ self.weights + self.bias)


def cross_validate(features: Sequence[Features], rows: pd.DataFrame, seed: int) -> list[Choice]:
    """Every choice, best first. `rows` has `id`, `label`, `speaker`, `generator` and `corpus`.

    The loss is not the AUC or the EER: on one generator most choices reach a perfect value of those, and
    the tie would go to a head that catches few other generators.
    """
    targets, weights = 2.0 * rows.label.to_numpy() - 1, _class_weights(rows.label.to_numpy())
    by_clip, by_speaker, *by_source = (
        _usable_folds(rows, column, seed) for column in ("id", "speaker", "generator", "corpus")
    )
    choices, deepest = [], max(each.shape[1] - 1 for each in features)
    for layers, kernel in track(_kernels(features), "Cross-validating", deepest, "depth"):
        for penalty in _PENALTIES:
            factor = linalg.cho_factor(kernel + _FREE_BIAS + np.diag(penalty / weights))
            inverse = linalg.cho_solve(factor, np.eye(len(rows)))
            # What cannot be held out, such as the only generator, keeps its errors from the finer folds.
            finer = held_out_errors(inverse, targets, [*by_clip, *by_speaker], targets)
            errors = [held_out_errors(inverse, targets, folds, finer) for folds in by_source]
            choices.append(Choice(layers, penalty, float(np.mean(np.square(errors) @ weights))))
    return sorted(choices, key=lambda choice: choice.loss)


def fit_head(features: Sequence[Features], labels: NDArray[np.int64], choice: Choice) -> Head:
    """It takes the features as they come."""
    blocks = _blocks(features, choice.layers)
    scales = np.concatenate([_scales(block) for block in blocks]) / np.float32(np.sqrt(len(blocks)))
    table = np.concatenate(blocks, axis=1)
    centre = table.mean(axis=0)
    table -= centre
    table *= scales
    ridge = Ridge(choice.penalty, solver="lsqr", tol=1e-6, copy_X=False)
    ridge.fit(table, 2.0 * labels - 1, _class_weights(labels))
    weights = ridge.coef_.astype(np.float64) * scales
    return Head(choice.layers, weights, float(ridge.intercept_ - weights @ centre))


def assign_folds(rows: pd.DataFrame, column: str, seed: int) -> dict[str, int]:
    """A fold for each value of the column. They are dealt out by class, so no fold takes all of one."""
    classes = rows.groupby(column).label.agg(["max", "min"])
    order = sorted(classes.itertuples(), key=lambda group: (*group[1:], seed_from(group[0], seed)))
    return {group[0]: place % _FOLDS for place, group in enumerate(order)}


def held_out_errors(
    inverse: NDArray[np.float64], targets: Scores, folds: Sequence[NDArray[np.intp]], others: Scores
) -> Scores:
    """Exactly the errors of a head that was fitted without the fold (An, Liu and Venkatesh, 2007)."""
    duals, errors = inverse @ targets, others.copy()
    for fold in folds:
        errors[fold] = np.linalg.solve(inverse[np.ix_(fold, fold)], duals[fold])
    return errors


def _usable_folds(rows: pd.DataFrame, column: str, seed: int) -> list[NDArray[np.intp]]:
    """Those that leave both classes to learn from. The real clips are never held out as a generator."""
    groups = rows[rows.label == 1] if column == "generator" else rows
    numbers = rows[column].map(assign_folds(groups, column, seed))
    folds = [numbers == number for number in numbers.dropna().unique()]
    return [np.flatnonzero(fold) for fold in folds if rows.label[~fold].nunique() == 2]


def _kernels(features: Sequence[Features]) -> Iterator[tuple[Layers, NDArray[np.float64]]]:
    """For each depth, the mean of the Gram matrices of all the layers up to it."""
    total, count = np.zeros((len(features[0]),) * 2), 0
    for depth in range(max(each.shape[1] for each in features)):
        for layer in (each[:, depth] for each in features if depth < each.shape[1]):
            standard = (layer - layer.mean(axis=0)) * _scales(layer)
            total += standard @ standard.T
            count += 1
        if depth:
            yield tuple(min(depth, each.shape[1] - 1) for each in features), total / count


def _blocks(features: Sequence[Features], layers: Layers) -> list[Features]:
    """The first layer's input, and each layer's output."""
    return [
        each[..., layer, :]
        for each, depth in zip(features, layers, strict=True)
        for layer in range(depth + 1)
    ]


def _scales(layer: Features) -> Features:
    """Every feature counts alike, and so does every layer. One that hardly varies is not blown up."""
    spread = layer.std(axis=0)
    return 1 / ((spread + 0.01 * np.median(spread) + 1e-12) * np.float32(np.sqrt(layer.shape[1])))


def _class_weights(labels: NDArray[np.int64]) -> Scores:
    """Each class has half."""
    return 0.5 / np.bincount(labels)[labels]
