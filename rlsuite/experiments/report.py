"""`report.html`: one page that needs no other file, and runs no script."""

import base64
import inspect
from typing import Any

import jinja2
import tomli_w

from rlsuite import palette
from rlsuite.agents.registry import agent_class
from rlsuite.experiments import tables
from rlsuite.experiments.folder import DESIGN, as_data
from rlsuite.experiments.plan import Plan
from rlsuite.experiments.plots import Plot
from rlsuite.experiments.results import Standings
from rlsuite.experiments.task import Part
from rlsuite.planning.planners import PLANNERS
from rlsuite.terminal import command_line, counted

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("rlsuite", "experiments"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(base64=base64.b64encode, css=palette.css, palette=palette, tables=tables)


def page(
    plan: Plan, standings: list[Standings], plots: list[Plot], failures: list[dict[str, Any]]
) -> str:
    design, worlds = plan.design, ", ".join(env.label for env in plan.envs)
    heat_maps = [plot for plot in plots if plot.name.startswith(("policy-", "progress-"))]
    versions = {line for each in standings for series in each.series for line in series.versions}
    trust = [word for name in plan.code for word in ("--trust", name)]
    return _TEMPLATES.get_template("report.html.jinja").render(
        title=design.title or f"A comparison on {worlds:.120}",
        design=design,
        budget=counted(design.budget, design.unit),
        methods=[["Method", "What it is"], *([a.label, _about(a)] for a in plan.agents)],
        failures=[list(failure.values()) for failure in failures],
        standings=standings,
        curves=[plot for plot in plots if plot not in heat_maps],
        heat_maps=heat_maps,
        policies=[(each.env.label, _policies(each), _unmapped(each)) for each in standings],
        settings=_settings(plan, standings),
        versions=sorted(versions),
        command=command_line("rlsuite", "run", DESIGN, *trust),
        design_file=DESIGN,
        design_text=tomli_w.dumps(as_data(plan)),
    )


def _about(agent: Part) -> str:
    """The first line of its documentation."""
    home = inspect.getmodule(PLANNERS[agent.name]) if agent.is_planner else agent_class(agent.name)
    return (home.__doc__ or "").strip().partition("\n")[0]


def _policies(standings: Standings) -> list[dict[str, Any]]:
    """The optimum, if all the runs had the same world, and each method's from its median run."""
    shown = []
    for series in standings.ranked + standings.planners:
        seed, record = standings.typical_record(series)
        if policy := record.get("policy"):
            note = "" if seed is None else f"seed {seed}"
            shown.append(policy | {"label": series.agent.label, "note": note})
    if shown and not standings.design.fresh_worlds:
        optimal = {"label": "Optimal", "note": "", "learned": shown[0]["optimal"], "worse": []}
        shown.insert(0, shown[0] | optimal)
    return shown


def _unmapped(standings: Standings) -> dict[str, str]:
    records = {each.agent.label: standings.typical_record(each)[1] for each in standings.series}
    return {label: record["no_map"] for label, record in records.items() if "no_map" in record}


def _settings(plan: Plan, standings: list[Standings]) -> list[list[str]]:
    return [
        [each.env.label, agent.label, ", ".join(f"{k}={v!s:.80}" for k, v in settings.items())]
        for each in standings
        for agent, settings in zip(plan.agents, each.preflight.settings, strict=True)
    ]
