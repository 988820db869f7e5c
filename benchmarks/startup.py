"""How long commands take from the shell, and how soon Ctrl-C is obeyed."""

import os
import signal
import subprocess
import sys
import tempfile
import time

from timing import REPEATS, header, row, spread

COMMAND = [sys.executable, "-m", "rlsuite"]
TRAIN = ["train", "--agent", "q", "--env", "grid4x3"]
# Each family's agent with the most to compile, and the largest on the gym engine too.
FIRST_RUNS = [
    "--agent q --env grid4x3",
    "--agent psrl --env grid4x3",
    "--agent linear-sarsa --env MountainCar-v0",
    "--agent fqi --env CartPole-v1",
    "--agent dqn --env Acrobot-v1",
    "--agent ppo --env grid4x3",
    "--agent ppo --env Pendulum-v1",
    "--agent ppo --env Pendulum-v1 --engine gym",
]


def seconds(arguments, folder, cache):
    env, started = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/{cache}"}, time.perf_counter()
    subprocess.run([*COMMAND, *arguments], cwd=folder, env=env, check=True, capture_output=True)
    return time.perf_counter() - started


def seconds_to_stop(folder):
    env = os.environ | {"NUMBA_CACHE_DIR": f"{folder}/0"}
    endless = [*COMMAND, *TRAIN, "--episodes", "1000000000"]
    with subprocess.Popen(endless, cwd=folder, env=env, stderr=subprocess.PIPE) as process:
        time.sleep(4)
        started = time.perf_counter()
        process.send_signal(signal.SIGINT)
        assert b"--resume" in process.communicate()[1]
    return time.perf_counter() - started


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
    header("Command", "Seconds")
    with tempfile.TemporaryDirectory() as folder:
        for n, options in enumerate(FIRST_RUNS):
            arguments = ["train", *options.split(), "--steps", "3000"]
            times = [seconds(arguments, folder, f"{n}-{i}") for i in range(3)]
            row(f"`rlsuite train {options}`, the first time", spread(times))
        seconds(TRAIN, folder, 0)
        for label, arguments in ("`rlsuite train`", TRAIN), ("`rlsuite --help`", ["--help"]):
            row(label, spread([seconds(arguments, folder, 0) for _ in range(REPEATS)]))
        row("Ctrl-C, until the run is saved", spread([seconds_to_stop(folder) for _ in range(3)]))
