"""Fitting a probe's head, and choosing its layers and penalty by cross-validation.

The head is a ridge regression. Its held-out scores for every fold then follow from one matrix inverse.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import linalg
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score

from foice_dataset.support.files import seed_from
from foice_dataset.support.progress import track
from foice_eer_metric.inputs import Scores

from .features import Features

PENALTIES = (1e-2, 1e-3, 1e-4)  # strongest first, which so wins a tie
_FOLDS = 10
_MOST_DEPTHS = 4
_FREE_BIAS = 100.0  # a constant feature so large that the penalty does not hold it back
_NO_WEIGHT = 1e-9


@dataclass(frozen=True)
class Choice:
    layers: tuple[int, ...]  # how many are run of each encoder
    penalty: float
    is_augmented: bool


@dataclass(frozen=True)
class Trial:
    choice: Choice
    scores: Scores  # of each row, from a head that never heard its speaker
    loss: float  # 1 - AUC, as a mean over holding out speakers and holding out corpora


def cross_validate(
    features: Sequence[Features], rows: pd.DataFrame, augmented: Sequence[bool], seed: int
) -> list[Trial]:
    """Every choice, best first. `rows` has `id`, `label`, `speaker`, `corpus` and `is_copy`.

    Copies are scored whether or not they are trained on, so a head gains from them only if they help.
    """
    targets = 2.0 * rows.label.to_numpy() - 1
    grams = [[_gram(each[:, layer]) for layer in range(each.shape[1])] for each in features]
    by_clip, by_speaker, by_corpus = (_folds(rows, column, seed) for column in ("id", "speaker", "corpus"))
    choices = [Choice(*each) for each in product(_depths(features), PENALTIES, augmented)]
    trials = []
    for choice in track(choices, "Cross-validating", len(choices), "choice"):
        read = [gram for own, layers in zip(grams, choice.layers, strict=True) for gram in own[: layers + 1]]
        kernel = sum(read, np.zeros(read[0].shape)) / len(read) + _FREE_BIAS
        inverse = _inverse(kernel + np.diag(choice.penalty / _weights(rows, choice)))
        # A speaker or a corpus that cannot be held out keeps the scores from the finer folds.
        new_speakers = _held_out(inverse, targets, [*by_clip, *by_speaker], np.zeros(len(rows)))
        new_corpora = _held_out(inverse, targets, by_corpus, new_speakers)
        auc = (roc_auc_score(targets, new_speakers) + roc_auc_score(targets, new_corpora)) / 2
        trials.append(Trial(choice, new_speakers, 1 - float(auc)))
    return sorted(trials, key=lambda trial: trial.loss)


def fit(features: Sequence[Features], rows: pd.DataFrame, choice: Choice) -> tuple[Scores, float]:
    """The weights and the bias, for the features as they come."""
    used = _weights(rows, choice) > _NO_WEIGHT
    layers = [
        each[used, layer]
        for each, depth in zip(features, choice.layers, strict=True)
        for layer in range(depth + 1)
    ]
    scales = np.concatenate([_scales(layer) for layer in layers]) / np.float32(np.sqrt(len(layers)))
    table = np.concatenate(layers, axis=1)
    centre = table.mean(axis=0)
    table -= centre
    table *= scales
    ridge = Ridge(choice.penalty, solver="lsqr", tol=1e-6, copy_X=False)
    ridge.fit(table, 2.0 * rows.label[used] - 1, _weights(rows, choice)[used])
    weights = ridge.coef_.astype(np.float64) * scales
    return weights, float(ridge.intercept_ - weights @ centre)


def to_log_odds(scores: Scores, labels: NDArray[np.int64]) -> tuple[float, float]:
    """A rising map, fitted on held-out scores. The penalty keeps separable ones finite."""
    fitted = LogisticRegression(C=10, class_weight="balanced").fit(scores[:, None], labels)
    slope = float(fitted.coef_[0, 0])
    return (slope, float(fitted.intercept_[0])) if slope > 0 else (1.0, 0.0)


def _depths(features: Sequence[Features]) -> list[tuple[int, ...]]:
    """The same share of each encoder's layers, shallowest first."""
    shares = np.arange(1, _MOST_DEPTHS + 1) / _MOST_DEPTHS
    depths = [tuple(int(np.ceil(share * (each.shape[1] - 1))) for each in features) for share in shares]
    return list(dict.fromkeys(depths))


def _scales(layer: Features) -> Features:
    """Every feature counts alike, and so does every layer. One that hardly varies is not blown up."""
    spread = layer.std(axis=0)
    return 1 / ((spread + 0.01 * np.median(spread) + 1e-12) * np.float32(np.sqrt(layer.shape[1])))


def _gram(layer: Features) -> Features:
    standard = (layer - layer.mean(axis=0)) * _scales(layer)
    return standard @ standard.T


def _weights(rows: pd.DataFrame, choice: Choice) -> Scores:
    """Each class has half."""
    used = ~rows.is_copy | choice.is_augmented
    return np.where(used, 0.5 / used.groupby(rows.label).transform("sum"), _NO_WEIGHT)


def _folds(rows: pd.DataFrame, column: str, seed: int) -> list[NDArray[np.intp]]:
    """Those without which both classes are left to learn from."""
    groups = sorted(set(rows[column]), key=lambda name: seed_from(name, seed))
    numbers = rows[column].map({name: place % _FOLDS for place, name in enumerate(groups)}).to_numpy()
    folds = [numbers == number for number in np.unique(numbers)]
    return [np.flatnonzero(fold) for fold in folds if rows.label[~fold].nunique() == 2]


def _inverse(matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    return linalg.cho_solve(linalg.cho_factor(matrix), np.eye(len(matrix)))


def _held_out(
    inverse: NDArray[np.float64], targets: Scores, folds: Sequence[NDArray[np.intp]], others: Scores
) -> Scores:
    """Exactly what a head fitted without a fold gives it (An, Liu and Venkatesh, 2007)."""
    duals, scores = inverse @ targets, others.copy()
    for fold in folds:
        scores[fold] = targets[fold] - np.linalg.solve(inverse[np.ix_(fold, fold)], duals[fold])
    return scores
