"""Keeps linear algebra to one thread."""

import contextlib
import functools
import sys
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController


@contextlib.contextmanager
def one_thread(only: str | None = "blas") -> Iterator[None]:
    """BLAS rounds a long sum differently on two threads, which also stall on a busy machine."""
    with _pools(len(sys.modules)).limit(limits=1, user_api=only):
        yield


@functools.lru_cache(maxsize=1)
def _pools(modules_loaded: int) -> ThreadpoolController:
    """Finding the libraries is slow, and is done again only after an import."""
    return ThreadpoolController()
