"""What `solve` works out from a solution, and writes beside its run."""

import copy
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from rlsuite.cli import sections
from rlsuite.cli.flags import SolveFlags
from rlsuite.cli.output import as_json_text, progress_bar
from rlsuite.cli.sections import Section
from rlsuite.cli.solution_report import SolutionReport
from rlsuite.envs.description import WorldDescription, describe
from rlsuite.envs.registry import settings_of
from rlsuite.errors import RlsuiteError
from rlsuite.evaluation.scoring import score
from rlsuite.evaluation.trees import simplify
from rlsuite.experiments.output import write_files, write_records
from rlsuite.experiments.what_if import Case, case_of, combinations
from rlsuite.models.mdp import MDP
from rlsuite.models.pomdp import POMDP, pomdp_of, underlying
from rlsuite.planning import solving
from rlsuite.planning.solution import Solution
from rlsuite.policies.export import export
from rlsuite.policies.trees.tree import Tree
from rlsuite.terminal import command_line


class Decision(NamedTuple):
    tree: Tree | None
    cases: list[Case]
    sections: list[Section]

    def write(self, folder: Path, report: SolutionReport) -> None:
        if self.tree:
            export(self.tree, folder / "rule.py")
        if self.cases:
            write_records(folder / "vary.csv", [case.flat() for case in self.cases])
            listed = as_json_text({"vary": [case._asdict() for case in self.cases]})
            write_files(folder, {"vary.json": listed.encode()})
        title = f"The best policy for {Path(report.flags.env).name}"
        sections.write_report(folder, title, report.page())


def decide(flags: SolveFlags, world: WorldDescription, solution: Solution) -> Decision:
    found, mdp, tree = [], underlying(solution.model), None
    cases = _cases(flags, world, solution)  # first, since a setting may be mistyped
    if mdp.metrics and mdp is solution.model:
        found.append(sections.of_metrics(solution.metrics, mdp, solution))
    is_drawn = mdp.horizon and flags.plot and not flags.vary and flags.tree is None
    is_quick = sections.is_risk_quick(mdp) and mdp.reward_std is None
    if (is_drawn or is_quick) and not pomdp_of(mdp):
        found += sections.of_risk(score(solution, mdp), mdp)
    if flags.tree is not None:
        found.append(sections.of_tree(tree := simplify(solution, mdp, flags.tree)))
    if cases:
        found.append(sections.of_cases(cases, mdp))
    return Decision(tree, cases, found)


def _cases(flags: SolveFlags, world: WorldDescription, default: Solution) -> list[Case]:
    """A key of --vary is the discount, a metric that has a limit, or else a world's setting."""

    def solver(settings: dict[str, Any]) -> Callable[[], Solution]:
        case, settings = copy.copy(flags), dict(settings)
        case.gamma = settings.pop("gamma", flags.gamma)
        case.at_most, case.at_least = (
            {name: settings.pop(name, bound) for name, bound in limits.items()}
            for limits in (flags.at_most, flags.at_least)
        )
        case.env_set, model = flags.env_set | settings, default.model
        if settings or case.gamma != flags.gamma:
            mdp = (describe(case.environment()) if settings else world).require_model(case.gamma)
            model = POMDP(mdp) if isinstance(model, POMDP) else mdp
        return partial(planner(case, underlying(model)), model, flags.method)

    limited = flags.at_most | flags.at_least
    _refuse_metrics(flags, underlying(default.model))
    every, found = combinations(flags.vary) if flags.vary else [], []
    with progress_bar(len(every)) as update:
        for settings in every:
            named = {f"{key}_limit" if key in limited else key: x for key, x in settings.items()}
            found.append(case_of(named, solver(settings), default))
            update(len(found), "solving each case")
    return found


def _refuse_metrics(flags: SolveFlags, mdp: MDP) -> None:
    """With no limit on a metric, its values do not say which side of them is allowed."""
    unlimited = {name.replace("-", "_") for name in mdp.metrics} - {*flags.at_most, *flags.at_least}
    for key, values in flags.vary.items():
        if key in unlimited and all(key != each["name"] for each in settings_of(flags.env)):
            limit = command_line(f"{key}={values[0]}")
            cure = f"add --at-most {limit} or --at-least {limit}"
            raise RlsuiteError(f"the metric {key} has no limit to vary; {cure}")


def planner(flags: SolveFlags, limited: MDP | None = None) -> "partial[Solution]":
    """With the limits, for a model that has their metrics. A flag's key has _ for any -."""
    how = {key: vars(flags)[key] for key in ("criterion", "tol", "horizon", "seconds")}
    name_of = {name.replace("-", "_"): name for name in (limited.metrics if limited else ())}
    for side in ("at_most", "at_least") if limited else ():
        how[side] = {name_of.get(key, key): bound for key, bound in vars(flags)[side].items()}
    return partial(solving.solve, **how)
