"""The steps of `rlsuite solve` on a world that hides its state."""

import time
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym

from rlsuite.cli.output import as_json_text, progress_bar
from rlsuite.errors import RlsuiteError
from rlsuite.io.files import check_output, replacing
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import POMDP
from rlsuite.planning.hsvi import MOST_GIGABYTES
from rlsuite.planning.solution import Solution
from rlsuite.planning.solving import SECONDS, solve
from rlsuite.runs.config import RunConfig
from rlsuite.runs.folder import check_run_output, keep
from rlsuite.terminal import counted

_EPISODES_SHOWN = 5
_ENDINGS = {
    "tol": "",
    "seconds": " For a smaller gap, give more --seconds.",
    "memory": f" The search stopped at its limit of {MOST_GIGABYTES} GB.",
    "interrupt": "",
    "method": " The search can close the gap no further.",
}


class Outputs(NamedTuple):
    out: Path | None
    plot: Path | None
    render: bool
    record: Path | None
    as_json: bool


def run(
    env: gym.Env,
    pomdp: POMDP,
    given: dict[str, Any],
    asked: dict[str, Any],
    horizon: int | None,
    outputs: Outputs,
) -> None:
    """`given` says how `env` was made, and `asked` how to solve it.

    After Ctrl-C, the policy so far is still shown and saved.
    """
    config = RunConfig().updated("solve", agent="solved-policy", **given)
    if outputs.out:
        check_run_output(outputs.out)
        config.check_recordable()
    check_output(outputs.plot, [".png", ".svg"], flag="--plot")
    solution, took = _search(pomdp, asked, horizon)
    if outputs.out:
        keep(solution.agent(), env, config, outputs.out)
    if outputs.as_json:
        print(as_json_text(_data(solution, pomdp) | {"seconds": took, "run_dir": outputs.out}))
    else:
        print(_text(solution, pomdp, asked["method"], took))
        if outputs.out:
            print(f"Saved in {outputs.out}")
        elif horizon is None:
            print("To keep it as an agent, add --out DIR.")
    if outputs.plot:
        _plot(solution, outputs.plot)
    if solution.stopped_by == "interrupt":
        raise KeyboardInterrupt
    for record in [outputs.record] * bool(outputs.record) + [None] * outputs.render:
        from rlsuite.viewer.run import play_back

        playing = RunConfig().updated("solve", episodes=_EPISODES_SHOWN, seed=0)
        play_back(
            solution.agent(), env, playing, f"Solved policy · {Path(given['env']).name}", record
        )


def _search(pomdp: POMDP, asked: dict[str, Any], horizon: int | None) -> tuple[Any, float]:
    """The solution, and the seconds that it took."""
    # Compiles the search first, so that the time shown is the solving alone.
    solve(POMDP.from_mdp(MDP.from_arrays([[[1]]], [0]), [[1]]), **asked)
    started = time.perf_counter()
    with progress_bar(asked["seconds"] or SECONDS) as update:

        def show(lower: float, upper: float) -> None:
            note = f"lower bound {lower:.6g}, upper bound {upper:.6g}, gap {upper - lower:.3g}"
            update(time.perf_counter() - started, note)

        solution = solve(pomdp, **asked, horizon=horizon, callback=show)
    return solution, time.perf_counter() - started


def _plot(solution: Solution, path: Path) -> None:
    from rlsuite.plotting.beliefs import MOST_NODES, figure_of

    if not (figure := figure_of(solution)):
        raise RlsuiteError(
            f"a plot needs two states, or a policy that meets at most {MOST_NODES} beliefs; "
            "drop --plot, and watch this policy with --render or --record"
        )
    with replacing(path) as file:
        file.write(figure.as_bytes(path.suffix.lower()[1:]))


def _data(solution: Solution, pomdp: POMDP) -> dict[str, Any]:
    """An MDP's keys that are by state are null, since values here belong to beliefs."""
    own = ("start_value", "upper_bound", "error_bound", "iterations", "stopped_by")
    by_state = ("values", "policy", "policies", "gain", "bias", "deltas")
    names = ("state_names", "action_names", "observation_names")
    sources = (solution, own), (pomdp.mdp, names[:2]), (pomdp, names[2:])
    found = {key: getattr(source, key) for source, keys in sources for key in keys}
    return found | dict.fromkeys(by_state) | {"criterion": "discounted", "estimate": False}


def _text(solution: Solution, pomdp: POMDP, method: str, seconds: float) -> str:
    lower = _rounded(solution.start_value, ROUND_FLOOR)
    upper = _rounded(solution.upper_bound, ROUND_CEILING)
    sizes = {
        "state": pomdp.n_states,
        "action": pomdp.n_actions,
        "observation": pomdp.n_observations,
    }
    first = pomdp.name_of_action(solution.action(pomdp.start))
    limit = "" if solution.horizon is None else f", {counted(solution.horizon, 'step')} to go"
    work = (
        f"{counted(len(solution.actions), 'alpha vector')}, from "
        f"{counted(solution.iterations, 'trial')} in {seconds:.2g} s."
        + _ENDINGS[solution.stopped_by]
    )
    if method == "qmdp":
        work = (
            "QMDP gives no value to finding something out. Where its value had to be sampled, "
            "the start value is the low end of a 95% interval."
        )
    return "\n".join(
        [
            f"The state is hidden: {', '.join(counted(n, name) for name, n in sizes.items())}.",
            f"Start value {lower} (gamma = {pomdp.gamma:g}{limit}). "
            f"The policy earns at least that; its first action is {first}.",
            f"Upper bound {upper}, a gap of {solution.error_bound:.2g}. No policy earns more.",
            work,
        ]
    )


def _rounded(bound: float, way: str) -> str:
    """Rounded to the nearest, a bound could be false."""
    return f"{Decimal(f'{bound:.12g}').scaleb(6).to_integral_value(way).scaleb(-6):z.6f}"
