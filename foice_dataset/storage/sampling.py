"""Choosing the clips of a trial."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from foice_eer_metric import InputError

from ..clips import REAL
from ..support.files import digest


def balanced_sample(clips: Iterable[tuple[str, str, str]], limit: int, seed: int = 0) -> set[str]:
    """The ids of `limit` of these (id, generator, split), or of all where there are no more.

    The classes take turns. Within a class, each split gets a clip, and then the generators take turns,
    each going round its splits.
    The order of `clips` changes nothing, and a larger limit only adds to the sample.
    """
    if limit < 2:
        raise InputError(f"The limit is {limit}; expected 2 or more, for a real clip and a fake.")
    waiting: dict[tuple[str, str], list[tuple[str, str]]] = defaultdict(list)
    for rank, clip_id, generator, split in sorted((digest([seed, clip[0]]), *clip) for clip in set(clips)):
        waiting[generator, split].append((rank, clip_id))
    of_class: Counter[bool] = Counter()
    of_generator: Counter[str] = Counter()
    of_group: Counter[tuple[str, str]] = Counter()
    of_split: Counter[tuple[bool, str]] = Counter()

    def turn(group: tuple[str, str]) -> tuple[int, int, int, int, int, str]:
        generator, split = group
        in_split = of_split[generator == REAL, split]
        next_rank = waiting[group][-1][0]
        return (
            of_class[generator == REAL],
            min(in_split, 1),
            of_generator[generator],
            of_group[group],
            in_split,
            next_rank,
        )

    chosen: set[str] = set()
    while waiting and len(chosen) < limit:
        generator, split = group = min(waiting, key=turn)
        chosen.add(waiting[group].pop()[1])
        if not waiting[group]:
            del waiting[group]
        of_class[generator == REAL] += 1
        of_generator[generator] += 1
        of_group[group] += 1
        of_split[generator == REAL, split] += 1
    return chosen


def trial_notice(chosen: int, total: int) -> str:
    return f"This is a trial on {chosen} of {total} clips, so its results are rough."
