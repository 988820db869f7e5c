"""The commands that use a saved policy: `eval`, `export` and `distill`."""

import dataclasses
import sys

import gymnasium as gym

import rlsuite
from rlsuite.agents.tabular.solved import SolvedAgent
from rlsuite.cli.flags import DistillFlags, EvalFlags, ExportFlags
from rlsuite.cli.logs import estimate_text
from rlsuite.cli.reports import ScoreReport, played
from rlsuite.cli.sections import draw, of_tree
from rlsuite.envs.description import describe, wrappers_of
from rlsuite.envs.files.export import file_of
from rlsuite.envs.wrapping import statistics_of
from rlsuite.errors import blaming
from rlsuite.io.files import check_output, replacing
from rlsuite.models.pomdp import POMDP
from rlsuite.offline import distilling
from rlsuite.policies.export import FORMATS
from rlsuite.policies.export.exportable import Exportable
from rlsuite.policies.forms import World, model_of
from rlsuite.protocols import own_gamma, own_horizon
from rlsuite.runs.folder import check_run_output, save_as_run
from rlsuite.runs.model_file import MODEL
from rlsuite.terminal import counted


def evaluate(flags: EvalFlags) -> None:
    if flags.data:
        flags.refuse("horizon", "tree", "plot", because="needs a model, and not a log")
        policy, world, _ = flags.saved_run(flags.run).policy()
        log, method = flags.read_log(flags.data), flags.method or "auto"
        estimate = rlsuite.estimate_value(
            policy, log, env=world, gamma=flags.gamma, method=method, seed=flags.seed
        )
        data = dataclasses.asdict(estimate) | {"assumptions": log.assumptions}
        return flags.report(data, *log.assumptions, estimate_text(estimate))
    for_logs = "method", "column", "dates", "ends", "autoreset"
    flags.refuse(*for_logs, because="is for an estimate from a log", otherwise="add --data LOG")
    if not flags.horizon:
        cure = "add --data LOG or --horizon N"
        flags.refuse("gamma", because="is for an estimate from a log, or a horizon", otherwise=cure)
    check_output(flags.plot, [".png", ".svg"], flag="--plot")
    run = flags.saved_run(flags.run)
    run.config = run.config.updated("eval", max_episode_steps=flags.horizon)
    agent, env, config, _ = run.player()
    if flags.tree is None and not (flags.horizon or own_horizon(agent)):
        flags.refuse("plot", because="draws a --tree or the returns", otherwise="add --horizon N")
    with blaming(type(agent)):
        known = describe(env)
        if flags.tree is not None or flags.plot:
            known.require_model()
        scored = ScoreReport(agent, known, config.criterion, flags.horizon, flags.gamma)
        more, last = [], flags.horizon or 0
        if flags.tree is not None:
            mdp = scored.mdp or known.require_model()
            more.append(of_tree(rlsuite.simplify(agent, mdp, flags.tree)))
        draw([*more, *scored.sections], flags.plot)
        trials = played(agent, env, config, flags.seed, flags.episodes)
        data = trials._asdict() | scored.figures | {each.name: each.data for each in more}
        limit = (last and known.episode_limit) or last
        cut = f" Its time limit cut them at {counted(limit, 'step')}." * (limit < last)
        flags.report(data, scored, *more, f"Over {trials}.{cut}")


def export(flags: ExportFlags) -> None:
    out, suffix = flags.out, flags.out.suffix.lower() if flags.out else None
    flags.check_source()
    check_output(out, FORMATS if flags.run else [".csv", ".tsv", ".pomdp"], force=flags.force)
    if flags.run:
        policy, env, bare = (run := flags.saved_run(flags.run)).policy()
        # The wrappers that come with the environment are there for the file's user too.
        own = len([*wrappers_of(bare)])
        # A run that derived no model keeps the file that it always had.
        exportable = Exportable(policy, _own_terms(policy, env), own, (run.path / MODEL).exists())
        content = FORMATS[suffix or ".csv"](exportable)
    else:
        content = file_of(flags.environment(), flags.gamma, suffix)
    if out is None:
        flags.stdout.buffer.write(content)  # as bytes, for a console that is not UTF-8
        return
    with replacing(out) as file:
        file.write(content)
    print(f"Wrote {out}", file=sys.stderr)


def _own_terms(policy: object, env: gym.Env | None) -> World:
    """A solution's file takes the user's own states and names, as it does from Python."""
    model = model_of(env) if isinstance(policy, SolvedAgent) else None
    if isinstance(model, POMDP):
        return model if model.observation_names else env
    is_own = model and model.own_values and not (model.observation or model.is_observed)
    return model if is_own else env


def distill(flags: DistillFlags) -> None:
    check_run_output(flags.out)
    teacher, env, config, _ = flags.saved_run(flags.run).player()
    config = config.updated("distill", agent="reflex", seed=flags.seed, settings=flags.set)
    settings = {"gamma": own_gamma(teacher)} | flags.set
    student = rlsuite.make_agent("reflex", env, seed=flags.seed, **settings)
    distilling.distill(teacher, student, env, flags.samples, config)
    means = statistics_of(env)
    path = save_as_run(student, env, config, flags.out, flags.run.name, statistics=means)
    before, after = (
        played(each, env, config, flags.seed, flags.episodes).mean_return
        for each in (teacher, student)
    )
    vectors, gap = len(student.support), student.duality_gap
    over = counted(flags.episodes, "episode")
    data = {"mean_return": after, "teacher_mean_return": before, "support_vectors": vectors}
    more = {"duality_gap": gap, "run_dir": path}
    flags.report(
        data | more | ScoreReport(student, describe(env), config.criterion).figures,
        f"{counted(vectors, 'support vector')} from {counted(flags.samples, 'sample')}; "
        f"duality gap {gap:.1e}.",
        f"Over {over}: mean return {after:.4g}, the teacher's {before:.4g}.",
        f"Saved in {path}",
    )
