"""Every request's work is a job: it waits its turn, says what it is doing, and can be stopped."""

import logging
import secrets
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from foice_dataset.support.progress import reported_to
from foice_eer_metric import InputError

from . import limits

T = TypeVar("T")
Lane = Literal["quick", "long"]  # each has its own turns, so that neither starves the other

_TURNS: dict[Lane, int] = {"quick": 2, "long": 1}
_GLANCE_SECONDS = 0.1  # how often a waiting job looks whether it was stopped
_BROKEN = "Something went wrong on the server, whose log has the cause."
_current: ContextVar["Job[Any] | None"] = ContextVar("job", default=None)


class Progress(NamedTuple):
    description: str
    done: int = 0
    total: int | None = None


@dataclass(frozen=True)
class Notice:
    """Why there is no result."""

    text: str
    is_error: bool = False
    id: str = field(default_factory=secrets.token_hex)
    made: float = field(default_factory=time.time)

    @property
    def is_expired(self) -> bool:
        return time.time() - self.made > 60 * limits.KEEP_MINUTES


class _Stopped(BaseException):
    """Not an Exception, so that no library's handler takes it for a failure of its own."""


class Job(Generic[T]):
    def __init__(self, turns: threading.Semaphore) -> None:
        self.id = secrets.token_hex()
        self.progress = Progress("Starting")
        self.outcome: T | Notice | None = None  # None while it runs
        self.has_ended = threading.Event()  # a stopped job works on until its next step
        self._turns, self._has_turn = turns, False
        self._settling = threading.Lock()

    def stop(self, notice: Notice) -> None:
        """The notice takes the place of the result, whether that is there already or comes later."""
        with self._settling:
            self.outcome = notice

    def run(self, work: Callable[[], T]) -> None:
        _current.set(self)
        try:
            with reported_to(self.report):
                self._take_turn()
                self.report("Starting")
                self._settle(work())
        except _Stopped:
            pass
        except InputError as error:
            self._settle(Notice(str(error), is_error=True))
        except Exception:
            logging.getLogger(__name__).exception("A visitor's job failed")
            self._settle(Notice(_BROKEN, is_error=True))
        finally:
            self._give_up_turn()
            self.has_ended.set()

    def report(self, description: str, done: int = 0, total: int | None = None) -> None:
        if self.outcome is not None:
            raise _Stopped
        self.progress = Progress(description, done, total)

    def stand_aside_for(self, future: Future[Any], description: str, seconds: float) -> None:
        self._give_up_turn()
        deadline = time.monotonic() + seconds
        while not future.done() and time.monotonic() < deadline:
            self.report(description)
            wait([future], _GLANCE_SECONDS)
        self._take_turn()

    def _settle(self, outcome: T | Notice) -> None:
        with self._settling:
            if self.outcome is None:
                self.outcome = outcome

    def _take_turn(self) -> None:
        while not self._turns.acquire(timeout=_GLANCE_SECONDS):
            self.report("Waiting for earlier work to end")
        self._has_turn = True

    def _give_up_turn(self) -> None:
        if self._has_turn:
            self._has_turn = False
            self._turns.release()


class Jobs:
    def __init__(self) -> None:
        self._turns = {lane: threading.Semaphore(count) for lane, count in _TURNS.items()}
        self._started: list[threading.Event] = []
        self._starting = threading.Lock()

    @property
    def unfinished(self) -> int:
        return sum(not has_ended.is_set() for has_ended in self._started)

    def start(self, work: Callable[[], T], lane: Lane = "quick") -> Job[T]:
        job: Job[T] = Job(self._turns[lane])
        with self._starting:
            self._started = [has_ended for has_ended in self._started if not has_ended.is_set()]
            if len(self._started) >= limits.JOBS:
                job.stop(Notice("The server is full. Try again in a minute.", is_error=True))
                job.has_ended.set()
                return job
            self._started.append(job.has_ended)
        threading.Thread(target=job.run, args=[work], daemon=True).start()
        return job


def step(description: str) -> None:
    """Say what the job does next. One that was stopped ends here, as it does in any `track`."""
    if job := _current.get():
        job.report(description)


def wait_for(future: Future[T], description: str, seconds: float) -> T:
    """The future's result, or a TimeoutError. While a job waits for it, others have its turn."""
    if job := _current.get():
        job.stand_aside_for(future, description, seconds)
        return future.result(0)
    return future.result(seconds)
