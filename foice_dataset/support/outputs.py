"""The one guard for everything that a command writes: it owns, locks, keeps and swaps an output.

New files are written to a hidden folder first. The renames that put them in place are listed in a journal
before the first one is made, so whoever comes next can finish a swap that was killed halfway.
"""

import filecmp
import json
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from glob import escape
from itertools import count
from os.path import realpath
from pathlib import Path
from typing import Annotated

from filelock import FileLock, Timeout

from foice_eer_metric.problems import InputError, option

from . import processes
from .files import digest, write_json
from .options import Option
from .progress import note

Overwrite = Annotated[bool, Option("Delete what is in the way, instead of keeping it or refusing.")]

PREVIOUS = "previous"
_JOURNAL = "renames.json"
_held: ContextVar[frozenset[str]] = ContextVar("held", default=frozenset())


@dataclass(frozen=True)
class OutputKind:
    name: str  # as in "Moved the earlier run"
    entries: Sequence[str]  # patterns for the files and folders that it writes, directly in its folder
    is_ours: Callable[[Path], bool]  # whether what matches them in a folder was written by us


@dataclass(frozen=True)
class Output:
    folder: Path
    kind: OutputKind
    overwrite: bool

    @property
    def _work(self) -> Path:
        return self.folder / f".foice-{digest(self.kind.name)[:8]}"

    def entries(self, folder: Path | None = None) -> list[str]:
        found = (path.name for pattern in self.kind.entries for path in (folder or self.folder).glob(pattern))
        return list(dict.fromkeys(found))

    @contextmanager
    def replacing(self, keep: bool = True) -> Iterator[Path]:
        """An empty folder whose contents replace the output's entries, only if the block succeeds.

        What was there moves to `previous/`, and what was in `previous/` to `previous-1/`, `previous-2/` and
        so on. Pass `keep=False` only when the new output holds everything that the old one did.
        """
        new = self._work / "new"
        shutil.rmtree(new, ignore_errors=True)
        new.mkdir(parents=True)
        yield new
        names = sorted(path.name for path in new.iterdir())
        old = list(
            dict.fromkeys([*self.entries(), *(name for name in names if (self.folder / name).exists())])
        )
        if sorted(old) == names and len(filecmp.cmpfiles(new, self.folder, names, False)[0]) == len(names):
            return
        keep = keep and bool(old) and not self.overwrite
        previous = self.folder / PREVIOUS
        aside = previous if keep else self._work / "discarded"
        renames = [(self.folder / name, aside / name) for name in old]
        renames += [(new / name, self.folder / name) for name in names]
        if keep:
            older = dict.fromkeys(
                [*self.entries(previous), *(name for name in old if (previous / name).exists())]
            )
            numbered = (self.folder / f"{PREVIOUS}-{number}" for number in count(1))
            free = next(each for each in numbered if not any((each / name).exists() for name in older))
            renames = [(previous / name, free / name) for name in older] + renames
        relative = [[str(path.relative_to(self.folder)) for path in pair] for pair in renames]
        write_json(self._work / _JOURNAL, relative)
        self._finish_swap()
        if keep:
            note(f"Moved the earlier {self.kind.name} to {previous}.")

    def _finish_swap(self) -> None:
        journal = self._work / _JOURNAL
        for pair in json.loads(journal.read_bytes()) if journal.exists() else ():
            source, target = (self.folder / path for path in pair)
            if not all(
                path.parent.resolve().is_relative_to(self.folder.resolve()) for path in (source, target)
            ):
                raise InputError(f"{journal} leads out of {self.folder}; delete it.", "bad_output")
            # A target is free when its turn comes and never moves again, so one that exists is done.
            if not target.exists():
                target.parent.mkdir(exist_ok=True)
                source.replace(target)
        journal.unlink(missing_ok=True)
        shutil.rmtree(self._work / "discarded", ignore_errors=True)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        if realpath(self._work) in _held.get():
            yield
            return
        is_new = not self.folder.exists()
        lock = FileLock(self._work / "lock", timeout=0)
        try:
            self._work.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except Timeout:
            message = f"Another command is writing to {self.folder}; wait for it, or choose another place."
            raise InputError(message, "output_in_use") from None
        except OSError as error:
            raise InputError(f"Cannot write to {self.folder} ({error.strerror}).", "bad_output") from None
        token = _held.set(_held.get() | {realpath(self._work)})
        try:
            self._finish_swap()
            yield
        finally:
            _held.reset(token)
            lock.release()
            if not (self._work / _JOURNAL).exists():
                shutil.rmtree(self._work, ignore_errors=True)
            with suppress(OSError):
                if is_new:
                    self.folder.rmdir()  # only if nothing was written


@contextmanager
def claim(folder: Path, kind: OutputKind, overwrite: bool = False, shared: bool = False) -> Iterator[Output]:
    """Hold a folder for one output. Enter before any long work, so that a refusal is quick.

    Claims nest. With `shared`, every process of a launched job enters, and the first one holds the folder.
    """
    output, refusal = Output(folder, kind, overwrite), None
    with ExitStack() as stack:
        try:
            if not shared or processes.rank() == 0:
                stack.enter_context(output._locked())
                _refuse_foreign_files(output)
        except InputError as error:
            refusal = error
        if refusal := processes.gather(refusal)[0] if shared else refusal:
            raise refusal
        yield output


def claim_file(
    path: Path, is_ours: Callable[[Path], bool], overwrite: bool = False, shared: bool = False
) -> AbstractContextManager[Output]:
    """`claim` for an output that is one file. `is_ours` gets the path of the file that is there."""
    kind = OutputKind(path.name, [escape(path.name)], lambda _: path.is_file() and is_ours(path))
    return claim(path.parent, kind, overwrite, shared)


def finish_swap(folder: Path, kind: OutputKind) -> None:
    """For readers: complete a swap that was killed halfway, so that old and new files are never mixed."""
    output = Output(folder, kind, overwrite=False)
    if (output._work / _JOURNAL).exists():
        with output._locked():
            pass


def _refuse_foreign_files(output: Output) -> None:
    if not output.overwrite and (found := output.entries()) and not output.kind.is_ours(output.folder):
        raise InputError(
            f"{output.folder / found[0]} was not written by this command, and would be lost. "
            f"Choose another place, or pass {option('overwrite', True)} to delete it.",
            "foreign_output",
            path=output.folder / found[0],
        )
