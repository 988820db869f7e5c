"""The measures taken at each point of a run, in the order of their columns."""

from typing import NamedTuple


class Measure(NamedTuple):
    title: str
    sign: int  # +1 where more is better
    meaning: str


MEASURES = {
    "return": Measure(
        "return",
        +1,
        "The undiscounted reward of a training episode, averaged since the point before. "
        "It includes the cost of exploring.",
    ),
    "length": Measure(
        "steps per episode",
        -1,
        "The length of a training episode, averaged since the point before.",
    ),
    "total_return": Measure("total return", +1, "The reward of all finished episodes so far."),
    "eval_return": Measure(
        "return of the learned policy",
        +1,
        "The mean undiscounted reward of separate episodes, in which the agent does not learn.",
    ),
    "policy_loss": Measure(
        "policy loss",
        -1,
        "The optimal start value less that of the learned policy, computed exactly from the model.",
    ),
    "value_error": Measure(
        "value error",
        -1,
        "The root-mean-square error of the learned state values, over the states visited.",
    ),
    "regret": Measure(
        "regret", -1, "The value given up by the actions taken so far: the sum of V*(s) − Q*(s,a)."
    ),
}
COUNTS = ("episode", "step", "iteration")
EXACT = ("policy_loss", "value_error", "regret")
HEADLINE = ("return", "eval_return", *EXACT)  # what is shown unless others are asked for
