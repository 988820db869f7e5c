"""An experiment's pictures: its curves, and the policies."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from rlsuite.errors import RlsuiteError
from rlsuite.experiments.curves import Figures, curves_of
from rlsuite.experiments.design import Design, slug
from rlsuite.experiments.ranking import Ranking
from rlsuite.plotting.heat_maps import Tile, figure_of, tiles_of
from rlsuite.plotting.parts import Points, Selection, number_of
from rlsuite.plotting.policy_map import PolicyMap

_MOST_METHODS, _FEWEST_IN_A_ROW = 8, 10
_FINAL = (
    "An agent's is from its median run, with the values that it learned. Grey is a state that was "
    "not visited or does not exist."
)


class Plot(NamedTuple):
    name: str
    title: str
    meaning: str
    files: dict[str, bytes]  # by extension


def draw_all(design: Design, rankings: list[Ranking]) -> Iterator[Plot]:
    figures = chain(curves_of(design, rankings), _heat_maps(design, rankings))
    for name, title, meaning, figure in figures:
        yield Plot(name, title, meaning, {kind: figure.as_bytes(kind) for kind in ("png", "svg")})


def _heat_maps(design: Design, rankings: list[Ranking]) -> Figures:
    """Unless they are asked for, only where the report's table would say little."""
    asked = design.plots or ()
    by_default = design.plots is None and not design.against
    if not (by_default or "policy" in asked or "progress" in asked):
        return
    finals = [_finals(each) for each in rankings]
    worlds = [maps[0][1].points for maps in finals if maps]
    for part in design.x, design.y, *(design.where or ()):
        if part is not None and not any(_has(points, part) for points in worlds):
            number_of(part, [each.name for points in worlds for each in points.parts])  # raises
    for e, (each, maps) in enumerate(zip(rankings, finals, strict=True), 1):
        if not maps:
            continue
        points, world = maps[0][1].points, f"{e}-{slug(each.env.label)}"
        selection = _selection_for(design, points)
        if "policy" in asked or (by_default and _is_worth_drawing(points)):
            figure = figure_of([tile for pair in maps for tile in tiles_of(*pair)], selection)
            yield f"policy-{world}", f"policies and values in {each.env.label}", _FINAL, figure
        for series in each.planners if "progress" in asked else ():
            if stages := series.median_run()[1].get("stages"):
                tiles = _progress({k: PolicyMap.from_data(data) for k, data in stages})
                title = f"iterations of {series.name} in {each.env.label}"
                name = f"progress-{world}-{series.index + 1}"
                yield name, title, "", figure_of(tiles, selection, 3)


def _finals(ranking: Ranking) -> list[tuple[str, PolicyMap]]:
    """The optimum, where it is known and no planner stands for it, and then each method."""
    found, optimal = [], None
    for series in (ranking.planners + ranking.ranked)[:_MOST_METHODS]:
        record = series.median_run()[1]
        if (data := record.get("map")) and data["actions"]:
            found.append((series.name, PolicyMap.from_data(data)))
            optimal = optimal or record.get("optimal_map")
    if optimal and not (ranking.planners or ranking.design.fresh_worlds):
        found.insert(0, ("optimal", PolicyMap.from_data(optimal)))
    sizes = [len(each.points.parts) for _, each in found]  # one figure has one kind of picture
    return [pair for pair, size in zip(found, sizes, strict=True) if size == sizes[0]]


def _progress(stages: dict[int, PolicyMap]) -> list[Tile]:
    """On a heat map, each policy and the last values. On a curve, the other way about."""
    *_, (last, final) = stages.items()
    every, once = ("actions", "values") if final.points.parts[1:] else ("values", "actions")
    tiles = [Tile(f"iteration {k:,}", found, every) for k, found in stages.items()]
    return [*tiles, Tile(f"iteration {last:,}", final, once)]


def _is_worth_drawing(points: Points) -> bool:
    first, *more = points.parts
    return bool(more) or (first.is_numeric and len(first.values) >= _FEWEST_IN_A_ROW)


def _has(points: Points, part: str | int) -> bool:
    try:
        number_of(part, [each.name for each in points.parts])
    except RlsuiteError:
        return False
    return True


def _selection_for(design: Design, points: Points) -> Selection:
    """A world takes those of the choices that name its own parts."""
    x, y = (None if k is None or not _has(points, k) else k for k in (design.x, design.y))
    return Selection(x, y, {k: v for k, v in (design.where or {}).items() if _has(points, k)})
