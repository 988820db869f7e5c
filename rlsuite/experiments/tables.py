"""Results as tables: CSV files, and rows of text for people."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rlsuite.experiments.measures import COUNTS, HEADLINE, MEASURES, OPTIONAL
from rlsuite.experiments.results import Standings
from rlsuite.io import names
from rlsuite.io.files import replacing
from rlsuite.terminal import columns, counted

Rows = list[dict[str, Any]]
_PAIR_COLUMNS = ("env", "agent", "other", "probability", "low", "high", "p_value", "separated")
AVERAGE_NAMES = {"iqm": "interquartile mean", "mean": "mean"}


def write_all(folder: Path, standings: list[Standings], summary: Rows, pairs: Rows) -> None:
    measured = {name for each in standings for series in each.learners for name in series.curves}
    names = [name for name in (*COUNTS, *MEASURES) if name in measured or name not in OPTIONAL]
    _write(folder / "results.csv", ["env", "agent", "seed", *names], _results(standings, names))
    _write(folder / "summary.csv", list(summary[0]), (row.values() for row in summary))
    _write(folder / "pairs.csv", _PAIR_COLUMNS, (row.values() for row in pairs))


def _results(standings: list[Standings], names: list[str]) -> Iterator[list[Any]]:
    for each in standings:
        for series in each.series:
            blank = [None] * len(next(iter(series.curves.values())))
            for i, (seed, _) in enumerate(series.runs):
                curves = [
                    series.curves[name][:, i].astype(int if name in COUNTS else float).tolist()
                    if name in series.curves
                    else blank
                    for name in names
                ]
                for point in zip(*curves, strict=True):
                    yield [each.env.label, series.agent.label, seed, *point]


def _write(path: Path, header: Sequence[str], rows: Iterable[Iterable[Any]]) -> None:
    with replacing(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="")
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(header)
        writer.writerows(map(_cell, row) for row in rows)
        text.detach()


def _cell(value: Any) -> Any:
    if isinstance(value, str):
        return names.written(value)
    if isinstance(value, bool):
        return str(value).lower()
    return None if isinstance(value, float) and math.isnan(value) else value


def number(value: float) -> str:
    if math.isnan(value):
        return "-"
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:z.4g}"


def caption(standings: Standings) -> str:
    title, average = MEASURES[standings.measure].title, AVERAGE_NAMES[standings.average]
    result = f"mean {title} over the run" if standings.design.scored == "all" else f"final {title}"
    return f"Ranked by {result}: the {average} over seeds, with its 95% interval."


def ranking(standings: Standings) -> list[list[str]]:
    """A header, then a row for each agent."""
    rows = [row for row in standings.summary() if row["rank"]]
    others = [
        m for m in HEADLINE if m != standings.measure and any(s.has(m) for s in standings.learners)
    ]
    titles = [MEASURES[m].title.capitalize() for m in (standings.measure, *others)]
    return [["Rank", "Agent", "Seeds", titles[0], "95% interval", *titles[1:]]] + [
        [
            *(str(row[key]) for key in ("rank", "agent", "runs")),
            number(row["score"]),
            "-" if row["runs"] < 2 else f"[{number(row['low'])}, {number(row['high'])}]",
            *(number(row[measure]) for measure in others),
        ]
        for row in rows
    ]


def effort(standings: Standings) -> list[list[str]]:
    """Planners and agents side by side: a header, then what each took and what it found."""
    exact, tried = (any(s.has(m) for s in standings.series) for m in ("policy_loss", "eval_return"))
    worth = "Gain" if standings.preflight.criterion == "average" else "Start value"
    rows = [["Method", "Work", "Seconds", worth, "Policy loss", "Return of the policy"]]
    for series, row in zip(standings.ranked + standings.planners, standings.summary(), strict=True):
        work = ", ".join(counted(row[f"{n}s"], n) for n in COUNTS if row[f"{n}s"] is not None)
        seconds = number(float(f"{row['seconds']:.2g}"))
        value = "-" if math.isnan(row["policy_value"]) else f"{row['policy_value']:z.6g}"
        scores = number(row["policy_loss"]), number(row["eval_return"])
        rows.append([standings.name_of(series), work, seconds, value, *scores])
    return [row[:3] + row[3:5] * exact + row[5:] * tried for row in rows]


def effort_notes(standings: Standings) -> list[str]:
    notes = [*filter(None, dict.fromkeys(map(standings.tuning_note, standings.planners)))]
    if any(series.has("step") for series in standings.planners):
        notes.append(
            "A planner with steps solved a model estimated from them, with the first seed. "
            "Its seconds leave out the sampling, and its return is from real episodes."
        )
    return notes if standings.learners else notes + standings.preflight.notes


def text(standings: Standings) -> str:
    parts = [": ".join(filter(None, [standings.env.label, standings.preflight.about]))]
    if standings.learners:
        parts += [caption(standings), columns(ranking(standings)), *standings.verdicts()]
    if standings.planners:
        parts += [columns(effort(standings)), *effort_notes(standings)]
    return "\n".join(parts)
