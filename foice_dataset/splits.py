"""Splits that share no speaker and no audio, and in which each class and generator has its share."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import pairwise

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
_FREE = -1  # a group that has no split yet
_FEW_CLIPS = 5
_MAX_ATTEMPTS, _EFFORT = 12, 50_000  # attempts times groups times strata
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
    # Every generator is compared with the real clips, so they weigh more.
    balancer = _Balancer(counts, np.where(is_real, max(1, np.sum(~is_whole) / 2), ~is_whole), targets, seed)
    # Generators that cannot be divided go to test, but leave a real speaker for each other split.
    whole_clips, real_groups = counts @ is_whole, np.flatnonzero(counts @ is_real)
    fixed = np.where(whole_clips, len(wanted) - 1, _FREE)
    fixed[real_groups[np.argsort(whole_clips[real_groups], kind="stable")[: len(wanted) - 1]]] = _FREE
    chosen = balancer.balance(fixed)[groups]

    known = {_voice(clip): wanted.index(clip.split) for clip in earlier if clip.split in wanted}
    kept = np.array([known.get(_voice(clip), _FREE) for clip in clips])
    if ((kept != _FREE) & (kept != chosen)).any():
        latest = np.full(len(fixed), _FREE)  # where a group's known speakers differ, its new ones go
        np.maximum.at(latest, groups, kept)
        chosen = balancer.balance(np.where(latest == _FREE, fixed, latest))[groups]
        chosen = np.where(kept == _FREE, chosen, kept)

    if len(set(chosen[is_real[strata]] if is_real.any() else chosen)) < len(wanted):
        raise InputError(
            f"There are too few separate speakers to put a real one in each of {len(wanted)} splits. "
            f"Add speakers, or give a split no share, as in {option('splits', [0.8, 0, 0.2])}.",
            "too_few_speakers",
        )
    return [replace(clip, split=wanted[at]) for clip, at in zip(clips, chosen, strict=True)]


def related_groups(clips: Sequence[Clip | StoredClip]) -> list[str]:
    """A name for each clip's group: its speaker's clips, and the fakes that carry their file names."""
    groups, names = _group(clips, (), np.ones(1)).tolist(), dict[int, str]()
    voices = [(clip.generator != REAL, _voice(clip)) for clip in clips]  # a real speaker's name comes first
    for (_, voice), group in sorted(zip(voices, groups, strict=True)):
        names.setdefault(group, voice)
    return [names[group] for group in groups]


def note_weaknesses(clips: Sequence[Clip], shares: Sequence[float]) -> None:
    """Say where the splits that were assigned fall short."""
    totals = Counter(clip.generator for clip in clips)
    counts = Counter((clip.generator, clip.split) for clip in clips)
    whole = [name for name in sorted(totals) if counts[name, "test"] == totals[name] and shares[-1] < 1]
    if whole:
        note(f"The voices of {examples(whole, 8)} cannot be divided, so all their clips are in test.")
    uneven = []
    for name in sorted(totals.keys() - set(whole)):
        sizes = [counts[name, split] for split in SPLITS]
        pairs = [(size / totals[name], share) for size, share in zip(sizes, shares, strict=True)]
        if any(held < share / 2 or abs(held - share) > _FAR_FROM_SHARE for held, share in pairs):
            uneven.append(f"{name} has {' / '.join(map(str, sizes))} clips")
    if uneven:
        note(f"A speaker is never divided, so some splits are far from their shares: {examples(uneven)}.")
    originals = _originals(clips)
    apart = [
        row for row, rows in originals.items() if any(clips[at].split != clips[row].split for at in rows)
    ]
    if ids := [clips[row].id for row in apart]:
        note(f"These fakes may be in another split than the real clip of the same name: {examples(ids)}.")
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
    required, optional = _name_links(clips)
    row_of, recordings = {clip.id: row for row, clip in enumerate(clips)}, defaultdict(list)
    for row, clip in enumerate(clips):
        if isinstance(clip, Clip) and clip.span and not clip.speaker:
            recordings[clip.path].append(row)
    for rows in (*recordings.values(), *([row_of[name] for name in same] for same in copies)):
        required += pairwise(rows)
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


def _name_links(clips: Sequence[Clip | StoredClip]) -> tuple[Links, dict[tuple[bool, str], Links]]:
    """From fakes to their originals. Those of a nameless fake with one original are required.

    The others are optional, and are listed by whether the original is ambiguous, and by generator.
    """
    required: Links = []
    optional: dict[tuple[bool, str], Links] = defaultdict(list)
    joined = set()
    for row, rows in _originals(clips).items():
        fake, is_ambiguous = clips[row], len(rows) > 1
        links = optional[is_ambiguous, fake.generator] if is_ambiguous or fake.speaker else required
        links.append((row, rows[0]))
        if (fake.generator, rows[0]) not in joined:
            joined.add((fake.generator, rows[0]))
            links += pairwise(rows)
    return required, optional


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


class _Balancer:
    """Places groups in splits, so that each stratum comes close to the target shares.

    `held` is the number of clips in each split (a row) and stratum (a column).
    """

    def __init__(self, counts: csr_array, weights: NDArray, targets: NDArray, seed: int) -> None:
        self.counts, self.weights, self.targets, self.seed = counts, weights, targets, seed
        self.totals, self.splits = counts.sum(axis=0), np.arange(len(targets))
        self.sizes = counts @ (weights / self.totals)

    def balance(self, fixed: Numbers) -> Numbers:
        """The split of each group, for those that are free: the best of a few seeded attempts."""
        rng, free = np.random.default_rng(seed_from("splits", self.seed)), np.flatnonzero(fixed == _FREE)
        largest = free[np.argsort(-self.sizes[free], kind="stable")[:_GROUPS_EXCHANGED]]
        attempts = []
        for _ in range(np.clip(_EFFORT // math.prod(self.counts.shape), 1, _MAX_ATTEMPTS)):
            chosen, held = fixed.copy(), np.array([(fixed == split) @ self.counts for split in self.splits])
            self._place(free[np.argsort(-self.sizes[free] * rng.uniform(0.2, 1, len(free)))], chosen, held)
            while self._exchange(largest, chosen, held):
                pass
            attempts.append((round(self._cost(held, self.splits).sum(), 9), chosen))
            errors = np.abs(held / self.totals - self.targets[:, None])
            if errors[:, self.weights > 0].max(initial=0) <= _CLOSE_TO_SHARE:
                break
        return min(attempts, key=lambda attempt: attempt[0])[1]

    def _cost(self, held: NDArray, splits: Numbers, strata: Numbers | slice = slice(None)) -> NDArray:
        """The cross-entropy of each row, which is least at the targets and steep where a split is starved."""
        return -self.targets[splits] * (np.log(held / self.totals[strata] + 1e-9) @ self.weights[strata])

    def _place(self, groups: Numbers, chosen: Numbers, held: NDArray) -> None:
        """Each group in turn goes where it lowers the cost most."""
        for group in groups:
            own = slice(*self.counts.indptr[group : group + 2])
            strata, clips = self.counts.indices[own], self.counts.data[own]
            before, after = (self._cost(held[:, strata] + more, self.splits, strata) for more in (0, clips))
            chosen[group] = np.argmin(after - before)
            held[chosen[group], strata] += clips

    def _exchange(self, groups: Numbers, chosen: Numbers, held: NDArray) -> bool:
        """Each group trades places with the one that helps most. Returns whether any did."""
        rows = np.vstack([self.counts[groups].toarray(), np.zeros_like(held)])  # an empty partner is a move
        has_changed = False
        for row, group in enumerate(groups):
            here, there = chosen[[group]], np.append(chosen[groups], self.splits)
            gains, costs = rows - rows[row], self._cost(held, self.splits)
            gains[there == here] = 0
            after = self._cost(held[here] + gains, here) + self._cost(held[there] - gains, there)
            changes = after - costs[here] - costs[there]
            if changes[best := np.argmin(changes)] < -1e-6:
                held[here] += gains[best]
                held[there[best]] -= gains[best]
                chosen[groups[best : best + 1]], chosen[group], has_changed = here, there[best], True
        return has_changed
