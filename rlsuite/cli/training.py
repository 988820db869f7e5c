"""The steps of `rlsuite train`: set a run up from flags and files, watch it, and report it."""

import contextlib
import itertools
import logging
import math
import statistics
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium as gym

from rlsuite.agents.registry import AGENTS, agent_class, make_agent
from rlsuite.cli import agent_report, viewing
from rlsuite.cli.output import as_json_text, progress_bar
from rlsuite.envs.files import is_program, is_world_file
from rlsuite.envs.recipe import Recipe, recipe_of
from rlsuite.envs.registry import make_env, names_code, needs_naming
from rlsuite.envs.statistics import freeze_statistics
from rlsuite.envs.wrapping import Wrapper, vouched, wrapped
from rlsuite.errors import RlsuiteError, blaming, require_extra
from rlsuite.origin import origin_of
from rlsuite.planning.solving import optimum
from rlsuite.protocols import Policy, offers
from rlsuite.runs import folder
from rlsuite.runs.config import RunConfig
from rlsuite.runs.measures import TRIAL_SEED, known_model, trial_returns
from rlsuite.runs.run import Run, Watcher
from rlsuite.runs.tensorboard import TensorBoardLog
from rlsuite.terminal import counted

log = logging.getLogger("rlsuite")

_DEFAULTS = {"agent": "q", "env": "grid4x3", "seed": 0}
_MAY_CHANGE_ON_RESUME = ("episodes", "steps", "engine")


class Outputs(NamedTuple):
    """What to produce besides the run's folder."""

    render: bool
    record: Path | None
    tensorboard: bool

    def check(self) -> None:
        """Refuse what cannot be done, before a folder is made."""
        if self.tensorboard:
            require_extra("tensorboardX", "tensorboard")
        viewing.check(self.render, self.record)


def start(flags: dict[str, Any], file: Path | None, out: Path | None, outputs: Outputs) -> Run:
    folder.check_run_output(out)
    config = _merged(flags, file)
    config.check_recordable()
    if file and not flags["agent"] and config.agent not in AGENTS:
        raise RlsuiteError(
            f"{file}: {config.agent!r} is not a built-in agent, and a file never imports code; "
            "if it is a plug-in that you trust, pass it with --agent"
        )
    name, env_name = str(config.agent), str(config.env)
    cls = agent_class(name)
    if file and not flags["env"]:
        make = partial(Recipe(env_name, config.env_settings).make, file.parent)
    else:
        make = partial(make_env, env_name, **config.env_settings)
    env = _made(lambda **extra: wrapped(make(**extra), config.wrappers), config, outputs)
    if "seed" in config.settings:
        raise RlsuiteError("the seed is not a setting of the agent; use --seed")
    agent = make_agent(cls, env, seed=config.seed, **config.settings)
    # Defaults are recorded too, and a policy by the name it was given.
    settings = origin_of(agent).settings | config.settings
    run = Run(agent, env, config.updated("train", settings=settings))
    if mdp := known_model(agent, env, config.criterion):
        optimum(mdp)  # so that unbounded values are refused before the training, not after
    run.begin(out or folder.fresh(name, env_name), recipe_to_keep(env, config))
    return run


def recipe_to_keep(env: gym.Env, config: RunConfig) -> Recipe | None:
    """None leaves the name and the settings as they were given."""
    if names_code(name := str(config.env)):
        return None
    return recipe_of(env.unwrapped if is_world_file(name) else env)


def _merged(flags: dict[str, Any], file: Path | None) -> RunConfig:
    given = RunConfig.read(file, flags["agent"] or "q") if file else RunConfig()
    is_of_a_run = file and file.name == folder.CONFIG and "format" in given.model_fields_set
    if is_of_a_run and not (given.env or flags["env"]):
        raise RlsuiteError(
            f"{file} records no environment, as when its run was fitted to a log; name one with "
            "--env, or give the fit command again"
        )
    config = given.updated("train", **{k: v for k, v in _DEFAULTS.items() if not getattr(given, k)})
    tables = {key: getattr(config, key) | flags[key] for key in ("settings", "env_settings")}
    wrappers = vouched(file, config.wrappers, flags["wrappers"])
    return config.updated("train", **flags | tables | {"wrappers": wrappers})


def _made(make: Callable[..., gym.Env], config: RunConfig, outputs: Outputs) -> gym.Env:
    if config.max_episode_steps:
        make = partial(make, max_episode_steps=config.max_episode_steps)
    return viewing.drawing(make) if outputs.render or outputs.record else make()


def carry_on(path: Path, flags: dict[str, Any], outputs: Outputs) -> Run:
    saved = folder.SavedRun(path)
    recorded = dict(saved.config) | {"criterion": saved.config.criterion or "discounted"}
    for key, value in flags.items():
        if value in (None, {}) or key in _MAY_CHANGE_ON_RESUME:
            continue
        # Naming the run's own agent, environment or wrapper is how a user vouches for its code.
        if key not in ("agent", "env", "wrappers") and not _agrees(value, recorded.get(key)):
            raise RlsuiteError(
                f"--resume continues a run as it was set up, so its {key.replace('_', ' ')} cannot "
                "change; give only a new --episodes or --steps, or start a new run"
            )
    config = saved.config.updated("train", **{key: flags[key] for key in _MAY_CHANGE_ON_RESUME})
    env = _made(partial(saved_env, saved, flags["env"], flags["wrappers"]), config, outputs)
    run = Run(saved.agent(flags["agent"]), env, config)
    run.continue_from(saved, vouched_for=flags["env"] is not None)
    if run.remaining().stop:
        log.info("This run has used its budget; give a larger --episodes or --steps to go on.")
    return run


def _agrees(given: Any, recorded: Any) -> bool:
    return recorded | given == recorded if isinstance(given, dict) else given == recorded


def saved_env(
    saved: folder.SavedRun, name: str | None, wrappers: list[Wrapper] | None, **extra: Any
) -> gym.Env:
    """The run's environment. What the user names must be what it was trained on."""
    return saved.wrap(before_wrapping(saved, name, **extra), wrappers)


def before_wrapping(saved: folder.SavedRun, name: str | None, **extra: Any) -> gym.Env:
    recorded = saved.config.env
    if name is None or (name == recorded and not needs_naming(name)):
        return saved.env(**extra)
    is_moved = is_program(recorded) and Path(str(recorded)).name == Path(name).name
    if recorded not in (None, name) and not is_moved:
        raise RlsuiteError(f"{saved.path} was trained on {recorded}, not {name}; drop --env")
    limit = {"max_episode_steps": saved.config.max_episode_steps}
    return make_env(name, **saved.config.env_settings | limit | extra)


def watch(run: Run, outputs: Outputs) -> None:
    history, config = run.history, run.config
    log.info("Training on the %s.", run.engine_note)
    with contextlib.ExitStack() as stack:
        update = stack.enter_context(progress_bar(config.steps or config.episodes))

        def show_progress(run: Run) -> None:
            done = history.steps if config.steps else history.episodes
            mean = f", mean return {history.mean_return:.4g}" * bool(history.episodes)
            update(done, f"episode {history.episodes:,}{mean}")

        watchers: list[Watcher] = [show_progress]
        if outputs.tensorboard and history.run_dir:
            curves = TensorBoardLog(history.run_dir / "tensorboard", history.episodes)
            watchers.append(stack.enter_context(contextlib.closing(curves)))
        title = viewing.title(run.agent, config.env, history.run_dir)
        if outputs.record:
            from rlsuite.viewer.observer import Observer
            from rlsuite.viewer.run import TrainingRecorder

            recorder = TrainingRecorder(run, Observer(run, title), outputs.record)
            watchers.append(stack.enter_context(contextlib.closing(recorder)))
        try:
            if outputs.render:
                from rlsuite.viewer.run import show_run

                show_run(run, title, watchers)
            else:
                run.go(watchers)
        except KeyboardInterrupt:
            log.info("Stopped. Continue with: %s", run.resume_command())
            raise


def report(run: Run, as_json: bool, eval_episodes: int) -> str:
    try:
        with blaming(type(run.agent)):
            return _report(run, as_json, eval_episodes)
    except RlsuiteError as error:
        raise RlsuiteError(f"{error} (the run is saved in {run.history.run_dir})") from error


def _tried_out(run: Run, episodes: int) -> list[float]:
    """The learned policy's returns. The run is saved by now, so its environment is free to use."""
    if not offers(run.agent, Policy):
        return []
    freeze_statistics(run.env)
    seed, returns = TRIAL_SEED + (run.config.seed or 0), list[float]()
    trials = trial_returns(run.agent, run.env, seed, run.engine.cap, run.engine.masks)
    with progress_bar(episodes) as update:
        for each in itertools.islice(trials, episodes):
            returns.append(each)
            update(len(returns), "trying the policy")
    return returns


def _report(run: Run, as_json: bool, eval_episodes: int) -> str:
    history = run.history
    mdp = known_model(run.agent, run.env, run.config.criterion)
    found = agent_report.figures(run.agent, mdp)
    returns = _tried_out(run, eval_episodes) if mdp is None and eval_episodes else []
    found["eval_return"] = statistics.fmean(returns) if returns else math.nan
    if as_json:
        keys = ("episodes", "steps", "seconds", "engine", "mean_return", "run_dir")
        return as_json_text({key: getattr(history, key) for key in keys} | found)
    text = agent_report.text(run.agent, run.env, mdp, found)
    if returns:
        text += (
            f"\nThe learned policy, without exploring, over {counted(len(returns), 'episode')}: "
            f"mean return {found['eval_return']:.4g}, deviation {statistics.pstdev(returns):.4g}."
        )
    latest = min(history.episodes, 100)
    mean = f"; mean return of the last {latest}: {history.mean_return:.4g}" * bool(latest)
    return (
        f"\n{text}\n"
        f"{counted(history.episodes, 'episode')} and {counted(history.steps, 'step')} "
        f"in {history.seconds:.2g} s{mean}.\n"
        f"Saved in {history.run_dir}"
    )
