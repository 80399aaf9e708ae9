"""Speaker-disjoint splits that stay put as a corpus grows."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from foice_eer_metric import InputError

from .clips import REAL, SPLITS, Clip, StoredClip
from .files import seed_from
from .progress import note
from .tables import stem


def assign_splits(clips: Sequence[Clip], shares: Sequence[float], seed: int = 0) -> list[Clip]:
    """Each group of related clips goes where the hash of its name falls, whatever other groups exist."""
    if len(shares) != len(SPLITS) or min(shares) < 0 or not math.isclose(sum(shares), 1, abs_tol=0.011):
        raise InputError(
            f"--splits is {list(shares)}; expected the shares of train, validation and test, "
            "adding up to 1, such as 0.6,0.2,0.2."
        )
    groups = related_groups(clips)
    wanted = {split: share for split, share in zip(SPLITS, shares, strict=True) if share > 0}
    position = {group: seed_from(group, seed) / 2**32 for group in set(groups)}
    if len(position) < len(wanted):
        raise InputError(
            f"The clips form {len(position)} separate speaker group(s), too few for {len(wanted)} splits. "
            "Add speakers. A voice that speaks the sentences of several speakers joins them into one group."
        )
    if not all(clip.speaker for clip in clips if not clip.is_fake):
        note("Some real clips name no speaker, so one voice may end up in several splits.")
    order = sorted(position, key=lambda group: (position[group], group))
    bounds = np.cumsum(list(wanted.values()))[:-1] / sum(shares)
    cuts = [0]
    for index, cut in enumerate(np.searchsorted([position[group] for group in order], bounds), 1):
        # With few speakers a split may draw none, and then takes its nearest.
        cuts.append(min(max(int(cut), cuts[-1] + 1), len(order) - (len(wanted) - index)))
    spans = zip(wanted, cuts, [*cuts[1:], len(order)], strict=True)
    split_of = {group: split for split, start, end in spans for group in order[start:end]}
    return [replace(clip, split=split_of[group]) for clip, group in zip(clips, groups, strict=True)]


def related_groups(clips: Sequence[Clip | StoredClip]) -> list[str]:
    """A name for each clip's group: its speaker's clips, and the fakes that carry their file names."""
    from scipy.cluster.hierarchy import DisjointSet  # slow to import, and most builds need none

    nodes = [f"speaker {clip.speaker}" if clip.speaker else f"clip {clip.id}" for clip in clips]
    originals: dict[str, set[str]] = defaultdict(set)
    for clip, node in zip(clips, nodes, strict=True):
        if clip.generator == REAL:
            originals[stem(clip.id)].add(node)
    real_nodes = {node for found in originals.values() for node in found}
    related = DisjointSet(nodes)
    for clip, node in zip(clips, nodes, strict=True):
        sources = originals.get(stem(clip.id), set()) if clip.generator != REAL else set()
        # Where each speaker has a 001.wav, a fake of a known speaker came from that speaker's.
        if node not in sources and (len(sources) == 1 or node not in real_nodes):
            for source in sources:
                related.merge(node, source)
    # Named after a real speaker, so that adding a generator moves nobody.
    names: dict[str, str] = {}
    for members in related.subsets():
        names |= dict.fromkeys(members, min(members & real_nodes or members))
    return [names[node] for node in nodes]
