"""Splits that share no speaker and no audio, and in which each class and generator has its share."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array, csr_array
from scipy.sparse.csgraph import connected_components

from foice_eer_metric.problems import InputError, option

from .clips import REAL, SPLITS, Clip, StoredClip
from .support.files import seed_from
from .support.progress import examples, note
from .tables import stem

Numbers = NDArray[np.intp]
Links = list[tuple[int, int]]  # pairs of rows that belong in one group

_LARGEST_GROUP = 0.3  # the share of a generator, or of the real clips, that optional links may join
_FEW_CLIPS = 5
_CLOSE_TO_SHARE, _FAR_FROM_SHARE = 0.02, 0.15
_GROUPS_EXCHANGED = 200  # the largest; the others are too small to upset the shares


def validate_shares(shares: Sequence[float]) -> list[float]:
    if len(shares) != len(SPLITS) or min(shares) < 0 or not math.isclose(sum(shares), 1, abs_tol=0.011):
        raise InputError(
            f"{option('splits', list(shares))} must be the shares of train, validation and test, "
            "adding up to 1, such as 0.6,0.2,0.2.",
            "bad_option",
            name="splits",
        )
    return list(map(float, shares))


def assign_splits(
    clips: Sequence[Clip],
    shares: Sequence[float],
    seed: int = 0,
    copies: Iterable[Iterable[str]] = (),
    earlier: Iterable[Clip] = (),
) -> list[Clip]:
    """The clips with their splits. Their order changes nothing.

    `copies` are groups of ids that have the same audio. A speaker of the `earlier` clips keeps their split.
    """
    wanted = [split for split, share in zip(SPLITS, shares, strict=True) if share > 0]
    targets = np.array([share for share in shares if share > 0]) / sum(shares)
    names, strata = np.unique([clip.generator for clip in clips], return_inverse=True)
    groups = _group(clips, copies, targets)
    counts, is_real = _count(groups, strata), names == REAL
    is_whole = ~_is_divisible(counts, targets) & ~is_real & ("test" in wanted)
    # The real clips count as much as all generators together would in a small corpus.
    weights = np.where(is_real, max(1, np.sum(~is_whole) / 2), ~is_whole)
    fixed = np.where(counts @ is_whole, len(wanted) - 1, -1)
    chosen = _balance(counts, weights, targets, fixed, seed)[groups]

    known = {_voice(clip): wanted.index(clip.split) for clip in earlier if clip.split in wanted}
    kept = np.array([known.get(_voice(clip), -1) for clip in clips])
    if ((kept >= 0) & (kept != chosen)).any():
        latest = np.full(len(fixed), -1)
        np.maximum.at(latest, groups, kept)
        fixed = np.where(latest >= 0, latest, fixed)
        chosen = np.where(kept >= 0, kept, _balance(counts, weights, targets, fixed, seed)[groups])

    if len(set(chosen[is_real[strata]] if is_real.any() else chosen)) < len(wanted):
        cause = (
            f" All clips of {examples(names[is_whole])} go to test, with their real speakers."
            * is_whole.any().item()
        )
        raise InputError(
            f"There are too few separate real speakers for {len(wanted)} splits.{cause} "
            f"Add speakers, or give a split no share, as in {option('splits', [0.8, 0, 0.2])}.",
            "too_few_speakers",
        )
    return [replace(clip, split=wanted[at]) for clip, at in zip(clips, chosen, strict=True)]


def related_groups(clips: Sequence[Clip | StoredClip]) -> list[str]:
    """A name for each clip's group: its speaker's clips, and the fakes that carry their file names."""
    groups, names = _group(clips, (), np.ones(1)).tolist(), dict[int, str]()
    for group, clip in sorted(zip(groups, clips, strict=True), key=_real_speakers_first):
        names.setdefault(group, _voice(clip))
    return [names[group] for group in groups]


def note_weaknesses(clips: Sequence[Clip], shares: Sequence[float]) -> None:
    """Say where the splits that were assigned fall short."""
    totals = Counter(clip.generator for clip in clips)
    counts = Counter((clip.generator, clip.split) for clip in clips)
    whole = [name for name in sorted(totals) if counts[name, "test"] == totals[name] and shares[-1] < 1]
    if whole:
        note(f"The voices of {examples(whole, 8)} cannot be divided, so all their clips are in test.")
    uneven = [
        f"{name} has {' / '.join(str(counts[name, split]) for split in SPLITS)} clips"
        for name in sorted(totals.keys() - set(whole))
        for held in [np.array([counts[name, split] for split in SPLITS]) / totals[name]]
        if (held < np.array(shares) / 2).any() or np.abs(held - shares).max() > _FAR_FROM_SHARE
    ]
    if uneven:
        note(f"A speaker is never divided, so some splits are far from their shares: {examples(uneven)}.")
    originals = _originals(clips)
    if apart := [
        clips[row].id
        for row, rows in originals.items()
        if {clips[at].split for at in rows} != {clips[row].split}
    ]:
        note(f"These fakes may be in another split than the real clip of the same name: {examples(apart)}.")
    if nameless := [clip.id for row, clip in enumerate(clips) if not clip.speaker and row not in originals]:
        note(
            f"These clips name no speaker, so one voice may be in several splits: {examples(nameless)}. "
            "Put each speaker's clips in a folder, or add a `speaker` column."
        )


def _voice(clip: Clip | StoredClip) -> str:
    """The speaker, or where there is none, the recording."""
    if clip.speaker:
        return f"speaker {clip.speaker.casefold()}"
    return "clip " + re.sub(r"#[\d.]+-[\d.]*$", "", clip.id)


def _real_speakers_first(pair: tuple[int, Clip | StoredClip]) -> tuple[bool, str]:
    return pair[1].generator != REAL, _voice(pair[1])


def _originals(clips: Sequence[Clip | StoredClip]) -> dict[int, list[int]]:
    """For the row of a fake, those of the real clips that it may have come from: one for each speaker."""
    by_name: dict[str, dict[str, int]] = defaultdict(dict)
    for row, clip in enumerate(clips):
        if clip.generator == REAL:
            by_name[stem(clip.id)][_voice(clip)] = row
    rows = {name: list(found.values()) for name, found in by_name.items()}
    real_voices = {voice for found in by_name.values() for voice in found}
    return {
        row: rows[name]
        for row, clip in enumerate(clips)
        if clip.generator != REAL and (name := stem(clip.id)) in rows
        # Where each speaker has a 001.wav, a fake of a real speaker came from that speaker's.
        if len(rows[name]) == 1 or _voice(clip) not in real_voices
    }


def _group(clips: Sequence[Clip | StoredClip], copies: Iterable[Iterable[str]], targets: NDArray) -> Numbers:
    """The number of each clip's group.

    A speaker's clips, a recording's segments and copies of one clip are always joined. A fake joins the
    real clip of the same name, unless that would chain too many speakers together.
    """
    row_of = {clip.id: row for row, clip in enumerate(clips)}
    recordings = defaultdict(list)
    for row, clip in enumerate(clips):
        if isinstance(clip, Clip) and clip.span and not clip.speaker:
            recordings[clip.path].append(row)
    required = list(_chain([*recordings.values(), *([row_of[name] for name in same] for same in copies)]))
    optional: dict[tuple[bool, str], Links] = defaultdict(list)
    chained = set()
    for row, rows in _originals(clips).items():
        links = (
            required
            if len(rows) == 1 and not clips[row].speaker
            else optional[len(rows) > 1, clips[row].generator]
        )
        links.append((row, rows[0]))
        if (key := (clips[row].generator, rows[0])) not in chained:
            chained.add(key)
            links += _chain([rows])

    names, strata = np.unique([clip.generator for clip in clips], return_inverse=True)
    groups = _join(np.unique(list(map(_voice, clips)), return_inverse=True)[1], required)
    counts = _count(groups, strata)
    largest = _largest_shares(counts)
    limits = np.maximum(largest, max([_LARGEST_GROUP, *largest[names == REAL]]))
    divisible = _is_divisible(counts, targets)
    for (_, generator), links in sorted(optional.items()):
        # A generator that goes to test whole must not take the speakers whose sentences it reads with it.
        if divisible[names == generator].all() and (joined := _join(groups, links)).max() < groups.max():
            counts = _count(joined, strata)
            if (_largest_shares(counts) <= limits).all() and _is_divisible(counts, targets)[divisible].all():
                groups = joined
    return groups


def _chain(groups: Iterable[list[int]]) -> Iterator[tuple[int, int]]:
    return ((rows[0], row) for rows in groups for row in rows[1:])


def _join(groups: Numbers, links: Links) -> Numbers:
    first, second = groups[np.array(links, int).reshape(-1, 2).T]
    graph = coo_array((np.ones(len(links)), (first, second)), shape=(groups.max() + 1,) * 2)
    return connected_components(graph, directed=False)[1][groups]


def _count(groups: Numbers, strata: Numbers) -> csr_array:
    """The clips of each group (a row) in each stratum (a column): the real clips, and each generator."""
    return coo_array((np.ones(len(groups)), (groups, strata))).tocsr()


def _largest_shares(counts: csr_array) -> NDArray:
    return counts.max(axis=0).toarray().ravel() / counts.sum(axis=0)


def _is_divisible(counts: csr_array, targets: NDArray) -> NDArray[np.bool_]:
    """Whether each stratum has a group for every split, and more than scraps beside its largest group."""
    rest = 1 - _largest_shares(counts)
    has_enough = (rest >= (1 - targets.max()) / 2) | (
        rest * counts.sum(axis=0) >= _FEW_CLIPS * (len(targets) - 1)
    )
    return has_enough & ((counts > 0).sum(axis=0) >= len(targets))


def _balance(counts: csr_array, weights: NDArray, targets: NDArray, fixed: Numbers, seed: int) -> Numbers:
    """The split of each group that is not `fixed`: the best of a few seeded attempts."""
    rng, totals = np.random.default_rng(seed_from("splits", seed)), counts.sum(axis=0)
    sizes, splits = counts @ (weights / totals), np.arange(len(targets))

    def cost(held: NDArray, at: Numbers, strata: Numbers | slice = slice(None)) -> NDArray:
        """Chi-squared of each row of `held`, and much more for a split that lacks a stratum."""
        shares = targets[at, None]
        return ((held / totals[strata] - shares) ** 2 / shares + 2 * (held == 0)) @ weights[strata]

    def attempt() -> tuple[Numbers, NDArray]:
        chosen, free = fixed.copy(), np.flatnonzero(fixed < 0)
        held = np.array([(fixed == at) @ counts for at in splits])
        for group in free[np.argsort(-sizes[free] * rng.uniform(0.2, 1, len(free)))]:
            own = slice(*counts.indptr[group : group + 2])
            strata, clips = counts.indices[own], counts.data[own]
            before = held[:, strata]
            chosen[group] = np.argmin(cost(before + clips, splits, strata) - cost(before, splits, strata))
            held[chosen[group], strata] += clips
        # Then the largest groups change places while that helps. An empty group in each split allows a move.
        pool = free[np.argsort(-sizes[free], kind="stable")[:_GROUPS_EXCHANGED]]
        rows = np.vstack([counts[pool].toarray(), np.zeros_like(held)])
        is_improving = True
        while is_improving:
            is_improving = False
            for row, group in enumerate(pool):
                here, there, gain = chosen[[group]], np.append(chosen[pool], splits), rows - rows[row]
                now = cost(held, splits)
                change = (
                    cost(held[here] + gain, here) + cost(held[there] - gain, there) - now[here] - now[there]
                )
                best = np.argmin(change := np.where(there == here, 0, change))
                if change[best] < -1e-6:
                    held[here[0]], held[there[best]] = (
                        held[here[0]] + gain[best],
                        held[there[best]] - gain[best],
                    )
                    chosen[pool[best : best + 1]], chosen[group], is_improving = here[0], there[best], True
        return chosen, held

    attempts = []
    for _ in range(np.clip(50_000 // math.prod(counts.shape), 1, 12)):
        chosen, held = attempt()
        attempts.append((cost(held, splits).sum(), chosen))
        if np.abs(held / totals - targets[:, None])[:, weights > 0].max(initial=0) <= _CLOSE_TO_SHARE:
            break
    return min(attempts, key=lambda each: round(each[0], 9))[1]
