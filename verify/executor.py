"""Runs independent tasks: in this process, in local processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent import futures
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import TypeVar

from maskc.compiler.ir.source import InputError

Task = TypeVar("Task")
Result = TypeVar("Result")

CONNECT_SECONDS = 10
_BULKY_PER_WORKER = 4


@dataclass(frozen=True)
class Executor:
    """`jobs=None` is one process for each core. `progress` shows a bar if stderr is a terminal."""

    jobs: int | None = 1
    scheduler: str | None = None
    progress: bool = False

    def map(
        self,
        function: Callable[[Task], Result],
        tasks: Sequence[Task],
        label: str = "",
        *,
        bulky: bool = False,
    ) -> Generator[Result, None, None]:
        """The results in the order of the tasks. Function, tasks and results must pickle.

        Few `bulky` results wait in memory for an earlier one, so workers may idle behind it.
        """
        with closing(self._results(function, tasks, bulky)) as results:
            yield from self._shown(results, len(tasks), label)

    def _results(
        self, function: Callable[[Task], Result], tasks: Sequence[Task], bulky: bool
    ) -> Generator[Result, None, None]:
        jobs = min(self.jobs or _cores(), len(tasks))
        if not tasks or (self.scheduler is None and jobs == 1):
            yield from map(function, tasks)
            return
        with _cluster(self.scheduler) if self.scheduler else _processes(jobs) as (pool, workers):
            pending: deque[futures.Future[Result]] = deque()
            for task in tasks:
                pending.append(pool.submit(function, task))
                if bulky and len(pending) >= _BULKY_PER_WORKER * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()

    def _shown(self, results: Iterable[Result], total: int, label: str) -> Iterable[Result]:
        if not (self.progress and sys.stderr.isatty()):
            return results
        from tqdm import tqdm

        return tqdm(results, desc=label, total=total, unit="task", leave=False)


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def _start_worker(recursion_limit: int) -> None:
    # Ctrl-C reaches the whole process group; the parent alone answers it.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.setrecursionlimit(recursion_limit)


@contextmanager
def _processes(jobs: int) -> Iterator[tuple[futures.Executor, int]]:
    others = set(multiprocessing.active_children())
    limit = sys.getrecursionlimit()
    with futures.ProcessPoolExecutor(jobs, initializer=_start_worker, initargs=(limit,)) as pool:
        try:
            yield pool, jobs
        except BaseException:
            # Leaving the pool waits for running tasks, which may take minutes.
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


@contextmanager
def _cluster(address: str) -> Iterator[tuple[futures.Executor, int]]:
    from dask.distributed import Client

    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(
            f"cannot reach the Dask scheduler at {address}: {error}",
            hint="start one with `dask scheduler`, and workers with `dask worker ADDRESS`",
        ) from error
    with client:
        threads = sum(client.nthreads().values())  # type: ignore[no-untyped-call]
        yield client.get_executor(pure=False), max(threads, 1)  # type: ignore[no-untyped-call]
