"""An experiment's results as CSV files, as text, and as a page that needs no other file."""

import base64
import csv
import inspect
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import jinja2
import tomli_w

from rlsuite import palette
from rlsuite.agents.registry import agent_class
from rlsuite.experiments import plots
from rlsuite.experiments.design import COUNTS, HEADLINE, MEASURES, OPTIONAL
from rlsuite.experiments.folder import DESIGN, ExperimentFolder, as_data
from rlsuite.experiments.plan import Plan
from rlsuite.experiments.ranking import Pair, Ranking
from rlsuite.experiments.task import Participant
from rlsuite.io.files import replacing
from rlsuite.io.names import written
from rlsuite.planning.planners import PLANNERS
from rlsuite.terminal import columns, command_line, counted

Table = list[list[str]]  # a header, and then rows
_AVERAGES = {"iqm": "interquartile mean", "mean": "mean"}
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("rlsuite", "experiments"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(base64=base64.b64encode, css=palette.css, palette=palette)


def write(
    plan: Plan, folder: ExperimentFolder, rankings: list[Ranking], failures: list[list]
) -> None:
    measured = {name for each in rankings for series in each.learners for name in series.curves}
    names = [name for name in (*COUNTS, *MEASURES) if name in measured or name not in OPTIONAL]
    summary = [row for each in rankings for row in each.summary]
    _csv(folder.path / "results.csv", ["env", "agent", "seed", *names], _results(rankings, names))
    _csv(folder.path / "summary.csv", list(summary[0]), (row.values() for row in summary))
    _csv(folder.path / "pairs.csv", Pair._fields, (pair for r in rankings for pair in r.pairs))
    pictures = list(plots.draw_all(plan.design, rankings))
    for picture in pictures:
        folder.write(f"plots/{picture.name}.png", picture.png)
        folder.write(f"plots/{picture.name}.svg", picture.svg)
    folder.write("report.html", _page(plan, rankings, pictures, failures))


def _results(rankings: list[Ranking], names: list[str]) -> Iterator[list[object]]:
    for series in (series for ranking in rankings for series in ranking.series):
        kept = {k: v.astype(int) if k in COUNTS else v for k, v in series.curves.items()}
        blank = [None] * len(next(iter(kept.values())))
        for i, (seed, _) in enumerate(series.runs):
            curves = [kept[name][:, i].tolist() if name in kept else blank for name in names]
            for point in zip(*curves, strict=True):
                yield [series.env.label, series.agent.label, seed, *point]


def _csv(path: Path, header: Sequence[str], rows: Iterable[Iterable]) -> None:
    with replacing(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="")
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(map(_cell, row) for row in rows)
        text.detach()


def _cell(value: object) -> object:
    if isinstance(value, str):
        return written(value)
    if isinstance(value, bool):
        return str(value).lower()
    return None if isinstance(value, float) and math.isnan(value) else value


def _number(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:z.4g}"


def _caption(ranking: Ranking) -> str:
    title, average = MEASURES[ranking.measure].title, _AVERAGES[ranking.design.average]
    result = f"mean {title} over the run" if ranking.design.scored == "all" else f"final {title}"
    return f"Ranked by {result}: the {average} over seeds, with its 95% interval."


def _ranks(ranking: Ranking) -> Table:
    shown = (m for m in HEADLINE if any(series.has(m) for series in ranking.learners))
    others = [measure for measure in shown if measure != ranking.measure]
    first, *titles = (MEASURES[m].title.capitalize() for m in (ranking.measure, *others))
    table = [["Rank", "Agent", "Seeds", first, "95% interval", *titles]]
    for row in ranking.summary[: len(ranking.ranked)]:
        score, low, high, *rest = (_number(row[key]) for key in ("score", "low", "high", *others))
        interval = "-" if row["runs"] < 2 else f"[{low}, {high}]"
        table.append([str(row["rank"]), row["agent"], str(row["runs"]), score, interval, *rest])
    return table


def _effort(ranking: Ranking) -> Table:
    """Planners and agents side by side: what each took and what it found."""
    exact, tried = (any(s.has(m) for s in ranking.series) for m in ("policy_loss", "eval_return"))
    worth = "Gain" if ranking.design.criterion == "average" else "Start value"
    rows = [["Method", "Work", "Seconds", worth, "Policy loss", "Return of the policy"]]
    for series, row in zip(ranking.ranked + ranking.planners, ranking.summary, strict=True):
        work = ", ".join(counted(row[f"{n}s"], n) for n in COUNTS if row[f"{n}s"] is not None)
        seconds = _number(float(f"{row['seconds']:.2g}"))
        value = "-" if math.isnan(row["policy_value"]) else f"{row['policy_value']:z.6g}"
        scores = _number(row["policy_loss"]), _number(row["eval_return"])
        rows.append([series.name, work, seconds, value, *scores])
    return [row[:3] + row[3:5] * exact + row[5:] * tried for row in rows]


def _effort_notes(ranking: Ranking) -> list[str]:
    notes = [*dict.fromkeys(series.note for series in ranking.planners if series.note)]
    if any(series.has("step") for series in ranking.planners):
        notes.append(
            "A planner with steps solved a model estimated from them, with the first seed. "
            "Its seconds leave out the sampling, and its return is from real episodes."
        )
    return notes if ranking.learners else notes + ranking.setup.notes


def text(ranking: Ranking) -> str:
    parts = [": ".join(filter(None, [ranking.env.label, ranking.setup.about]))]
    if ranking.learners:
        parts += [_caption(ranking), columns(_ranks(ranking)), *ranking.verdicts()]
    if ranking.planners:
        parts += [columns(_effort(ranking)), *_effort_notes(ranking)]
    return "\n".join(parts)


def _page(
    plan: Plan, rankings: list[Ranking], pictures: list[plots.Plot], failures: list[list]
) -> str:
    design, worlds = plan.design, ", ".join(env.label for env in plan.envs)
    heat_maps = [plot for plot in pictures if plot.name.startswith(("policy-", "progress-"))]
    versions = {line for each in rankings for series in each.series for line in series.versions}
    trust = [word for name in plan.code for word in ("--trust", name)]
    return _TEMPLATES.get_template("report.html.jinja").render(
        title=design.title or f"A comparison on {worlds:.120}",
        design=design,
        budget=counted(design.budget, design.unit),
        methods=[["Method", "What it is"], *([a.label, _about(a)] for a in plan.agents)],
        failures=failures,
        rankings=rankings,
        average=_AVERAGES[design.average],
        caption=_caption,
        ranks=_ranks,
        effort=_effort,
        effort_notes=_effort_notes,
        curves=[plot for plot in pictures if plot not in heat_maps],
        heat_maps=heat_maps,
        policies=[(each.env.label, _policies(each), _unmapped(each)) for each in rankings],
        settings=_settings(plan, rankings),
        versions=sorted(versions),
        command=command_line("rlsuite", "run", DESIGN, *trust),
        design_file=DESIGN,
        design_text=tomli_w.dumps(as_data(plan)),
    )


def _about(agent: Participant) -> str:
    """The first line of its documentation."""
    home = inspect.getmodule(PLANNERS[agent.name]) if agent.is_planner else agent_class(agent.name)
    return (home.__doc__ or "").strip().partition("\n")[0]


def _policies(ranking: Ranking) -> list[dict]:
    """The optimum, if all the runs had the same world, and each method's from its median run."""
    shown = []
    for series in ranking.ranked + ranking.planners:
        seed, record = series.median_run()
        if policy := record.get("policy"):
            note = "" if seed is None else f"seed {seed}"
            shown.append(dict(policy) | {"label": series.agent.label, "note": note})
    if shown and not ranking.design.fresh_worlds:
        optimal: dict = {
            "label": "Optimal",
            "note": "",
            "learned": shown[0]["optimal"],
            "worse": [],
        }
        shown.insert(0, shown[0] | optimal)
    return shown


def _unmapped(ranking: Ranking) -> dict[str, str]:
    records = {each.agent.label: each.median_run()[1] for each in ranking.series}
    return {label: record["no_map"] for label, record in records.items() if "no_map" in record}


def _settings(plan: Plan, rankings: list[Ranking]) -> Table:
    return [
        [each.env.label, agent.label, ", ".join(f"{k}={v!s:.80}" for k, v in settings.items())]
        for each in rankings
        for agent, settings in zip(plan.agents, each.setup.settings, strict=True)
    ]
