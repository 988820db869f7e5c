"""An experiment's heat maps: each method's policy and values, and a planner's on its way there."""

from collections.abc import Iterator

from rlsuite.errors import RlsuiteError
from rlsuite.experiments.design import Design
from rlsuite.experiments.folder import slug
from rlsuite.experiments.results import Standings
from rlsuite.plotting.heat_maps import Tile, figure_of, tiles_of
from rlsuite.plotting.mosaic import Cut
from rlsuite.plotting.parts import Points, number_of
from rlsuite.plotting.policy_map import PolicyMap
from rlsuite.plotting.style import Figure

_MOST_METHODS, _FEWEST_IN_A_ROW = 8, 10
_FINAL = (
    "An agent's is from its median run, with the values that it learned. Grey is a state that was "
    "not visited or does not exist."
)

Drawn = tuple[str, str, str, Figure]  # a name, a title and a meaning


def figures(design: Design, standings: list[Standings]) -> Iterator[Drawn]:
    """Unless they are asked for, only where the report's table would say little."""
    asked = design.plots or ()
    by_default = design.plots is None and not design.against
    if not (by_default or "policy" in asked or "progress" in asked):
        return
    finals = [_finals(each) for each in standings]
    _check_parts(design, [maps[0][1].points for maps in finals if maps])
    for e, (each, maps) in enumerate(zip(standings, finals, strict=True), 1):
        if not maps:
            continue
        points, world = maps[0][1].points, f"{e}-{slug(each.env.label)}"
        cut = _cut_for(design, points)
        if "policy" in asked or (by_default and _is_worth_drawing(points)):
            figure = figure_of([tile for pair in maps for tile in tiles_of(*pair)], cut)
            yield f"policy-{world}", f"policies and values in {each.env.label}", _FINAL, figure
        for series in each.planners if "progress" in asked else ():
            if stages := each.typical_record(series)[1].get("stages"):
                tiles = _progress({k: PolicyMap.from_data(data) for k, data in stages})
                title = f"iterations of {each.name_of(series)} in {each.env.label}"
                yield f"progress-{world}-{series.index + 1}", title, "", figure_of(tiles, cut, 3)


def _finals(standings: Standings) -> list[tuple[str, PolicyMap]]:
    """The optimum, where it is known and no planner stands for it, and then each method."""
    found, optimal = [], None
    for series in (standings.planners + standings.ranked)[:_MOST_METHODS]:
        record = standings.typical_record(series)[1]
        if (data := record.get("map")) and data["actions"]:
            found.append((standings.name_of(series), PolicyMap.from_data(data)))
            optimal = optimal or record.get("optimal_map")
    if optimal and not (standings.planners or standings.design.fresh_worlds):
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
    is_row = first.is_numeric and len(first.values) >= _FEWEST_IN_A_ROW
    return not points.is_map if more else is_row


def _chosen(design: Design) -> list[str | int]:
    return [part for part in (design.x, design.y, *(design.where or ())) if part is not None]


def _has(points: Points, part: str | int) -> bool:
    try:
        number_of(part, [each.name for each in points.parts])
    except RlsuiteError:
        return False
    return True


def _check_parts(design: Design, worlds: list[Points]) -> None:
    for part in _chosen(design):
        if not any(_has(points, part) for points in worlds):
            number_of(part, [each.name for points in worlds for each in points.parts])


def _cut_for(design: Design, points: Points) -> Cut:
    """A world takes those of the choices that name its own parts."""
    x, y = (
        part if part is not None and _has(points, part) else None for part in (design.x, design.y)
    )
    return Cut(x, y, {k: v for k, v in (design.where or {}).items() if _has(points, k)})
