"""Spreads compiled work over the cores, and keeps linear algebra to one thread."""

import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent import futures
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Part = TypeVar("Part")
Result = TypeVar("Result")
_WORTH_A_THREAD = 150_000


@functools.cache
def cores() -> int:
    """Those that this process may use. `NUMBA_NUM_THREADS` sets it, as joblib's workers do."""
    import joblib

    asked = os.environ.get("NUMBA_NUM_THREADS", "")
    return max(1, int(asked)) if asked.isdecimal() else joblib.cpu_count()


def in_parallel(function: Callable[[Part], Result], parts: Iterable[Part]) -> list[Result]:
    """`function` of each part, the first in this thread. Only `@threaded` code gains by it."""
    first, *others = parts
    running = [_workers(os.getpid()).submit(function, part) for part in others]
    try:
        return [function(first), *(each.result() for each in running)]
    finally:
        futures.wait(running)  # even after Ctrl-C, since they write to the caller's arrays


def in_spans(function: Callable[[int, int], object], n: int, work: int) -> None:
    """`function(first, last)` over `range(n)`, on as many cores as `work` products repay."""
    parts = 1 if work < 2 * _WORTH_A_THREAD else min(cores(), work // _WORTH_A_THREAD)
    in_parallel(lambda i: function(n * i // parts, n * (i + 1) // parts), range(parts))


@functools.cache
def _workers(process: int) -> futures.ThreadPoolExecutor:
    """A forked process has none of its parent's threads."""
    return futures.ThreadPoolExecutor(max(1, cores() - 1), "rlsuite")


@contextlib.contextmanager
def one_thread(only: str | None = "blas") -> Iterator[None]:
    """BLAS rounds a long sum differently on two threads, which also stall on a busy machine."""
    with _pools(len(sys.modules)).limit(limits=1, user_api=only):
        yield


@functools.lru_cache(maxsize=1)
def _pools(modules_loaded: int) -> ThreadpoolController:
    """Finding the libraries is slow, and is done again only after an import."""
    return ThreadpoolController()
