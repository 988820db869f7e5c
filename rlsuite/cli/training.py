"""The commands `train` and `check`."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path

from typer import Exit

from rlsuite.agents.auto import choose
from rlsuite.agents.registry import AGENTS, AUTO, agent_class, make_agent
from rlsuite.cli import viewing
from rlsuite.cli.diagnosis import command_for, reported
from rlsuite.cli.flags import CheckFlags, TrainFlags
from rlsuite.cli.output import progress_bar
from rlsuite.cli.reports import ScoreReport, played
from rlsuite.envs.description import describe
from rlsuite.envs.files import is_world_file
from rlsuite.envs.wrapping import freeze_statistics, vouched
from rlsuite.errors import Diverged, RlsuiteError, blaming, require_extra
from rlsuite.evaluation.measures import known_model
from rlsuite.planning.solving import optimum
from rlsuite.protocols import Predictor, offers
from rlsuite.runs.config import BUDGETS, RunConfig
from rlsuite.runs.contract import check_agent
from rlsuite.runs.diagnosis import DIVERGED, Diagnosis
from rlsuite.runs.env_check import check_env
from rlsuite.runs.folder import CONFIG, check_run_output, new_folder
from rlsuite.runs.measures import TRIAL_SEED
from rlsuite.runs.remedy import remedy
from rlsuite.runs.run import Run, Watcher
from rlsuite.runs.tensorboard import live_curves
from rlsuite.terminal import columns, command_line, counted

log = logging.getLogger("rlsuite")
_DRAWN = "only the environment itself can draw its steps"


def train(flags: TrainFlags) -> None:
    if flags.tensorboard:
        require_extra("tensorboardX", "tensorboard")
    viewing.check(flags.render, flags.record)
    draws = flags.render or bool(flags.record)
    run, asked = _resumed(flags, flags.resume, draws) if flags.resume else _begun(flags, draws)
    with contextlib.closing(run.env), _diagnosing_divergence(flags, run, asked):
        _go(flags, run)
        try:
            with blaming(type(run.agent)):
                _report(flags, run, asked)
        except RlsuiteError as error:
            saved = f"the run is saved in {run.history.run_dir}"
            raise RlsuiteError(f"{error} ({saved})") from error


@contextlib.contextmanager
def _diagnosing_divergence(flags: TrainFlags, run: Run, asked: RunConfig) -> Iterator[None]:
    """A built-in agent stops when it diverges, and a plug-in may fail on its own NaN."""
    try:
        yield
    except RlsuiteError as error:
        found, message = Diagnosis(run, asked), str(error)
        if not isinstance(error, Diverged):
            if not found.diverged_to():
                raise
            message += ". Its values had diverged; lower its step size"
        command = command_for(remedy(found))
        if flags.json:
            finding = {"kind": DIVERGED, "message": message, "command": command}
            flags.report({"run_dir": run.history.run_dir, "diagnosis": [finding]})
        raise RlsuiteError(f"{message}. Or try: {command}") from error


def _overridden(config: RunConfig, flags: TrainFlags, source: Path | None) -> RunConfig:
    keys = flags.config_keys(RunConfig.model_fields, "gamma", "policy", "discretize", "memory")
    keys["settings"] = config.settings | keys["settings"]
    keys["env_settings"] = config.env_settings | flags.env_set
    keys["wrappers"] = vouched(source, config.wrappers, flags.wrapper)
    return config.updated("train", **keys)


def _as_typed(config: RunConfig, folder: Path | None) -> RunConfig:
    """A file in `folder` names a world's file from there, and a command from where it is run."""
    if folder and is_world_file(str(config.env)):
        return config.updated("train", env=str(folder / str(config.env)))
    return config


def _begun(flags: TrainFlags, draws: bool) -> tuple[Run, RunConfig]:
    """The run, and what was asked of it, without the defaults that it records."""
    check_run_output(flags.out)
    file = flags.config
    stored = RunConfig.read(file, flags.agent or "q") if file else RunConfig()
    config = _overridden(stored, flags, file)
    if not config.env and file and file.name == CONFIG and "format" in stored.model_fields_set:
        raise RlsuiteError(
            f"{file} records no environment, as when its run was fitted to a log; name one with "
            "--env, or give the fit command again"
        )
    agent, name, seed = config.agent or "q", config.env or "grid4x3", config.seed or 0
    config = config.updated("train", agent=agent, env=name, seed=seed)
    config.check_recordable()
    if not flags.agent and agent not in (*AGENTS, AUTO):
        raise RlsuiteError(
            f"{file}: {agent!r} is not a built-in agent, and a file never imports code; "
            "if it is a plug-in that you trust, pass it with --agent"
        )
    cls, folder = agent_class(agent), file.parent if file and not flags.env else None
    env = config.environment(folder, draws)
    if agent == AUTO:
        choice = choose(describe(env), config.settings, config.criterion)
        cls, settings = agent_class(choice.agent), choice.settings | config.settings
        config = config.updated("train", agent=choice.agent, settings=settings)
        config = config.with_defaults(choice.steps, choice.masks)
        log.info("Chose %s, since %s. The same run is:", choice.agent, choice.reason)
        log.info("%s", command_for(_as_typed(config, folder)))
    why_real = _DRAWN if draws else None
    run = Run(make_agent(cls, env, seed=seed, **config.settings), env, config, why_real)
    if mdp := known_model(run.agent, run.world, config.criterion):
        optimum(mdp)  # so that unbounded values are refused before the training, not after
        run.count_visits(mdp)
    run.begin(flags.out or new_folder(str(config.agent), name))
    return run, _as_typed(config, folder)


def _resumed(flags: TrainFlags, path: Path, draws: bool) -> tuple[Run, RunConfig]:
    """Flags may repeat what the run was set up with, which is how a user vouches for its code."""
    flags.refuse("config", "out", because="cannot change with --resume")
    saved = flags.saved_run(path)
    was = saved.config.updated("train", criterion=saved.config.criterion or "discounted")
    for key, value in _overridden(was, flags, saved.path):
        if value != dict(was)[key] and key not in (*BUDGETS, "engine", "agent", "env", "wrappers"):
            raise RlsuiteError(
                f"--resume continues a run as it was set up, so its {key.replace('_', ' ')} cannot "
                "change; give only a new --episodes or --steps, or start a new run"
            )
    changes = {"episodes": flags.episodes, "steps": flags.steps, "engine": flags.engine}
    env, why_real = saved.env(draws), _DRAWN if draws else saved.why_real
    run = Run(saved.agent(), env, saved.config.updated("train", **changes), why_real)
    run.continue_from(saved, vouched_for=flags.env is not None)
    if run.is_finished:
        log.info("This run has used its budget; give a larger --episodes or --steps to go on.")
    named = saved.config.updated("train", env=flags.env)
    return run, _as_typed(named, None if flags.env else saved.path)


def _go(flags: TrainFlags, run: Run) -> None:
    history, config, folder = run.history, run.config, run.history.run_dir
    log.info("Training on the %s.", run.engine_note)
    with progress_bar(config.budget) as update, contextlib.ExitStack() as stack:

        def show_progress(run: Run) -> None:
            mean = f", mean return {history.mean_return:.4g}" * bool(history.episodes)
            update(run.done, f"episode {history.episodes:,}{mean}", run.config.budget)

        watchers: list[Watcher] = [show_progress]
        if flags.tensorboard and folder:
            watchers.append(stack.enter_context(live_curves(folder / "tensorboard", history)))
        try:
            if flags.render or flags.record:
                from rlsuite.viewer.run import show_run

                title = viewing.title(run.agent, config.env, folder)
                show_run(run, title, watchers, flags.record, flags.render)
            else:
                run.go(watchers)
        except KeyboardInterrupt:
            named = config.trusting_flags(str(config.agent), str(config.env))
            again = command_line("rlsuite", "train", "--resume", folder, *named)
            log.info("Stopped. Continue with: %s", again)
            raise


def _report(flags: TrainFlags, run: Run, asked: RunConfig) -> None:
    history, scored = run.history, ScoreReport(run.agent, run.world, run.config.criterion)
    shown = "episodes", "steps", "seconds", "engine", "mean_return", "run_dir"
    data = {key: getattr(history, key) for key in shown} | {"eval_return": None} | scored.figures
    lines = ["", scored]
    if scored.mdp is None and flags.eval_episodes and offers(run.agent, Predictor):
        freeze_statistics(run.env)  # the run is saved by now, so its environment is free to use
        seed = TRIAL_SEED + (run.config.seed or 0)
        trials = played(run.agent, run.env, run.config, seed, flags.eval_episodes)
        data["eval_return"] = trials.mean_return
        lines.append(f"The learned policy, without exploring, over {trials}.")
    done = f"{counted(history.episodes, 'episode')} and {counted(history.steps, 'step')}"
    latest = min(history.episodes, 100)
    mean = f"; mean return of the last {latest}: {history.mean_return:.4g}" * bool(latest)
    lines += [f"{done} in {history.seconds:.2g} s{mean}.", f"Saved in {history.run_dir}"]
    found = Diagnosis(run, asked, scored.score, data["eval_return"])
    figures, verdict = reported(found)
    flags.report(data | figures, *lines, *verdict)
    if any(each.kind == DIVERGED for each in found.findings):
        raise Exit(1)


def check(flags: CheckFlags) -> None:
    if not (flags.agent or flags.env):
        raise RlsuiteError("name an agent to check, or give only --env to check an environment")
    config = flags.run_config("discretize").updated("check", env=flags.env or "grid4x3")
    if flags.agent:
        findings = check_agent(flags.agent, config.environment, config.settings)
        passes, doubt = "keeps the contract", ", but does not learn as it should"
    else:
        flags.refuse("set", because="is for an agent", otherwise="use --env-set")
        flags.refuse("discretize", because="is for an agent")
        findings = check_env(config.environment())
        passes, doubt = "fails no check", ", but see the warnings"
    failed = sum(finding.status == "failed" for finding in findings)
    doubt *= any(finding.status == "warning" for finding in findings)
    verdict = f"fails {failed} of the checks" if failed else passes + doubt
    rows = [(f.status, f.name + (f": {f.detail}" if f.detail else "")) for f in findings]
    data = {"ok": not failed, "checks": [each._asdict() for each in findings]}
    flags.report(data, columns(rows, indent=""), f"\n{flags.agent or flags.env} {verdict}.")
    raise Exit(1 if failed else 0)
