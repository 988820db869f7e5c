"""Runs calls on the main thread, the only one on which macOS lets a program use the display."""

import contextlib
import queue
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any

_calls: queue.SimpleQueue[tuple[Callable[[], Any], Future[Any]]] = queue.SimpleQueue()
_wakers: list[Callable[[], None]] = []


def on_main_thread(call: Callable[[], Any]) -> Any:
    if not _wakers or threading.current_thread() is threading.main_thread():
        return call()
    result: Future[Any] = Future()
    _calls.put((call, result))
    _wakers[-1]()
    return result.result()


@contextlib.contextmanager
def serving(wake: Callable[[], None]) -> Iterator[None]:
    """Meanwhile, the main thread must call `answer_calls` soon after each `wake`."""
    _wakers.append(wake)
    try:
        yield
    finally:
        _wakers.pop()


def answer_calls() -> None:
    while not _calls.empty():
        call, result = _calls.get()
        try:
            result.set_result(call())
        except BaseException as error:
            result.set_exception(error)
            if not isinstance(error, Exception):
                raise
