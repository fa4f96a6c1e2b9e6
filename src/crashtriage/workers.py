"""Spreads work over several processes."""

import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import starmap
from typing import TYPE_CHECKING, Any, Self, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future, ProcessPoolExecutor

T = TypeVar("T")
# How many tasks wait for each process. More would only take memory.
_TASKS_AHEAD = 4


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Workers:
    """With one job, the work is done in this process. Others are started when they are first needed."""

    def __init__(self, jobs: int = 1) -> None:
        self._jobs = jobs
        self._pool: ProcessPoolExecutor | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)

    def map(self, function: Callable[..., T], tasks: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        """The results in the order of the tasks, each of which is the arguments of one call."""
        if not (pool := self._started()):
            yield from starmap(function, tasks)
            return
        waiting: deque[Future[T]] = deque()
        for task in tasks:
            waiting.append(pool.submit(function, *task))
            if len(waiting) > self._jobs * _TASKS_AHEAD:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)

    def _started(self) -> "ProcessPoolExecutor | None":
        if self._jobs > 1 and not self._pool:
            import multiprocessing
            from concurrent.futures import ProcessPoolExecutor

            try:
                # A fork would copy the locks of other threads, such as the one that draws the progress.
                self._pool = ProcessPoolExecutor(
                    self._jobs, multiprocessing.get_context("spawn"), _leave_ctrl_c_to_parent
                )
            except (OSError, NotImplementedError):
                self._jobs = 1  # Some sandboxes have no semaphores.
        return self._pool


def _leave_ctrl_c_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
