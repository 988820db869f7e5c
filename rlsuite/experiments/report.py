"""`report.html`: one page that needs no other file, and runs no script."""

import base64
import inspect
from collections.abc import Iterable, Iterator
from html import escape
from typing import Any

import tomli_w

from rlsuite.agents.registry import agent_class
from rlsuite.experiments import tables
from rlsuite.experiments.folder import DESIGN, as_data
from rlsuite.experiments.plan import Plan
from rlsuite.experiments.plots import Plot
from rlsuite.experiments.results import Standings
from rlsuite.experiments.task import Part
from rlsuite.mdp.planners import PLANNERS
from rlsuite.palette import BACKGROUND, BAD, FAINT, FONT, RULE, TEXT, UNKNOWN, WALL, WHITE, css
from rlsuite.terminal import command_line, counted

_STYLE = f"""
:root {{ --font: "{FONT}"; --text: {css(TEXT)}; --faint: {css(FAINT)}; --page: {css(WHITE)};
        --rule: {css(RULE)}; --light-rule: {css(UNKNOWN)}; --panel: {css(BACKGROUND)};
        --wall: {css(WALL)}; --worse: {css(BAD)}80 }}"""
_STYLE += """
body { font: 15px/1.55 var(--font), system-ui, sans-serif; color: var(--text);
       background: var(--page);
       max-width: 68rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin-top: 2.2rem; border-bottom: 1px solid var(--rule) }
table { border-collapse: collapse; margin: .8rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .7rem; text-align: left; border-bottom: 1px solid var(--light-rule) }
.wide, pre { overflow-x: auto; max-width: 100% }
pre { background: var(--panel); padding: .8rem }
.row { display: flex; flex-wrap: wrap; gap: 1rem 2rem; align-items: flex-end }
figure { margin: 0; max-width: 100% }
figcaption { font-weight: 600 }
figcaption small { display: block; font-weight: 400; color: var(--faint); min-height: 1.5em }
img { max-width: 100% }
h2, h3, h3 + p { break-after: avoid }
tr, figure { break-inside: avoid }
.map td { min-width: 1.7em; height: 1.7em; padding: 0; text-align: center;
          border: 1px solid var(--rule) }
.large { font-size: 9px }
.wall { background: var(--wall) }
.wall, .worse { print-color-adjust: exact }
.worse { background: var(--worse); font-weight: 700 }
"""
_MOST_FAILURES, _LONG = 20, 30
_AVERAGE_REWARD = (
    "The criterion is the average reward. So a start value is a gain, the reward per step, and a "
    "state's value is its bias, whose error leaves out any constant. Value iteration is relative "
    "value iteration, which sweeps all states at once."
)
_METHOD = (
    "An interval is a 95% bootstrap interval over seeds. One agent beats another when the "
    "Mann–Whitney test gives p < 0.05, after Holm's correction for all the pairs of agents."
)


def page(
    plan: Plan, standings: list[Standings], plots: list[Plot], failures: list[dict[str, Any]]
) -> str:
    design = plan.design
    title = design.title or f"A comparison on {', '.join(env.label for env in plan.envs):.120}"
    last = design.seed + design.seeds - 1
    body = [_tag("h1", title)]
    if any(each.learners for each in standings):
        runs = f"{counted(design.budget, design.unit)} with each seed from {design.seed} to {last}"
        body.append(_tag("p", f"Every agent trained for {runs}."))
    body.append(_table([["Method", "What it is"], *([a.label, _about(a)] for a in plan.agents)]))
    body += _failures(failures)
    for each in standings:
        body += _standings(each)
    maps = [plot for plot in plots if plot.name.startswith(("policy-", "progress-"))]
    if plots := [plot for plot in plots if plot not in maps]:
        body += _curves(plots, design.average, design.criterion)
    body += _policies(standings, maps)
    body += _provenance(plan, standings)
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
    )
    return "\n".join([head, _tag("title", title), f"<style>{_STYLE}</style>", *body, "</html>\n"])


def _tag(name: str, text: str, kind: str = "") -> str:
    """The only way that text reaches the page."""
    opening = f'{name} class="{kind}"' if kind else name
    return f"<{opening}>{escape(text)}</{name}>"


def _grid(rows: Iterable[Iterable[str]], kind: str = "") -> str:
    lines = "\n".join(f"<tr>{''.join(cells)}</tr>" for cells in rows)
    return f'<div class="wide"><table class="{kind}">{lines}</table></div>'


def _table(rows: list[list[str]]) -> str:
    return _grid([_tag("td" if i else "th", cell) for cell in row] for i, row in enumerate(rows))


def _about(agent: Part) -> str:
    """The first line of its documentation."""
    home = inspect.getmodule(PLANNERS[agent.name]) if agent.is_planner else agent_class(agent.name)
    return (home.__doc__ or "").strip().partition("\n")[0]


def _failures(failures: list[dict[str, Any]]) -> Iterator[str]:
    if failures:
        yield _tag("h2", f"Failed runs: {len(failures):,}")
        yield _tag("p", "They are left out of all that follows, which may flatter their agents.")
        rows = [[str(value) for value in row.values()] for row in failures[:_MOST_FAILURES]]
        yield _table([["Environment", "Agent", "Seed", "Error"], *rows])


def _standings(standings: Standings) -> Iterator[str]:
    yield _tag("h2", standings.env.label)
    if standings.preflight.about:
        yield _tag("p", standings.preflight.about)
    if standings.learners:
        yield _tag("p", tables.caption(standings))
        yield _table(tables.ranking(standings))
        yield f"<ul>{''.join(_tag('li', line) for line in standings.verdicts())}</ul>"
    if standings.series:
        yield _tag(
            "p", "What a typical run took, and found. Seconds leave out compiling and measuring."
        )
        yield _table(tables.effort(standings))
        yield from (_tag("p", note) for note in tables.effort_notes(standings))


def _curves(plots: list[Plot], average: str, criterion: str | None) -> Iterator[str]:
    yield _tag("h2", "Curves")
    yield _tag(
        "p",
        f"An agent's line is the {tables.AVERAGE_NAMES[average]} over seeds, and its band a 95% "
        "bootstrap interval at each point. A gap is a value that is infinite or unknown. "
        "Extreme points may run off a plot.",
    )
    if criterion == "average":
        yield _tag("p", _AVERAGE_REWARD)
    yield from _images(plots)


def _images(plots: list[Plot]) -> Iterator[str]:
    for plot in plots:
        source = f"data:image/svg+xml;base64,{base64.b64encode(plot.svg).decode()}"
        yield _tag("h3", plot.title[0].upper() + plot.title[1:])
        yield _tag("p", plot.meaning)
        yield f'<img alt="A plot of {escape(plot.title)}" src="{source}">'


def _policies(standings: list[Standings], maps: list[Plot]) -> Iterator[str]:
    yield _tag("h2", "Policies")
    yield from _images(maps)
    yield _tag(
        "p",
        "Each agent's is from its median run. A shaded action is worse than the optimal one, "
        "though that costs nothing in a state that the policy never reaches. An action that "
        "differs but is not shaded is just as good. A question mark is a random choice.",
    )
    for each in standings:
        yield _tag("h3", each.env.label)
        shown = []
        for series in each.ranked + each.planners:
            seed, record = each.typical_record(series)
            if policy := record.get("policy"):
                shown.append((series.agent.label, "" if seed is None else f"seed {seed}", policy))
        if not shown:
            yield _tag("p", "No table: the world has no known model, or is too large.")
            continue
        first = shown[0][2]
        if not each.design.fresh_worlds:
            shown.insert(0, ("Optimal", "", first | {"learned": first["optimal"], "worse": []}))
        if "map" in first:
            yield f'<div class="row">{"".join(_map(*entry) for entry in shown)}</div>'
        else:
            header = [_tag("th", text) for text in ("State", *(entry[0] for entry in shown))]
            rows = [
                [_tag("td", name), *(_action(policy, s) for *_, policy in shown)]
                for s, name in enumerate(first["states"])
            ]
            fold = "details" if len(rows) > _LONG else "details open"
            yield f"<{fold}><summary>Action by state</summary>{_grid([header, *rows])}</details>"


def _action(policy: dict[str, Any], s: int) -> str:
    if s < 0:
        return _tag("td", "", "wall")
    return _tag("td", policy["learned"][s], "worse" if s in policy["worse"] else "")


def _map(label: str, note: str, policy: dict[str, Any]) -> str:
    kind = "map large" if len(policy["map"][0]) > 20 else "map"
    cells = _grid(([_action(policy, s) for s in row] for row in policy["map"]), kind)
    return f"<figure><figcaption>{escape(label)}{_tag('small', note)}</figcaption>{cells}</figure>"


def _provenance(plan: Plan, standings: list[Standings]) -> Iterator[str]:
    yield _tag("h2", "Reproducing this")
    rows = [
        [each.env.label, agent.label, ", ".join(f"{k}={v!s:.80}" for k, v in settings.items())]
        for each in standings
        for agent, settings in zip(plan.agents, each.preflight.settings, strict=True)
    ]
    yield _table([["Environment", "Agent", "Settings, defaults included"], *rows])
    versions = {line for each in standings for series in each.series for line in series.versions}
    for line in sorted(versions):
        yield _tag("p", f"Run with {line}.")
    yield _tag("p", _METHOD)
    yield _tag("p", "This command repeats the experiment, from the folder that holds this page:")
    trust = [word for name in plan.code for word in ("--trust", name)]
    yield _tag("pre", command_line("rlsuite", "run", DESIGN, *trust))
    yield _tag("p", f"{DESIGN} holds:")
    yield _tag("pre", tomli_w.dumps(as_data(plan)))
