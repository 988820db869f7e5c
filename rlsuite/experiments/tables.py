"""Results as tables: CSV files, and rows of text for people."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from rlsuite.agents.explaining.formulas import counted
from rlsuite.experiments.measures import COUNTS, HEADLINE, MEASURES
from rlsuite.experiments.results import Standings
from rlsuite.files import replacing
from rlsuite.reading import names

Rows = list[dict[str, Any]]
_PAIR_COLUMNS = ("env", "agent", "other", "probability", "low", "high", "p_value", "separated")
AVERAGE_NAMES = {"iqm": "interquartile mean", "mean": "mean"}


def write_all(folder: Path, standings: list[Standings], summary: Rows, pairs: Rows) -> None:
    header = ("env", "agent", "seed", *COUNTS, *MEASURES)
    _write(folder / "results.csv", header, _results(standings))
    _write(folder / "summary.csv", list(summary[0]), (row.values() for row in summary))
    _write(folder / "pairs.csv", _PAIR_COLUMNS, (row.values() for row in pairs))


def _results(standings: list[Standings]) -> Iterator[list[Any]]:
    for each in standings:
        for series in each.series:
            blank = [None] * len(next(iter(series.curves.values())))
            for i, (seed, _) in enumerate(series.runs):
                columns = [
                    series.curves[name][:, i].astype(int if name in COUNTS else float).tolist()
                    if name in series.curves
                    else blank
                    for name in (*COUNTS, *MEASURES)
                ]
                for point in zip(*columns, strict=True):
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
    return f"Ranked by final {title}: the {average} over seeds, with its 95% interval."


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
    exact = any(series.has("policy_loss") for series in standings.series)
    worth = "Gain" if standings.preflight.criterion == "average" else "Start value"
    rows = [["Method", "Work", "Seconds", worth, "Policy loss"]]
    for row in standings.summary():
        work = ", ".join(counted(row[f"{n}s"], n) for n in COUNTS if row[f"{n}s"] is not None)
        seconds = number(float(f"{row['seconds']:.2g}"))
        value = "-" if math.isnan(row["policy_value"]) else f"{row['policy_value']:z.6g}"
        rows.append([row["agent"], work, seconds, value, number(row["policy_loss"])])
    return [row if exact else row[:3] for row in rows]


def text(standings: Standings) -> str:
    parts = [": ".join(filter(None, [standings.env.label, standings.preflight.about]))]
    if standings.learners:
        parts += [caption(standings), _aligned(ranking(standings)), *standings.verdicts()]
    if standings.planners:
        parts.append(_aligned(effort(standings)))
    return "\n".join(parts)


def _aligned(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(f"  {'  '.join(map(str.ljust, row, widths))}".rstrip() for row in rows)
