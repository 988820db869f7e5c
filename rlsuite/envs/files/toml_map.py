"""Reads a .toml file: a map, its legend and its settings."""

import re
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import pydantic

from rlsuite.envs.files.maps import Drawing, MapWorld, read_drawing
from rlsuite.envs.grid import LEGEND, Cell
from rlsuite.envs.grid_env import ChangingGridWorld, GridWorld
from rlsuite.errors import unknown
from rlsuite.io.files import check_format
from rlsuite.io.source import Source, parse_toml
from rlsuite.settings import Settings

FORMAT = 1


class _Contents(Settings):
    """The keys that are not a grid's settings."""

    format: int = FORMAT
    map: str = ""
    legend: dict[str, object] = pydantic.Field(default_factory=dict)
    max_episode_steps: int | None = pydantic.Field(None, ge=1)


class _Text(NamedTuple):
    source: Source
    lines: list[str]

    def line_of(self, key: str) -> int | None:
        """Where `key` is set; tomllib does not say."""
        name = rf"""["']?{re.escape(key)}["']?"""
        sets_it = re.compile(
            rf"\s*+(\[?\s*legend\.|\[\s*)?{name}\s*(=\s*[\w{{\[\"'+-]|\.\w+\s*=|\])"
        )
        return next((n for n, line in enumerate(self.lines, 1) if sets_it.match(line)), None)

    def at(self, key: str) -> str:
        return self.source.at(self.line_of(key))

    def error(self, key: str, cause: object) -> ValueError:
        return self.source.error(cause, self.line_of(key))


def read(source: Source) -> type[GridWorld]:
    text = _Text(source, source.lines())
    keys = parse_toml(source, "".join(text.lines))
    stated = _Contents.parse(text.at("format"), {"format": keys.get("format", FORMAT)})
    check_format(Path(source.name), stated.format, FORMAT)
    known = [*ChangingGridWorld.model_fields, *_Contents.model_fields]
    for key, value in keys.items():
        if key not in known:
            raise text.error(key, unknown("key", key, known))
        if key in _Contents.model_fields:
            _Contents.parse(text.at(key), {key: value})
    contents = _Contents(**{key: keys.pop(key) for key in _Contents.model_fields if key in keys})
    legend = LEGEND | {s: _cell(text, s, entry) for s, entry in contents.legend.items()}
    drawn = _drawing(text, contents.map, legend)
    _check_links(text, drawn, legend)
    _check_case(text, drawn, contents.legend)
    changes = any(cell.becomes for cell in legend.values())
    if "change_at" in keys and not changes:
        raise text.error("change_at", 'nothing changes; give a symbol becomes = "#" in the legend')
    base: Any = ChangingGridWorld if changes else GridWorld

    class TomlMap(MapWorld, base):
        defaults: ClassVar = {}
        drawing, symbols, time_limit = drawn, legend, contents.max_episode_steps

    # One at a time, for its line, and in their order, since one may depend on an earlier.
    for key in sorted(keys, key=known.index):
        TomlMap.parse(text.at(key), {key: keys[key]})
        TomlMap.defaults[key] = keys[key]
    TomlMap.__doc__ = text.lines[0].lstrip("# ").strip() if text.lines[0][0] == "#" else None
    return TomlMap


def _cell(text: _Text, symbol: str, entry: object) -> Cell:
    if len(symbol) != 1 or symbol.isspace():
        cause = f"legend symbol {symbol!r} must be one visible character"
        raise text.error(symbol, f"{cause}; the map and the settings go above [legend]")
    if not isinstance(entry, dict):
        example = "{ exit = true, reward = 1 }"
        raise text.error(symbol, f"symbol {symbol!r} is {entry!r:.40}; write it like {example}")
    return Cell.parse(f"{text.at(symbol)}: symbol {symbol!r}", entry)


def _drawing(text: _Text, drawn: str, legend: dict[str, Cell]) -> Drawing:
    line = text.line_of("map")
    if line is None and not drawn:
        raise text.source.error('there is no map; add its rows between map = """ and """')
    line = line or 1
    # TOML drops a line end that follows the opening quotes directly.
    line += text.lines[line - 1].endswith(('"""\n', "'''\n")) and drawn.count("\n") > 0
    return read_drawing(text.source, drawn.split("\n"), line, legend)


def _check_case(text: _Text, drawing: Drawing, own: dict[str, object]) -> None:
    """A legend's g does not redefine a map's G, which has a meaning already."""
    for symbol in own:
        if (other := symbol.upper()) in LEGEND and other not in own:
            drawn = "".join(drawing.rows)
            if other in drawn and symbol not in drawn:
                cause = f"{symbol!r} is not on the map, and {other!r} keeps its usual meaning"
                text.source.warn(f"{cause}; write them alike", text.line_of(symbol))


def _check_links(text: _Text, drawing: Drawing, legend: dict[str, Cell]) -> None:
    """Symbols that name others must name real ones, before the grid changes and after."""
    for symbol, cell in legend.items():
        if cell.becomes is not None and cell.becomes not in legend:
            cause = f"{symbol!r} becomes {cell.becomes!r}, which is not in the legend; add it"
            raise text.error(symbol, cause)
    drawn = set().union(*drawing.rows)
    later = {symbol: legend[cell.becomes or symbol] for symbol, cell in legend.items()}
    for cells in legend, later:
        drawing.require_start(cells)
        for symbol in sorted(drawn):
            to = cells[symbol].teleport
            if to is not None and (to not in drawn or cells[to].wall):
                cause = f"{symbol!r} teleports to {to!r}, which is not an open cell of the map"
                raise text.error(symbol, f"{cause}; name the symbol of one")
