"""What a build owes to the dataset that its folder already holds: its clips, and its speakers' splits."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from foice_eer_metric.problems import InputError, option

from .clips import SPLITS, Clip
from .preparation import Preparation
from .storage import MANIFEST, BuiltDataset, Written, count_clips, stored_digests
from .support.progress import examples, note

_EDITS = ("trim_silence", "normalize_loudness")  # which change the audio of every clip


class EarlierBuild:
    """The dataset in a folder, if there is one."""

    def __init__(self, folder: Path, overwrite: bool) -> None:
        self.overwrite, self.dataset = overwrite, _open(folder, overwrite)
        self.clips = {clip.id: clip for clip in _list_clips(self.dataset)} if self.dataset else {}

    def refuse_loss(self, ids: Iterable[str], conditions: Collection[str]) -> None:
        """The dataset may be the only copy of its audio."""
        if self.overwrite or not (dataset := self.dataset):
            return
        kept, total = set(ids), count_clips(dataset.select(None, dataset.plainest_condition))
        lost = sorted(self.clips.keys() - kept)
        count = max(len(lost), total - len(kept))  # the ids in a damaged shard are unknown
        dropped = [name for name in dataset.conditions if name not in conditions]
        if count or dropped:
            what = f"{count:,} of its {total:,} clips" + (f" ({examples(lost)})" if lost else "")
            raise InputError(
                f"{dataset.folder} would lose {what if count else f'its clips in {examples(dropped)}'}. "
                f"Choose another {option('out')}, or pass {option('overwrite', True)} to delete them.",
                "would_lose_clips",
                count=count,
                ids=lost,
                conditions=dropped,
            )

    def refuse_moves(self, clips: Sequence[Clip], shares: list[float] | None) -> None:
        """Other shares, or no splits at all, would test a detector on the clips that it was trained on."""
        if self.overwrite or not (dataset := self.dataset):
            return
        is_changed = dataset.shares != shares if dataset.shares else all(c.split == "test" for c in clips)
        moved = [clip.id for clip in clips if self.clips.get(clip.id, clip).split != clip.split]
        if is_changed and moved:
            same = option("splits", dataset.shares) if dataset.shares else "the options that gave its splits"
            raise InputError(
                f"Clips of {dataset.folder} would change splits: {examples(moved)}. "
                f"Pass {same} again, or {option('overwrite', True)} to move them.",
                "would_move_speakers",
                shares=dataset.shares,
            )

    def replaced_ids(self, batches: Sequence[Written], preparation: Preparation) -> set[str]:
        """The clips whose audio is gone, if most are. Then the source is another one, with the same names."""
        if not (dataset := self.dataset):
            return set()
        if any(dataset.preparation.get(edit) != getattr(preparation, edit) for edit in _EDITS):
            return set()
        old: dict[str, str] = {}
        for shard in dataset.select(None, dataset.plainest_condition):
            old |= stored_digests(dataset.folder / shard["file"])
        new = {found for batch in batches for found in batch.digests.values()}
        gone = {name for name, found in old.items() if found not in new}
        return gone if 2 * len(gone) > len(old) else set()

    def splits_to_keep(self, source: Sequence[Clip], shares: list[float] | None, seed: int) -> list[Clip]:
        """The earlier clips whose speakers must not move, since a detector may have been trained on them."""
        if not (dataset := self.dataset):
            return []
        is_same = dataset.shares in (None, shares) and dataset.preparation.get("seed") == seed
        if shares is None or dataset.shares not in (None, shares) or (self.overwrite and not is_same):
            return []
        if not (dataset.shares or self._was_divided(source, shares)):
            return []
        if not (is_same and dataset.shares):
            note(
                "Known speakers keep their splits. "
                f"To divide them again, pass {option('overwrite', True)} with a new {option('seed')}."
            )
        return list(self.clips.values())

    def _was_divided(self, source: Sequence[Clip], shares: list[float]) -> bool:
        """Where no shares are stored: whether the dataset has the wanted splits, and not from its source."""
        wanted = {split for split, share in zip(SPLITS, shares, strict=True) if share}
        known = [clip for clip in source if clip.id in self.clips]
        has_moved = any(self.clips[clip.id].split != (clip.split or "test") for clip in known)
        return has_moved and {clip.split for clip in self.clips.values()} == wanted


def _open(folder: Path, overwrite: bool) -> BuiltDataset | None:
    try:
        return BuiltDataset.open(folder)
    except InputError:
        if overwrite or not (folder / MANIFEST).exists():
            return None
        raise


def _list_clips(dataset: BuiltDataset) -> Iterator[Clip]:
    for shard in dataset.select(None, dataset.plainest_condition):
        with suppress(InputError):  # a build is how a damaged shard gets repaired
            for name, speaker in dataset.describe([shard])[["id", "speaker"]].values:
                yield Clip(name, dataset.folder, shard["generator"], speaker, shard["split"])
