"""A POMDP's solution: its alpha vectors if there are two states, and a small policy as a graph."""

from collections import defaultdict
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import FancyArrowPatch
from matplotlib.path import Path

from rlsuite.arrays import Ints
from rlsuite.models.pomdp import POMDP, unrolled
from rlsuite.palette import FAINT, css
from rlsuite.planning.controller_value import PolicyGraph, product_chain
from rlsuite.planning.solution import Solution
from rlsuite.plotting.style import COLOURS, Figure, literal, styled

MOST_NODES = 24
_EFFORT = 100_000
_COLUMN, _ROW = 2.0, 1.5  # inches between nodes
_Edges = dict[tuple[int, int], list[int]]  # for two nodes, the observations that lead between them


def _pomdp(solution: Solution) -> POMDP:
    assert isinstance(solution.model, POMDP)
    return solution.model


def picture_of(solution: Solution) -> bytes | None:
    figure = figure_of(solution)
    return figure.as_bytes("png") if figure else None


@styled()
def figure_of(solution: Solution) -> Figure | None:
    """None if there are more than two states, and the graph is too large."""
    pomdp, graph = _pomdp(solution), policy_graph(solution)
    has_vectors = pomdp.n_states == 2 and solution.horizon is None
    widths = [5.2] * has_vectors
    if graph:
        places = _places(graph[1], len(graph[0]))
        widths.append(max(4.5, 1.6 + places[:, 0].max()))
    if not widths:
        return None
    height = max(3.8, 2.1 + np.ptp(places[:, 1])) if graph else 3.8
    figure = Figure((sum(widths), height), layout="constrained")
    axes = figure.subplots(1, len(widths), width_ratios=widths, squeeze=False)[0]
    if has_vectors:
        _draw_vectors(axes[0], solution)
    if graph:
        _draw_graph(axes[-1], pomdp, *graph, places)
    return figure


def policy_graph(solution: Solution) -> tuple[Ints, _Edges] | None:
    """Each node's action, and the edges. A node is a belief, and node 0 the first."""
    mdp, controller = unrolled(_pomdp(solution)).mdp, solution.controller()
    graph = PolicyGraph(controller, mdp, True, mdp.legal)
    chain = product_chain(graph, _EFFORT)
    if chain is None or (count := np.count_nonzero(graph.probs.any(axis=1))) > MOST_NODES:
        return None
    edges, n_observations = defaultdict(list), graph.emissions[0].shape[1]
    for edge, after in sorted(graph.edges.items()):
        node, o = edge // (mdp.n_actions * n_observations), edge % n_observations
        edges[node, after].append(o)
    return graph.probs[:count].argmax(axis=1), edges


def _draw_vectors(axes: Axes, solution: Solution) -> None:
    pomdp, belief = _pomdp(solution), np.linspace(0, 1, 1001)
    values = solution.alpha_vectors @ np.stack([1 - belief, belief])
    best, top, named = values.argmax(axis=0), values.max(axis=0), set()
    for i in np.unique(best):
        a = int(solution.actions[i])
        colour, label = COLOURS[a % len(COLOURS)], literal(pomdp.name_of_action(a)[:30])
        axes.plot(belief, values[i], color=colour, linewidth=0.8, alpha=0.6)
        (line,) = axes.plot(belief, np.where(best == i, top, np.nan), color=colour, linewidth=3)
        line.set_label("" if a in named else f" {label}")  # a leading underscore would hide it
        named.add(a)
    room = np.ptp(top) or 1.0
    axes.set(xlim=(0, 1), ylim=(top.min() - 0.6 * room, top.max() + 0.3 * room), ylabel="value")
    axes.set_xlabel(f"belief that the state is {literal(pomdp.name_of_state(1)[:30])}")
    axes.set_title("Alpha vectors; the best is thick")
    axes.legend(loc="upper center", title="first action", framealpha=0.9)


def _places(edges: _Edges, count: int) -> np.ndarray:
    """A column for each number of steps from the start. Nodes are numbered in that order."""
    depth, above = np.zeros(count), np.zeros(count)
    for node, after in sorted(edges, reverse=True):
        if after > node:
            above[after] = node
    for node in range(1, count):
        depth[node] = depth[int(above[node])] + 1
    height = np.zeros(count)
    for column in np.unique(depth):
        members = np.flatnonzero(depth == column)
        members = members[np.argsort(-height[above[members].astype(int)], kind="stable")]
        height[members] = (len(members) - 1) / 2 - np.arange(len(members))
    return np.column_stack([_COLUMN * depth, _ROW * height])


def _draw_graph(axes: Axes, pomdp: POMDP, actions: Ints, edges: _Edges, places: np.ndarray) -> None:
    boxes = []
    for node, a in enumerate(actions.tolist()):
        outline = {"edgecolor": COLOURS[a % len(COLOURS)], "linewidth": 2 if node else 4}
        style = {"boxstyle": "round,pad=0.5", "facecolor": "white", **outline}
        name = literal(pomdp.name_of_action(a)[:16])
        x, y = places[node]
        boxes.append(axes.text(x, y, name, ha="center", va="center", bbox=style, zorder=3))
    for (node, after), seen in edges.items():
        start, end = places[node], places[after]
        arrow: Any = {"arrowstyle": "-|>", "mutation_scale": 14, "color": css(FAINT)}
        if node == after:
            loop = start + np.array([(-0.1, 0.15), (-0.5, 0.8), (0.5, 0.8), (0.1, 0.17)])
            axes.add_patch(FancyArrowPatch(path=Path(loop, [1, 4, 4, 4]), **arrow))
            middle = start + np.array([0, 0.72])
        else:
            middle = (start + end) / 2
            outward = np.array([end[1] - start[1], start[0] - end[0]])
            bow = 0.17 if (after, node) in edges or end[0] <= start[0] else 0.0
            if start[0] - end[0] > 1.5 * _COLUMN:  # a long way back goes round the outside
                bow = -0.42 if outward[1] * middle[1] < 0 else 0.42
            middle += bow / 2 * outward
            if not bow and abs(end[1] - start[1]) > _ROW:  # a steep arrow crosses others midway
                middle = start + 0.25 * (end - start)
            ends = {"patchA": boxes[node].get_bbox_patch(), "patchB": boxes[after].get_bbox_patch()}
            curve = ends | {"connectionstyle": f"arc3,rad={bow}"}
            axes.annotate("", end, start, arrowprops=arrow | curve, zorder=4)
        names = ", ".join(map(pomdp.name_of_observation, seen))
        text = "any" if len(seen) == pomdp.n_observations else literal(names[:24])
        plate = {"facecolor": "white", "edgecolor": "none", "pad": 1}
        look = {"ha": "center", "va": "center", "size": 8, "bbox": plate, "zorder": 5}
        axes.text(middle[0], middle[1], text).set(**look)
    reach = np.abs(places[:, 1]).max() + 0.85
    axes.set(xlim=(-0.7, places[:, 0].max() + 0.7), ylim=(-reach, reach), aspect="equal")
    axes.set_title("The policy, from the thick box; arrows are observations", size=11)
    axes.set_axis_off()
