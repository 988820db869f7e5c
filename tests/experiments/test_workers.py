import contextlib
import os
import socket
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
from joblib.externals.loky import get_reusable_executor
from threadpoolctl import threadpool_info, threadpool_limits

import rlsuite
from rlsuite.experiments import workers
from tests.experiments.helpers import ROOT
from tests.experiments.scripted import Scripted
from tests.helpers import posix_only

LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")
pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends POSIX signals")


@pytest.fixture
def command(tmp_path):
    """Runs an experiment with a compiled agent, a planner, a plug-in and a world in a file."""
    Path("trial.toml").write_text(f"""
        seeds = 6
        episodes = 40
        points = 4
        plots = []
        envs = ["choice.csv"]
        agents = [
            {{ name = "scripted.py", settings = {{ slip = 0.3, at = 3, trouble = '{tmp_path}' }} }},
            "q",
            "vi",
        ]
    """)
    return "run trial.toml --trust scripted.py --out"


@pytest.fixture
def undisturbed(cli, command):
    assert cli(command, "alone").status == 0
    Path("log").unlink()
    return results("alone")


def results(folder):
    return Path(folder, "results.csv").read_bytes()


def begun():
    return [int(seed) for seed in Path("log").read_text().split()]


@contextlib.contextmanager
def started(*arguments, cwd="."):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen([sys.executable, "-m", *arguments], cwd=cwd, env=environment) as process:
        try:
            yield process
        finally:
            process.kill()


@posix_only
def test_two_workers_give_the_same_bytes(cli, command, undisturbed, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    try:
        assert cli(command, "two", "--workers", 2).status == 0
        assert results("two") == undisturbed
        Path("order").write_text("SIGKILL")
        assert "worker process crashed" in cli(command, "crash", "--workers", 2).error
        assert cli(command, "crash").status == 0
        assert results("crash") == undisturbed
    finally:
        get_reusable_executor(reuse=True).shutdown(kill_workers=True)


class Surrounding(joblib.parallel.ThreadingBackend):
    """Like Dask's backend, it has workers of its own however few are asked for."""

    def effective_n_jobs(self, n_jobs):
        pytest.fail("the caller's backend was used")


@pytest.mark.parametrize("count", [1, 2])
def test_the_callers_joblib_backend_is_left_alone(count):
    with joblib.parallel_config(Surrounding()), workers.worker_pool(count, None) as pool:
        assert list(pool([])) == []


def test_a_run_has_one_blas_thread_whatever_its_process_has():
    seen = []

    class Spy(Scripted):
        def observe(self, *step, next_mask=None):
            seen.extend(pool["num_threads"] for pool in threadpool_info())

    with threadpool_limits(2):
        rlsuite.compare(Spy, "choice.csv", seeds=1, episodes=1, plots=[])
    assert np.all(np.array(seen) == 1)


@posix_only
def test_after_kill_9_the_same_command_repeats_no_finished_run(cli, command, undisturbed):
    Path("order").write_text("SIGKILL")
    with started("rlsuite", *command.split(), "killed") as process:
        assert process.wait(120) == -9
    assert "already holds 3 of the 13 runs" in cli(command, "killed").err
    assert begun() == [0, 1, 2, 3, 3, 4, 5]
    assert results("killed") == undisturbed


@posix_only
def test_ctrl_c_keeps_the_finished_runs(cli, command, undisturbed):
    Path("order").write_text("SIGINT")
    stopped = cli(command, "stopped")
    assert (stopped.status, "same command continues" in stopped.err) == (130, True)
    assert cli(command, "stopped").status == 0
    assert (begun(), results("stopped")) == ([0, 1, 2, 3, 3, 4, 5], undisturbed)


@posix_only
def test_dask_gives_the_same_bytes_and_survives_a_killed_worker(
    cli, command, undisturbed, tmp_path_factory, monkeypatch
):
    import distributed

    # The cluster works in another folder, where the world and the plug-in are not to be found.
    away = tmp_path_factory.mktemp("cluster")
    monkeypatch.setenv("DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED", "False")  # it is never idle
    local = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with contextlib.ExitStack() as stack:
        cluster = distributed.LocalCluster(n_workers=0, processes=False, **local)
        address = stack.enter_context(cluster).scheduler_address
        with monkeypatch.context() as patch:
            patch.setattr(workers, "_WORKER_SECONDS", 0.2)
            assert "has no workers" in cli(command, "dask", "--scheduler", address).error

        flags = (address, *LOOPBACK, "--nthreads", "2", "--no-nanny", "--local-directory", away)
        pair = [stack.enter_context(started("dask", "worker", *flags, cwd=away)) for _ in range(2)]
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=120)
        assert cli(command, "dask", "--scheduler", address).status == 0
        assert (sorted(begun()), results("dask")) == ([0, 1, 2, 3, 4, 5], undisturbed)

        Path("order").write_text("SIGKILL")
        assert cli(command, "killed", "--scheduler", address).status == 0
        assert {worker.poll() for worker in pair} == {None, -9}
        assert results("killed") == undisturbed


@pytest.mark.parametrize("listening", [False, True])
def test_a_scheduler_that_does_not_answer(cli, command, listening, monkeypatch):
    monkeypatch.setattr(workers, "_CONNECT_SECONDS", 0.3)
    with socket.socket() as mute:
        mute.bind(("127.0.0.1", 0))
        if listening:
            mute.listen()
        address = f"tcp://127.0.0.1:{mute.getsockname()[1]}"
        error = cli(command, "out", "--scheduler", address).error
    assert f"no Dask scheduler answers at {address}" in error
    assert not Path("out").exists()
