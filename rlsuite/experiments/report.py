"""An experiment's results as CSV files, as text, and as a page that needs no other file."""

import math
from collections.abc import Iterator
from pathlib import Path

import tomli_w

from rlsuite.agents.registry import agent_class
from rlsuite.experiments import plots
from rlsuite.experiments.design import ALL_MEASURES, COUNTS, HEADLINE, MEASURES, OPTIONAL
from rlsuite.experiments.output import Table, number, page, write_csv, write_files, write_records
from rlsuite.experiments.plan import Plan
from rlsuite.experiments.plots import Plot
from rlsuite.experiments.ranking import Pair, Ranking
from rlsuite.experiments.task import Participant
from rlsuite.planning.planners import PLANNERS
from rlsuite.terminal import columns, command_line, counted

_AVERAGES = {"iqm": "interquartile mean", "mean": "mean"}


def write(folder: Path, plan: Plan, rankings: list[Ranking], failures: list[dict]) -> None:
    measured = {name for each in rankings for series in each.learners for name in series.curves}
    names = [name for name in (*COUNTS, *MEASURES) if name in measured or name not in OPTIONAL]
    summary = [row for each in rankings for row in each.summary]
    write_csv(folder / "results.csv", ["env", "agent", "seed", *names], _results(rankings, names))
    write_records(folder / "summary.csv", summary)
    write_csv(
        folder / "pairs.csv", Pair._fields, (pair for each in rankings for pair in each.pairs)
    )
    pictures = list(plots.draw_all(plan.design, rankings))
    files = {f"plots/{p.name}.{kind}": data for p in pictures for kind, data in p.files.items()}
    files["report.html"] = _page(plan, rankings, pictures, failures)
    write_files(folder, files)


def _results(rankings: list[Ranking], names: list[str]) -> Iterator[list[object]]:
    for series in (series for ranking in rankings for series in ranking.series):
        kept = {k: v.astype(int) if k in COUNTS else v for k, v in series.curves.items()}
        blank = [None] * max(map(len, kept.values()))
        for i, task in enumerate(series.finished):
            curves = [kept[name][:, i].tolist() if name in kept else blank for name in names]
            for point in zip(*curves, strict=True):
                yield [task.env.label, task.agent.label, task.reported_seed, *point]


def _caption(ranking: Ranking) -> str:
    title, average = ALL_MEASURES[ranking.measure].title, _AVERAGES[ranking.design.average]
    result = (
        f"mean {title} over the run"
        if ranking.design.scored == "all" and ranking.measure in MEASURES
        else f"final {title}"
    )
    return f"Ranked by {result}: the {average} over seeds, with its 95% interval."


def _ranks(ranking: Ranking) -> Table:
    shown = (m for m in HEADLINE if any(series.has(m) for series in ranking.learners))
    others = [measure for measure in shown if measure != ranking.measure]
    first, *titles = (ALL_MEASURES[m].title.capitalize() for m in (ranking.measure, *others))
    table = [["Rank", "Agent", "Seeds", first, "95% interval", *titles]]
    for row in ranking.summary[: len(ranking.ranked)]:
        score, low, high, *rest = (number(row[key]) for key in ("score", "low", "high", *others))
        interval = "-" if row["runs"] < 2 else f"[{low}, {high}]"
        table.append([str(row["rank"]), row["agent"], str(row["runs"]), score, interval, *rest])
    return table


def _effort(ranking: Ranking) -> Table:
    """Planners and agents side by side: what each took and what it found."""
    worth = "Gain" if ranking.design.criterion == "average" else "Start value"
    rows = [["Method", "Work", "Seconds", worth, "Policy loss", "Policy's return", "Success"]]
    rows[0] += ["Reached target", "Steps to it", "Seconds to it"] * (
        ranking.design.target_loss is not None
    )
    for series, row in zip(ranking.ranked + ranking.planners, ranking.summary, strict=True):
        work = ", ".join(counted(row[f"{n}s"], n) for n in COUNTS if row[f"{n}s"] is not None)
        value = "-" if math.isnan(row["policy_value"]) else f"{row['policy_value']:z.6g}"
        earned = row["policy_return" if series.has("policy_return") else "eval_return"]
        success = "-" if math.isnan(rate := row["success_rate"]) else f"{rate:.1%}"
        scores = value, number(row["policy_loss"]), number(earned), success
        rows.append([series.name, work, _seconds(row["seconds"]), *scores])
        if "reached" in row:
            took = number(row["steps_to_target"], 1), _seconds(row["seconds_to_target"])
            reached = f"{row['reached']} of {row['runs']}"
            rows[-1] += [reached, *(each.replace("inf", "never") for each in took)]
    kept = [column for column in zip(*rows, strict=True) if {*column[1:]} != {"-"}]
    return [[*row] for row in zip(*kept, strict=True)]


def _seconds(seconds: float) -> str:
    return number(float(f"{seconds:.2g}"))


def _metrics(ranking: Ranking) -> Table:
    """Empty if the world has none."""
    listed = ranking.ranked + ranking.planners
    names = [*dict.fromkeys(name for series in listed for name in series.metrics)]
    rows = [[s.name, *(number(s.metrics.get(name, math.nan)) for name in names)] for s in listed]
    return [["Method", *names], *rows] if names else []


def _metrics_caption(ranking: Ranking) -> str:
    units = "per step" if ranking.design.criterion == "average" else "discounted as the value is"
    average = _AVERAGES[ranking.design.average]
    return f"The final policies' exact metrics, {units}: the {average} over seeds."


def _effort_notes(ranking: Ranking) -> list[str]:
    notes = [*dict.fromkeys(series.note for series in ranking.planners if series.note)]
    if any(series.has("step") for series in ranking.planners):
        notes.append(
            "A planner with steps solved a model estimated from them, with the first seed. "
            "Its seconds leave out the sampling, and its policy is judged in the real world."
        )
    if any(series.has("policy_return") for series in ranking.series):
        notes.insert(0, "A policy's return is undiscounted, and exact where the model allows.")
    if (target := ranking.design.target_loss) is not None:
        notes.append(
            f"The target is a policy loss of {target:g}, which is tested at each of "
            f"{counted(len(ranking.design.stops), 'point')}. Steps and seconds to it are medians."
        )
    return notes if ranking.learners else notes + ranking.contest.notes


def text(ranking: Ranking) -> str:
    parts = [": ".join(filter(None, [ranking.env.label, ranking.contest.about]))]
    if ranking.learners:
        parts += [_caption(ranking), columns(_ranks(ranking)), *ranking.verdicts()]
    parts += [columns(_effort(ranking)), *_effort_notes(ranking)]
    if metrics := _metrics(ranking):
        parts += [_metrics_caption(ranking), columns(metrics)]
    return "\n".join(parts)


def _page(plan: Plan, rankings: list[Ranking], pictures: list[Plot], failures: list[dict]) -> bytes:
    design, worlds = plan.design, ", ".join(env.label for env in plan.envs)
    heat_maps = [plot for plot in pictures if plot.name.startswith(("policy-", "progress-"))]
    trust = [word for name in plan.code for word in ("--trust", name)]
    return page(
        "report",
        title=design.title or f"A comparison on {worlds:.120}",
        design=design,
        budget=counted(design.budget, design.unit),
        methods=[["Method", "What it is"], *([a.label, _about(a)] for a in plan.agents)],
        failures=[[*failure.values()] for failure in failures],
        rankings=rankings,
        average=_AVERAGES[design.average],
        caption=_caption,
        ranks=_ranks,
        effort=_effort,
        metrics=_metrics,
        metrics_caption=_metrics_caption,
        effort_notes=_effort_notes,
        curves=[plot for plot in pictures if plot not in heat_maps],
        heat_maps=heat_maps,
        policies=[(each.env.label, *_policies(each)) for each in rankings],
        settings=[
            [each.env.label, agent.label, ", ".join(f"{k}={v!s:.80}" for k, v in settings.items())]
            for each in rankings
            for agent, settings in zip(plan.agents, each.contest.settings, strict=True)
        ],
        versions=sorted({line for each in rankings for s in each.series for line in s.versions}),
        command=command_line("rlsuite", "run", "experiment.toml", *trust),
        design_text=tomli_w.dumps(plan.as_data()),
    )


def _about(agent: Participant) -> str:
    """The first line of its documentation."""
    home = PLANNERS[agent.name] if agent.is_planner else agent_class(agent.name)
    return (home.__doc__ or "").strip().partition("\n")[0]


def _policies(ranking: Ranking) -> tuple[list[dict], dict[str, str]]:
    """Each method's table from its median run, and by label, why some have no heat map."""
    shown, unmapped = [], {}
    for series in ranking.ranked + ranking.planners:
        seed, record = series.median_run()
        if policy := record.get("policy"):
            note = "" if seed is None else f"seed {seed}"
            shown.append(policy | {"label": series.agent.label, "note": note})
        if "no_map" in record:
            unmapped[series.agent.label] = record["no_map"]
    if shown and not ranking.design.fresh_worlds:  # or each run has its own optimum
        best = shown[0]["optimal"]
        shown.insert(0, shown[0] | {"label": "Optimal", "note": "", "learned": best, "worse": []})
    return shown, unmapped
