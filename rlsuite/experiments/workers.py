"""Where tasks run: in this process, in several, or on a Dask cluster."""

import contextlib
import functools
import importlib.metadata
import itertools
import logging
import os
import platform
import queue
import socket
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, CancelledError
from typing import TYPE_CHECKING

import joblib
import psutil

from rlsuite.envs.checking import described
from rlsuite.errors import RlsuiteError, one_line, require_extra
from rlsuite.experiments.task import Record, Task
from rlsuite.threads import one_thread

if TYPE_CHECKING:
    from distributed import Client

# Yields each task's key with its record, as they finish.
Workers = Callable[[Iterable[Task]], Iterator[tuple[str, Record]]]

log = logging.getLogger("rlsuite")

_MOST_WORKERS = 512
_CONNECT_SECONDS, _WORKER_SECONDS = 3, 10
_KEPT = "finished runs are kept, and the same command continues"
# Compiling and redirecting output are for one thread at a time, and a Dask worker has several.
_ONE_AT_A_TIME = threading.Lock()


def execute(task: Task) -> Record:
    with (
        _ONE_AT_A_TIME,
        one_thread(only=None),
        contextlib.redirect_stdout(sys.stderr),
        warnings.catch_warnings(record=True) as caught,
    ):
        try:
            with task.make_env() as env:
                record = task.prepare(env).record()
        except (Exception, SystemExit) as error:
            return {"error": described(error)}
    said = sorted({str(warning.message) for warning in caught})
    return record | {"warnings": said, "versions": _versions()}


@functools.cache
def _versions() -> str:
    found = [
        f"{name} {package.version}"
        for name in ("gymnasium", "numba", "numpy", "rlsuite", "scipy")
        for package in list(importlib.metadata.distributions(name=name))[:1]
    ]
    machine = f"{platform.system()} {platform.machine()}"
    return ", ".join([*found, f"Python {platform.python_version()} on {machine}"])


@contextlib.contextmanager
def filtering(logger: logging.Logger, keeps: Callable[[logging.LogRecord], bool]) -> Iterator[None]:
    logger.addFilter(keeps)
    try:
        yield
    finally:
        logger.removeFilter(keeps)


@contextlib.contextmanager
def worker_pool(workers: int, scheduler: str | None) -> Iterator[Workers]:
    if type(workers) is not int or not 1 <= workers <= _MOST_WORKERS:
        raise RlsuiteError(f"workers is {workers!r}; it must be from 1 to {_MOST_WORKERS}")
    if scheduler is None:
        yield functools.partial(_locally, workers)
        return
    if workers != 1:
        raise RlsuiteError("a cluster has its own workers; give workers or a scheduler, not both")
    # Dask logs a traceback when it loses its scheduler, which we report in one line.
    dask_log = logging.getLogger("distributed.client")
    with filtering(dask_log, lambda note: not note.exc_info), _connected(scheduler) as client:
        yield functools.partial(_on_cluster, client)


def _keyed(task: Task, boss: int) -> tuple[str, Record]:
    if os.getpid() != boss:
        _end_with(boss)
    return task.key, execute(task)


@functools.cache
def _end_with(parent: int) -> None:
    """After `kill -9` nobody is left to stop a worker, or to take its results."""

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _locally(workers: int, tasks: Iterable[Task]) -> Iterator[tuple[str, Record]]:
    # Not the caller's backend, whose workers may be on other machines, and are not ours to end.
    # One task a batch, so that each run is stored as soon as it ends.
    pool = joblib.Parallel(workers, "loky", return_as="generator_unordered", batch_size=1)
    # Or a new worker would look in the working folder for the modules that it starts with.
    was_set, os.environ["PYTHONSAFEPATH"] = os.environ.get("PYTHONSAFEPATH", ""), "1"
    try:
        yield from pool(joblib.delayed(_keyed)(task, os.getpid()) for task in tasks)
    except BrokenExecutor as error:
        raise RlsuiteError(f"a worker process crashed or ran out of memory; {_KEPT}") from error
    finally:
        os.environ["PYTHONSAFEPATH"] = was_set


def _connected(address: str) -> "Client":
    distributed = require_extra("distributed", "cluster")
    if not address.rpartition(":")[2].isdigit():
        raise RlsuiteError(f"the scheduler {address!r} has no port; write it like tcp://HOST:8786")
    try:
        protocol, place = distributed.comm.parse_address(address)
        if protocol == "tcp":
            # A scheduler speaks first. Dask would wait for ever on a port that stays silent.
            host_and_port = distributed.comm.parse_host_port(place)
            with socket.create_connection(host_and_port, timeout=_CONNECT_SECONDS) as line:
                line.recv(1)
        client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except Exception as error:  # another kind of server can make Dask raise anything
        raise RlsuiteError(
            f"no Dask scheduler answers at {address}; check the address, "
            "or start one with `dask scheduler`"
        ) from error
    try:
        client.wait_for_workers(1, timeout=_WORKER_SECONDS)
    except TimeoutError:
        client.close()
        raise RlsuiteError(
            f"the scheduler at {address} has no workers; start some with `dask worker`"
        ) from None
    return client


def _on_cluster(client: "Client", tasks: Iterable[Task]) -> Iterator[tuple[str, Record]]:
    import distributed

    waiting = iter(tasks)
    keys: dict[distributed.Future, str] = {}
    finished: queue.SimpleQueue[distributed.Future] = queue.SimpleQueue()
    try:
        while True:
            # Keep the workers busy, and no more, so that memory does not grow with the seeds.
            room = 4 * max(1, sum(client.nthreads().values())) - len(keys)
            for task in itertools.islice(waiting, max(0, room)):
                keys[future := client.submit(execute, task, pure=False)] = task.key
                future.add_done_callback(finished.put)
            if not keys:
                return
            try:
                future = finished.get(timeout=_WORKER_SECONDS)
                record = future.result()
            except queue.Empty:
                if not client.nthreads():
                    log.info("The cluster has lost all its workers; waiting for more.")
                continue
            except distributed.KilledWorker:
                record = {"error": "it crashed every worker that tried it"}
            yield keys.pop(future), record
    except (CancelledError, OSError, RuntimeError, ImportError) as error:
        raise RlsuiteError(
            f"the cluster failed ({one_line(error):.120}); check that it is up, with this "
            f"rlsuite on every machine; {_KEPT}"
        ) from error
