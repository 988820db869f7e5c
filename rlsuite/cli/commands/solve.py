import logging
import time
from contextlib import nullcontext
from decimal import ROUND_UP, Context
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from rlsuite.cli import options
from rlsuite.errors import RlsuiteError
from rlsuite.terminal import counted


def solve(
    env: Annotated[str, Option(help=options.ENV_HELP)] = "grid4x3",
    method: Annotated[
        str,
        Option(
            help="auto, vi (value iteration, tuned), vi-textbook, pi (policy iteration), "
            "mpi (modified) or lp; for a hidden state, hsvi or qmdp."
        ),
    ] = "auto",
    gamma: options.Gamma = None,
    criterion: Annotated[
        str, Option(help="discounted, or average for the reward per step.")
    ] = "discounted",
    horizon: Annotated[int | None, Option(help="Plan for only this many steps.")] = None,
    tol: Annotated[float, Option(help="The largest error allowed in a value.")] = 1e-6,
    seconds: Annotated[
        float | None, Option(help="Hidden state: the longest to search for.  [default: 30]")
    ] = None,
    underlying_mdp: Annotated[
        bool, Option("--underlying-mdp", help="Hidden state: plan for an agent that sees it.")
    ] = False,
    q_values: Annotated[bool, Option("--q-values", help="Print every Q-value too.")] = False,
    env_set: options.EnvSet = None,
    wrapper: options.Wrapper = None,
    discretize: Annotated[
        str | None,
        Option(metavar="CELLS", help="Estimate a model on cells of a Box: grid:6, kmeans:200."),
    ] = None,
    steps: Annotated[
        int | None,
        Option(min=1, help="Estimate a model from this many steps.  [default: 300000 for cells]"),
    ] = None,
    levels: Annotated[
        int | None,
        Option(
            min=2, help="Estimate: values in each dimension of a continuous action.  [default: 3]"
        ),
    ] = None,
    seed: Annotated[int | None, Option(help="Estimate: seeds the sampling.  [default: 0]")] = None,
    masks: options.Masks = False,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Estimate, or hidden state: save the policy, as an agent."),
    ] = None,
    plot: Annotated[
        Path | None, Option(metavar="FILE.png", help="Hidden state: draw the policy.")
    ] = None,
    render: Annotated[bool, Option("--render", help="Step through it, in a window.")] = False,
    record: Annotated[
        Path | None, Option(metavar="FILE.gif", help="Record the iterations; needs no display.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Find a world's optimal policy and values from its model, or from an estimate of it."""
    import rlsuite
    from rlsuite.cli import viewing
    from rlsuite.cli.output import as_json_text, progress_bar, stdout_reserved
    from rlsuite.cli.policy_text import policy_text, q_text
    from rlsuite.envs.wrapping import wrapped
    from rlsuite.models.pomdp import pomdp_of
    from rlsuite.planning.solving import BELIEF_METHODS, chosen_method, tuning_note
    from rlsuite.runs.interrupts import killed_by_ctrl_c

    if criterion == "average" and gamma is not None:
        raise rlsuite.RlsuiteError("the average reward has no discount; drop --gamma")
    if criterion == "average" and (render or record):
        raise rlsuite.RlsuiteError(
            "--render and --record show discounted planners only; drop them, or watch an agent "
            "learn with: rlsuite train --agent differential-q --render"
        )
    settings, wrappers = options.assignments("--env-set", env_set), options.wrappers(wrapper)
    if discretize is not None or steps:
        from rlsuite.cli.estimating import solve_estimate
        from rlsuite.models.mdp import SAMPLED_STEPS
        from rlsuite.runs.config import RunConfig

        _refuse(
            "is not for an estimate; drop it",
            horizon=horizon,
            q_values=q_values,
            seconds=seconds,
            plot=plot,
            underlying_mdp=underlying_mdp,
        )
        _refuse(
            "is not for an estimate; add --out DIR, then: rlsuite watch DIR",
            render=render,
            record=record,
        )
        config = RunConfig().updated(
            "solve",
            env=env,
            env_settings=settings,
            wrappers=wrappers,
            steps=steps or SAMPLED_STEPS,
            seed=seed or 0,
            masks=masks,
            criterion=criterion,
            settings={"discretize": discretize, "levels": levels or 3},
        )
        with stdout_reserved():
            data, text = solve_estimate(config, gamma, method, tol, out)
        print(as_json_text(data) if as_json else text)
        return
    cure = "is for an estimate; drop it, or add --steps or --discretize"
    _refuse(cure, levels=levels, seed=seed, masks=masks)
    viewing.check(render, record)
    with stdout_reserved():
        world = wrapped(rlsuite.make_env(env, **settings), wrappers)
        mdp = rlsuite.MDP.from_env(world, gamma)
    if (pomdp := pomdp_of(mdp)) and not underlying_mdp:
        from rlsuite.cli import solving_beliefs

        _refuse("needs an agent that sees the state; add --underlying-mdp", q_values=q_values)
        if horizon is not None:
            reason = "is for a hidden state with no --horizon; drop one of them"
            _refuse(reason, out=out, render=render, record=record)
        given = {"env": env, "env_settings": settings, "wrappers": wrappers}
        asked = {"method": method, "criterion": criterion, "tol": tol, "seconds": seconds}
        outputs = solving_beliefs.Outputs(out, plot, render, record, as_json)
        return solving_beliefs.run(world, pomdp, given, asked, horizon, outputs)
    if pomdp:
        logging.getLogger("rlsuite").info("This plan is for an agent that sees the hidden state.")
    _refuse("is for solving a world that hides its state; drop it", seconds=seconds, plot=plot)
    _refuse(cure, out=out)
    if method in BELIEF_METHODS:
        raise RlsuiteError(f"{method} is for a hidden state; drop it")
    with stdout_reserved(), progress_bar(None) as update:
        plan = partial(rlsuite.solve, mdp, method, criterion=criterion, tol=tol, horizon=horizon)
        if horizon is None and criterion == "discounted":
            # Loads the planner's code first, so that the time shown is the solving alone.
            rlsuite.solve(rlsuite.MDP.from_arrays([[[1]]], [0]), chosen_method(mdp, method))
        started = time.perf_counter()
        # The linear program is one long call into a library, which never looks for Ctrl-C.
        with killed_by_ctrl_c() if method == "lp" else nullcontext():
            solution = plan(callback=lambda _: update(0, "solving"))
        took = time.perf_counter() - started
    if render or record:
        from rlsuite.viewer.solve import show_solving

        show_solving(world, Path(env).name, method, solution, plan, record, render)
    if as_json:
        keys: tuple[str, ...] = (
            "start_value",
            "values",
            "policy",
            "policies",
            "error_bound",
            "iterations",
        )
        keys += ("gain", "bias", "deltas", *["q_values"] * q_values)
        names = {"state_names": mdp.state_names, "action_names": mdp.action_names}
        found = {key: getattr(solution, key) for key in keys}
        print(
            as_json_text(
                found | names | {"criterion": criterion, "seconds": took, "estimate": False}
            )
        )
        return
    # Rounded to the nearest, a bound could be false.
    bound = float(Context(1, ROUND_UP).create_decimal(repr(float(solution.error_bound))))
    limit = "" if horizon is None else f", {counted(horizon, 'step')} to go"
    policy = solution.policy * 0 - 1 if horizon == 0 else solution.policy  # nothing is left to do
    print(policy_text(world, mdp, policy, solution.values))
    if q_values:
        print(f"\n{q_text(world, mdp, solution.q_values)}")
    if (gain := solution.gain) is None:
        print(f"\nStart value {solution.start_value:.6f} (gamma = {mdp.gamma:g}{limit}).")
    else:
        print(f"\nGain {solution.start_value:z.6f} (average reward per step, from the start).")
        if gain.max() - gain.min() > 2 * bound:
            print(f"It depends on the state, from {gain.min():z.6f} to {gain.max():z.6f}.")
        if mdp.terminated.any():
            print("When an episode terminates, the next begins at once.")
        print("A state's value is its bias: the total reward from there in excess of the gain.")
    print(
        f"Every {'value' if gain is None else 'gain'} is within {bound:.1g} of the optimum. "
        f"Iterations: {solution.iterations:,}, in {took:.2g} s."
    )
    if horizon is None and (note := tuning_note(chosen_method(mdp, method), criterion)):
        print(note)


def _refuse(reason: str, **flags: object) -> None:
    for flag, value in flags.items():
        if value is not None and value is not False:
            raise RlsuiteError(f"--{flag.replace('_', '-')} {reason}")
