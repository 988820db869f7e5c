"""Scaling, features, cells and networks, as steps of a graph."""

import itertools
import math
from typing import Any

import numpy as np

from rlsuite.approx import radial, scaler
from rlsuite.approx.features import MAX_TILES, Fourier, Polynomial, Tiles
from rlsuite.approx.network import Network
from rlsuite.arrays import Floats
from rlsuite.policies.export.graph import Graph

_HASH = 2**31 - 1


def _standard(g: Graph, x: str, by: scaler.Scaler) -> str:
    z = g("centred", "Sub", x, g.constant("centre", by.centre))
    z = g("scaled", "Div", z, g.constant("spread", by.spread))
    return g.clip("scaled", z, -scaler.MAX_DEVIATIONS, scaler.MAX_DEVIATIONS)


def _unit(g: Graph, x: str, by: scaler.Scaler) -> str:
    z = g("unit", "Div", g("unit", "Mul", _standard(g, x, by), 0.5), g.constant("reach", by.reach))
    return g.clip("unit", g("unit", "Add", z, 0.5), 0.0, 1.0)


def _log_densities(g: Graph, x: str, basis: radial.RadialBasis) -> str:
    z, precision = _standard(g, x, basis.scaler), basis.precisions
    heights = basis.log_heights - 0.5 * (precision * basis.centres**2).sum(axis=1)
    pull = g("pull", "MatMul", z, g.constant("centres", (precision * basis.centres).T))
    cost = g("cost", "MatMul", g("squares", "Mul", z, z), g.constant("widths", precision.T / 2))
    return g("density", "Add", g("density", "Sub", pull, cost), g.constant("heights", heights))


def cell(g: Graph, x: str, cells: Any) -> str:
    """The row of a tabular agent that discretizes."""
    if isinstance(cells, radial.RadialBasis):
        return g("cell", "ArgMax", _log_densities(g, x, cells))
    sides = cells.sides
    place = g("place", "Whole", g("place", "Mul", _unit(g, x, cells.scaler), 1.0 * sides))
    return odometer(g, g("place", "Min", place, sides - 1), sides)


def odometer(g: Graph, digits: str, sides: np.ndarray) -> str:
    strides = np.append(np.cumprod(sides[:0:-1])[::-1], 1).astype(np.int64)
    return g("state", "Total", g("state", "Mul", digits, g.constant("strides", strides)))


def linear(g: Graph, x: str, features: Any, weights: Floats) -> str:
    """φ(x) · weights, for (features, outputs) weights."""
    matrix = g.constant("weights", weights)
    if isinstance(features, Tiles):
        return g("outputs", "Total", g("active", "Gather", matrix, _tiles(g, x, features)))
    kinds: dict[type, Any] = {
        Polynomial: _polynomial,
        Fourier: _fourier,
        radial.RadialBasis: _bumps,
    }
    return g("outputs", "MatMul", kinds[type(features)](g, x, features), matrix)


def can_write(features: Any) -> bool:
    return type(features) in (Tiles, Polynomial, Fourier, radial.RadialBasis)


def _tiles(g: Graph, x: str, tiles: Tiles) -> str:
    place = g("place", "Mul", _unit(g, x, tiles.scaler), float(tiles.tiles))
    index = g.constant("tilings", np.arange(tiles.width))
    for i, shifts in enumerate(tiles.shifts):
        shifted = g("shifted", "Add", g("coordinate", "Columns", place, [i]), shifts)
        index = g("tile", "Add", g("tile", "Mul", index, tiles.radix), g("tile", "Whole", shifted))
        index = g("tile", "Mod", index, _HASH)
    return g("tile", "Mod", index, MAX_TILES)


def _polynomial(g: Graph, x: str, features: Polynomial) -> str:
    size = len(features.scaler.centre)
    padded = g("padded", "MatMul", _standard(g, x, features.scaler), np.eye(size, size + 1, 1))
    phi = first = g("terms", "Add", padded, np.eye(1, size + 1)[0])
    terms = [[i] for i in range(size + 1)]
    for earlier, last in features.factors[size + 1 :]:
        terms.append([*terms[earlier], last])
    for k, factors in enumerate(
        itertools.zip_longest(*terms, fillvalue=0) if terms[size + 1 :] else ()
    ):
        factor = g("factor", "Columns", first, factors)
        phi = g("terms", "Mul", phi, factor) if k else factor
    return phi


def _fourier(g: Graph, x: str, features: Fourier) -> str:
    orders = np.indices((features.order + 1,) * len(features.scaler.centre)).reshape(-1, features.n)
    frequencies = g.constant("frequencies", math.pi * orders)
    return g("waves", "Cos", g("angles", "MatMul", _unit(g, x, features.scaler), frequencies))


def _bumps(g: Graph, x: str, basis: radial.RadialBasis) -> str:
    logs = _log_densities(g, x, basis)
    power = g("power", "Div", g("power", "Sub", logs, g("top", "ReduceMax", logs)), radial.WIDENING)
    is_near = g("is_near", "Greater", power, float(radial.FAINTEST))
    bumps = g("bumps", "Where", is_near, g("bumps", "Exp", power), 0.0)
    return g("bumps", "Div", bumps, g("total", "ReduceSum", bumps))


def network(g: Graph, x: str, features: Any, net: Network) -> str:
    shapes, signal = list(itertools.pairwise(net.sizes.tolist())), x
    for layer, (m, n) in enumerate(shapes):
        block, is_last = (
            net.weights[net.starts[layer] : net.starts[layer + 1]],
            layer + 1 == len(shapes),
        )
        matrix = (
            block[: m * n].reshape(n, m).T if is_last and layer else block[: m * n].reshape(m, n)
        )
        if layer:
            signal = g("outputs", "MatMul", signal, g.constant("weights", matrix))
        else:
            signal = linear(g, x, features, matrix)
        if net.biased:
            signal = g("outputs", "Add", signal, g.constant("biases", block[m * n :]))
        if not is_last:
            signal = g("hidden", "Tanh", signal) if net.tanh else g("hidden", "Max", signal, 0.0)
    return signal
