"""Speaker-disjoint splits that stay put as a corpus grows."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from foice_eer_metric import InputError

from .clips import REAL, SPLITS, Clip, StoredClip
from .support.files import seed_from
from .support.progress import examples, note
from .tables import stem

_FAR_FROM_SHARE = 0.15
_MOST_JOINED_BY_AMBIGUITY = 0.2  # of the real speakers


def assign_splits(clips: Sequence[Clip], shares: Sequence[float], seed: int = 0) -> list[Clip]:
    """Each group of related clips goes where the hash of its name falls, whatever other groups exist."""
    if len(shares) != len(SPLITS) or min(shares) < 0 or not math.isclose(sum(shares), 1, abs_tol=0.011):
        raise InputError(
            f"--splits is {list(shares)}; expected the shares of train, validation and test, "
            "adding up to 1, such as 0.6,0.2,0.2."
        )
    groups, ambiguous = _groups(clips)
    wanted = {split: share for split, share in zip(SPLITS, shares, strict=True) if share > 0}
    position = {group: seed_from(group, seed) / 2**32 for group in set(groups)}
    if len(position) < len(wanted):
        raise InputError(
            f"The clips form {len(position)} separate speaker group(s), too few for {len(wanted)} splits. "
            "Add speakers. A voice that speaks the sentences of several speakers joins them into one group."
        )
    if not all(clip.speaker for clip in clips if not clip.is_fake):
        note("Some real clips name no speaker, so one voice may end up in several splits.")
    _note_loose_fakes(clips, groups, ambiguous)
    order = sorted(position, key=lambda group: (position[group], group))
    bounds = np.cumsum(list(wanted.values()))[:-1] / sum(shares)
    cuts = [0]
    for index, cut in enumerate(np.searchsorted([position[group] for group in order], bounds), 1):
        # With few speakers a split may draw none, and then takes its nearest.
        cuts.append(min(max(int(cut), cuts[-1] + 1), len(order) - (len(wanted) - index)))
    spans = zip(wanted, cuts, [*cuts[1:], len(order)], strict=True)
    split_of = {group: split for split, start, end in spans for group in order[start:end]}
    placed = [replace(clip, split=split_of[group]) for clip, group in zip(clips, groups, strict=True)]
    _note_uneven(placed, wanted)
    return placed


def related_groups(clips: Sequence[Clip | StoredClip]) -> list[str]:
    """A name for each clip's group: its speaker's clips, and the fakes that carry their file names."""
    return _groups(clips)[0]


def _groups(clips: Sequence[Clip | StoredClip]) -> tuple[list[str], list[str]]:
    """Each clip's group, and the ids of the fakes whose original could not be told among several."""
    nodes = [_node(clip) for clip in clips]
    originals: dict[str, set[str]] = defaultdict(set)
    for clip, node in zip(clips, nodes, strict=True):
        if clip.generator == REAL:
            originals[stem(clip.id)].add(node)
    real_nodes = {node for found in originals.values() for node in found}
    certain: list[tuple[str, ...]] = []
    possible: list[tuple[str, ...]] = []
    ambiguous: dict[str, str] = {}
    for clip, node in zip(clips, nodes, strict=True):
        name = stem(clip.id)
        sources = originals.get(name, set()) if clip.generator != REAL else set()
        if len(sources) == 1:
            certain.append((node, *sources))
        # Where each speaker has a 001.wav, a fake of a known speaker came from that speaker's.
        elif sources and node not in real_nodes:
            possible.append((node, next(iter(sources))))
            ambiguous[clip.id] = name
    possible += [tuple(originals[name]) for name in set(ambiguous.values())]
    # Keeping a fake with every clip that it may have come from is safest, unless that swallows the corpus.
    sure, safe = _joined(nodes, certain, real_nodes), _joined(nodes, certain + possible, real_nodes)
    merged = Counter(safe[group] for group in {sure[node] for node in real_nodes})
    limit = max(_MOST_JOINED_BY_AMBIGUITY * len(real_nodes), min(2, len(real_nodes) / 2))
    if max(merged.values(), default=0) <= limit:
        return [safe[node] for node in nodes], []
    return [sure[node] for node in nodes], list(ambiguous)


def _node(clip: Clip | StoredClip) -> str:
    return f"speaker {clip.speaker}" if clip.speaker else f"clip {clip.id}"


def _joined(nodes: list[str], links: Sequence[Sequence[str]], real_nodes: set[str]) -> dict[str, str]:
    """The name of each node's group. It is a real speaker's, so that adding a generator moves nobody."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import, and most builds need none

    related = DisjointSet(nodes)
    for first, *others in links:
        for other in others:
            related.merge(first, other)
    names: dict[str, str] = {}
    for members in related.subsets():
        names |= dict.fromkeys(members, min(members & real_nodes or members))
    return names


def _note_loose_fakes(clips: Sequence[Clip], groups: list[str], ambiguous: list[str]) -> None:
    advice = "Put fakes in fake/<generator>/<speaker>/, named as under real/, or give a `speaker` column."
    if ambiguous:
        note(
            f"{len(ambiguous)} fake(s) have a file name that many real speakers share, so they may be in "
            f"another split than their original: {examples(ambiguous)}. {advice}"
        )
    pairs = zip(clips, groups, strict=True)
    alone = {clip.id for clip, group in pairs if clip.is_fake and not clip.speaker and group == _node(clip)}
    if loose := sorted(alone - set(ambiguous)):
        note(
            f"{len(loose)} fake(s) name no speaker and share no file name with a real clip, so one voice "
            f"may end up in several splits: {examples(loose)}. {advice}"
        )


def _note_uneven(clips: Sequence[Clip], shares: Mapping[str, float]) -> None:
    totals = Counter(clip.label for clip in clips)
    counts = Counter((clip.split, clip.label) for clip in clips)
    found = []
    for split, share in shares.items():
        held = {name: counts[split, name] / total for name, total in totals.items()}
        if any(part < share / 2 or abs(part - share) > _FAR_FROM_SHARE for part in held.values()):
            sizes = " and ".join(f"{counts[split, name]} of {totals[name]} {name}" for name in sorted(totals))
            found.append(f"{split} has {sizes} clips, for a share of {share:.0%}")
    if found:
        note(
            f"The splits are uneven: {'; '.join(found)}. "
            "A speaker is never divided; add speakers, or try another --seed."
        )
