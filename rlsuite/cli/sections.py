"""What follows from a policy: its metrics, its risk, a rule for it, and other settings.

Each is one `Section`, from which the text, the JSON and the page of a report all come.
"""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from rlsuite.errors import RlsuiteError
from rlsuite.evaluation.scoring import Score
from rlsuite.experiments.output import Table, number, page, write_files
from rlsuite.experiments.what_if import Case
from rlsuite.models.mdp import MDP
from rlsuite.planning.solution import Solution
from rlsuite.policies.trees.tree import Tree
from rlsuite.terminal import columns, counted

if TYPE_CHECKING:
    from rlsuite.plotting.style import Figure

_LEVELS = (0.01, 0.05, 0.25, 0.5, 0.75, 0.95)
_QUICK_OUTCOMES, _QUICK_HORIZON = 5_000_000, 1000  # the former over all the steps


class Section(NamedTuple):
    """The page shows its parts in this order. The terminal leaves out the title and the figure."""

    name: str  # its key in the JSON, and its picture's file
    title: str
    lines: Sequence[str] = ()
    table: Table | None = None
    figure: "Callable[[], Figure] | None" = None
    listing: str = ""
    notes: Sequence[str] = ()
    data: object = None

    def __str__(self) -> str:
        table = columns(self.table) if self.table else ""
        return "\n".join(filter(None, [*self.lines, table, self.listing, *self.notes]))


def write_report(folder: Path, title: str, sections: Sequence[Section]) -> None:
    """A page that needs no other file, and each of its pictures again, to paste elsewhere."""
    figures = {each.name: each.figure() for each in sections if each.figure}
    pictures = {name: figure.as_bytes("svg") for name, figure in figures.items()}
    files = {f"{name}.png": figure.as_bytes("png") for name, figure in figures.items()}
    files["report.html"] = page("solution", title=title, sections=sections, pictures=pictures)
    write_files(folder, files)


def draw(sections: Sequence[Section], path: Path | None) -> None:
    """The first that has a figure."""
    figures = [each.figure for each in sections if each.figure]
    if path and not figures:
        raise RlsuiteError("--plot has nothing to draw; drop --plot")
    if path:
        figures[0]().write(path)


def units_of(mdp: MDP) -> str:
    if mdp.criterion == "average":
        return "per step, in the long run"
    span = "an episode" if mdp.horizon is None else counted(mdp.horizon, "step")
    return f"in total over {span}" + f", discounted by {mdp.gamma:g} a step" * (mdp.gamma < 1)


def of_metrics(metrics: Mapping[str, float], mdp: MDP, solution: Solution | None = None) -> Section:
    """With a solution's limits, if it has any."""
    table = [["Metric", "Expected"], *([name, number(x, 6)] for name, x in metrics.items())]
    notes = []
    if solution and solution.limits:
        table[0] += "Limit", "Price"
        for row in table[1:]:
            own = [
                str(x).removeprefix(f"{x.metric} ") for x in solution.limits if x.metric == row[0]
            ]
            row += (
                [", ".join(own), number(solution.prices.get(row[0], math.nan), 6)]
                if own
                else ["", ""]
            )
        worth = "gain" if mdp.criterion == "average" else "value"
        notes = [f"A price is the {worth} that each unit of slack would add, for a small change."]
    lines = [f"The policy's metrics, {units_of(mdp)}:"]
    return Section("metrics", "Metrics", lines, table, notes=notes, data=metrics)


def is_risk_quick(mdp: MDP) -> bool:
    """Whether to work it out unasked."""
    is_short = 0 < (horizon := mdp.horizon or 0) <= _QUICK_HORIZON
    return is_short and horizon * len(mdp.reward) <= _QUICK_OUTCOMES


def of_risk(found: Score, mdp: MDP) -> list[Section]:
    """None, with a note, where there is no distribution to be had."""
    try:
        error = found.returns.error_bound
    except RlsuiteError as cause:
        logging.getLogger("rlsuite").info("No quantiles: %s.", cause)
        return []
    quantiles, cvars = ({str(p): ask(p) for p in _LEVELS} for ask in (found.quantile, found.cvar))
    table = [
        ["Worst share of episodes", *(f"{level:.0%}" for level in _LEVELS)],
        ["Their best return (quantile)", *(number(x, 6) for x in quantiles.values())],
        ["Their mean return (CVaR)", *(number(x, 6) for x in cvars.values())],
    ]
    within = f"each figure is within {1.05 * error:.2g}" if error else "the figures are exact"
    lines = [f"The spread of the return, {units_of(mdp)}; {within}:"]
    data = {"quantiles": quantiles, "cvar": cvars, "error_bound": error}
    return [Section("risk", "Risk", lines, table, found.plot, data=data)]


def of_tree(tree: Tree) -> Section:
    shown = "rules", "depth", "policy_value", "optimal_value", "policy_loss", "metrics"
    data = {key: getattr(tree, key) for key in shown} | {"broken": [*map(str, tree.broken)]}
    metrics = ", ".join(f"{name} {number(x, 6)}" for name, x in tree.metrics.items())
    notes = [tree.verdict, *[f"Its metrics: {metrics}."] * bool(metrics)]
    asks = f"at most {counted(tree.depth, 'question')}" if tree.depth else "no question"
    lines = [f"The best rule that was found asks {asks}:"]
    return Section("tree", "A simple rule", lines, None, tree.plot, tree.rules, notes, data)


def of_cases(cases: Sequence[Case], mdp: MDP) -> Section:
    worth = "gain" if mdp.criterion == "average" else "value"
    metrics = [*dict.fromkeys(name for case in cases for name in case.metrics)]
    priced = [*dict.fromkeys(name for case in cases for name in case.prices)]
    header = [*cases[0].settings, f"Optimal {worth}", *metrics, *(f"Price of {x}" for x in priced)]
    table, notes = [[*header, f"Default's {worth}", "Cost of keeping it"]], []
    for case in cases:
        figures = [
            case.optimal_value,
            *(case.metrics.get(name, math.nan) for name in metrics),
            *(case.prices.get(name, math.nan) for name in priced),
            *(case.default_policy_value, case.default_policy_loss),
        ]
        table.append([*map(str, case.settings.values()), *(number(x, 6) for x in figures)])
        where = ", ".join(f"{key} = {value}" for key, value in case.settings.items())
        notes += [f"With {where}, {case.note}."] * bool(case.note)

    def figure() -> Any:
        from rlsuite.plotting.what_if import figure_of

        return figure_of(cases, worth)

    lines = ["The optimum in each case, against keeping the policy for the default settings:"]
    data = [case._asdict() for case in cases]
    return Section("vary", "What if", lines, table, figure, notes=notes, data=data)
