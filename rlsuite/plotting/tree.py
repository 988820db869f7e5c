"""A decision tree, drawn from left to right so that a deep one is tall and stays legible."""

import itertools
import textwrap

from rlsuite.arrays import Ints
from rlsuite.palette import BACKGROUND, FAINT, PALE, css
from rlsuite.plotting.style import Figure, literal, styled
from rlsuite.policies.trees.nodes import Leaf, Node
from rlsuite.policies.trees.text import Wording
from rlsuite.policies.trees.tree import Tree

_WIDTH = 28  # of a box, in characters


@styled()
def figure_of(tree: Tree) -> Figure:
    figure, words = Figure(layout="constrained"), Wording(tree.rows, tree.root)
    axes, places = figure.subplots(), itertools.count()

    def draw(node: Node, rows: Ints, x: int) -> float:
        if isinstance(node, Leaf):
            y: float = next(places)
            action, meaning = words.leaf(node, rows)
            text, colour = _wrapped(f"({action})" if meaning else f"action: {action}"), PALE
            text = f"action: {meaning}\n{text}" if meaning else text
            text += f"\n{_wrapped(otherwise)}" if (otherwise := words.otherwise(node, rows)) else ""
        else:
            holds = tree.rows.holds(node.variable, node.cut, rows)
            ends = draw(node.yes, rows[holds], x + 1), draw(node.no, rows[~holds], x + 1)
            y, colour = sum(ends) / 2, BACKGROUND
            text = _wrapped(words.test(node).replace(" <= ", " ≤ ").replace(" == ", " = ") + "?")
            for end, answer in zip(ends, ("yes", "no"), strict=True):
                axes.plot([x, x, x + 1], [y, end, end], color=css(FAINT), lw=1, zorder=1)
                axes.text(
                    x + 0.47, end - 0.03, answer, ha="right", va="bottom", size=9, c=css(FAINT)
                )
        box = {"boxstyle": "round,pad=0.45", "facecolor": css(colour), "edgecolor": css(FAINT)}
        axes.text(x, y, literal(text), ha="center", va="center", size=10, bbox=box)
        return y

    draw(tree.root, tree.rows.live, 0)
    leaves, width = next(places), max(2.7 * (tree.depth + 1), 7)
    notes = [*words.definitions, tree.verdict]
    note = "\n".join(textwrap.fill(each, int(13 * width)) for each in notes)
    figure.supxlabel(literal(note), size=9)
    figure.set_size_inches(width, 1.05 * leaves + 0.2 * note.count("\n") + 0.5)
    axes.set(xlim=(-0.5, tree.depth + 0.5), ylim=(leaves - 0.5, -0.5))
    axes.set_axis_off()
    return figure


def _wrapped(text: str) -> str:
    return textwrap.fill(text, _WIDTH, max_lines=3, placeholder="…")
