"""The commands about agents: `train`, `check` and `list`."""

import contextlib
import inspect
import logging
import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Exit, Option

from rlsuite.cli import options, viewing
from rlsuite.cli.output import as_json_text, progress_bar, stdout_reserved
from rlsuite.errors import RlsuiteError, blaming, require_extra, unknown
from rlsuite.terminal import columns, counted

if TYPE_CHECKING:
    from rlsuite.runs.run import Run, Watcher

log = logging.getLogger("rlsuite")


def train(
    context: Context,
    agent: Annotated[str | None, Option(help=options.AGENT_HELP + "  [default: q]")] = None,
    env: Annotated[str | None, Option(help=options.ENV_HELP + "  [default: grid4x3]")] = None,
    episodes: Annotated[int | None, Option(help="Episodes to train for.  [default: 10000]")] = None,
    steps: Annotated[int | None, Option(help="Steps to train for, in place of episodes.")] = None,
    seed: Annotated[int | None, Option(help="Seeds agent and environment.  [default: 0]")] = None,
    gamma: options.Gamma = None,
    criterion: options.Criterion = None,
    agent_set: options.Set = None,
    env_set: options.EnvSet = None,
    wrapper: options.Wrapper = None,
    config: Annotated[
        Path | None, Option(metavar="FILE", help="Read these options from TOML; flags win.")
    ] = None,
    engine: Annotated[str | None, Option(help="auto, compiled or gym.  [default: auto]")] = None,
    policy: Annotated[
        str | None, Option(help="For a passive agent: optimal, random or a saved run.")
    ] = None,
    discretize: options.Discretize = None,
    memory: options.Memory = None,
    eval_every: Annotated[
        int | None, Option(help="Episodes between points of the learning curves.")
    ] = None,
    eval_episodes: Annotated[
        int,
        Option(
            min=0, max=10**7, help="With no exact score, episodes to evaluate the learned policy."
        ),
    ] = 20,
    max_episode_steps: options.Cap = None,
    masks: options.Masks = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="The run's folder.  [default: new, under runs/]")
    ] = None,
    resume: Annotated[Path | None, Option(metavar="DIR", help="Continue a saved run.")] = None,
    render: Annotated[bool, Option("--render", help="Watch it learn, in a window.")] = False,
    record: Annotated[
        Path | None, Option(metavar="FILE.gif", help="Record the training; needs no display.")
    ] = None,
    tensorboard: Annotated[
        bool, Option("--tensorboard", help="Write curves for TensorBoard in the run's folder.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Train an agent, and score it against the optimum."""
    from rlsuite.runs.api import resume_with_flags, start_with_flags

    flags = options.config_keys(context, "gamma", "policy", "discretize", "memory")
    draws = render or bool(record)
    with stdout_reserved():
        if tensorboard:
            require_extra("tensorboardX", "tensorboard")
        viewing.check(render, record)
        if resume is None:
            run = start_with_flags(flags, config, out, draws)
        else:
            run = resume_with_flags(resume, flags | {"config": config, "out": out}, draws)
            if run.remaining().stop:
                log.info(
                    "This run has used its budget; give a larger --episodes or --steps to go on."
                )
        with contextlib.closing(run.env):
            _go(run, render, record, tensorboard)
            try:
                with blaming(type(run.agent)):
                    report = _report(run, as_json, eval_episodes)
            except RlsuiteError as error:
                raise RlsuiteError(
                    f"{error} (the run is saved in {run.history.run_dir})"
                ) from error
    print(report)


def _go(run: "Run", render: bool, record: Path | None, tensorboard: bool) -> None:
    from rlsuite.runs.tensorboard import TensorBoardLog

    history, config = run.history, run.config
    log.info("Training on the %s.", run.engine_note)
    with progress_bar(config.steps or config.episodes) as update, contextlib.ExitStack() as stack:

        def show_progress(run: "Run") -> None:
            done = history.steps if config.steps else history.episodes
            mean = f", mean return {history.mean_return:.4g}" * bool(history.episodes)
            update(done, f"episode {history.episodes:,}{mean}")

        watchers: list[Watcher] = [show_progress]
        if tensorboard and history.run_dir:
            curves = TensorBoardLog(history.run_dir / "tensorboard", history.episodes)
            watchers.append(stack.enter_context(contextlib.closing(curves)))
        try:
            if render or record:
                from rlsuite.viewer.run import show_training

                title = viewing.title(run.agent, config.env, history.run_dir)
                show_training(run, title, watchers, record, render)
            else:
                run.go(watchers)
        except KeyboardInterrupt:
            log.info("Stopped. Continue with: %s", run.resume_command())
            raise


def _report(run: "Run", as_json: bool, eval_episodes: int) -> str:
    from rlsuite.cli.reports import ScoreReport, played
    from rlsuite.envs.wrapping import freeze_statistics
    from rlsuite.protocols import Predictor, offers
    from rlsuite.runs.measures import TRIAL_SEED

    history, scored = run.history, ScoreReport(run.agent, run.env, run.config.criterion)
    trials = None
    if scored.mdp is None and eval_episodes and offers(run.agent, Predictor):
        # The run is saved by now, so its environment is free to use.
        freeze_statistics(run.env)
        seed = TRIAL_SEED + (run.config.seed or 0)
        trials = played(run.agent, run.env, run.config, seed, eval_episodes)
    if as_json:
        done = {
            "episodes": history.episodes,
            "steps": history.steps,
            "seconds": history.seconds,
            "engine": history.engine,
            "mean_return": history.mean_return,
            "run_dir": history.run_dir,
        }
        tried = {"eval_return": trials.mean_return if trials else math.nan}
        return as_json_text(done | scored.figures | tried)
    text = f"\nThe learned policy, without exploring, over {trials}." if trials else ""
    latest = min(history.episodes, 100)
    mean = f"; mean return of the last {latest}: {history.mean_return:.4g}" * bool(latest)
    return (
        f"\n{scored}{text}\n"
        f"{counted(history.episodes, 'episode')} and {counted(history.steps, 'step')} "
        f"in {history.seconds:.2g} s{mean}.\n"
        f"Saved in {history.run_dir}"
    )


def check(
    agent: Annotated[str, Argument(help=options.AGENT_HELP)],
    env: Annotated[str, Option(help="The environment to try it on.")] = "grid4x3",
    agent_set: options.Set = None,
    as_json: options.Json = False,
) -> None:
    """Test an agent's interface, and check what it learns in two tiny worlds."""
    from rlsuite.runs.contract import check_agent

    with stdout_reserved():
        findings = check_agent(agent, env, options.assignments("--set", agent_set))
    failed = sum(finding.status == "failed" for finding in findings)
    if as_json:
        print(as_json_text({"ok": not failed, "checks": [each._asdict() for each in findings]}))
    else:
        lines = [(f.status, f.name + (f": {f.detail}" if f.detail else "")) for f in findings]
        print(columns(lines, indent=""))
        doubt = ", but does not learn as it should" * any(f.status == "warning" for f in findings)
        verdict = f"fails {failed} of the checks" if failed else f"keeps the contract{doubt}"
        print(f"\n{agent} {verdict}.")
    raise Exit(1 if failed else 0)


def listing(
    name: Annotated[str | None, Argument(help="An agent or a world, to see its settings.")] = None,
    as_json: options.Json = False,
) -> None:
    """List the agents and worlds, or the settings of one."""
    from rlsuite.agents import plugins
    from rlsuite.agents.registry import AGENTS, agent_class
    from rlsuite.envs.registry import WORLDS, world_class

    found = {
        "agents": [_entry(key, agent_class(key)) for key in AGENTS if name in (None, key)],
        "envs": [_entry(key, world_class(key)) for key in WORLDS if name in (None, key)],
    }
    found["agents"] += [
        {"name": key, "summary": f"A plug-in: {point.value}", "help": point.value, "settings": []}
        for key, point in plugins.installed().items()
        if name in (None, key) and key not in AGENTS
    ]
    entries = found["agents"] + found["envs"]
    if not entries:
        raise unknown("agent or world", str(name), [*AGENTS, *WORLDS], "see `rlsuite list`")
    if as_json:
        print(as_json_text(found))
    elif name:
        rows = [(s["name"], _shown(s["default"]), s["help"]) for s in entries[0]["settings"]]
        print(f"{entries[0]['help']}\n\n{columns([('Setting', 'Default', ''), *rows], indent='')}")
    else:
        for title, key in ("Agents (--agent)", "agents"), ("Worlds (--env)", "envs"):
            print(f"{title}\n{columns([(e['name'], e['summary']) for e in found[key]])}\n")
        print("--env also takes any Gymnasium id, such as FrozenLake-v1 or CartPole-v1.")
        print("For the settings of an agent or a world: rlsuite list NAME")


def _entry(name: str, cls: Any) -> dict[str, Any]:
    from rlsuite.agents.variants import variants_of

    text = inspect.getdoc(cls) or ""
    declared = getattr(cls, "Settings", cls)
    for setting, mark in variants_of(declared).items():
        text += f"\n\nWith {setting}:\n{inspect.getdoc(mark.variant())}"
    settings = declared.describe()
    return {"name": name, "summary": text.partition("\n")[0], "help": text, "settings": settings}


def _shown(default: object) -> str:
    return "unset" if default is None else str(default)
