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
    "optimal_action": Measure(
        "% optimal action",
        +1,
        "The share of the steps since the point before that took an optimal action.",
    ),
    "full_value_error": Measure(
        "value error over all states",
        -1,
        "The root-mean-square error of the learned values of all states that are not terminal.",
    ),
    "start_error": Measure(
        "squared error of the start",
        -1,
        "The squared error of the learned value of the state that an episode starts in.",
    ),
}
OPTIONAL = ("optimal_action", "full_value_error", "start_error")  # columns only where measured
COUNTS = ("episode", "step", "iteration")
EXACT = ("policy_loss", "value_error", "regret", *OPTIONAL)
# What is shown unless others are asked for.
HEADLINE = ("return", "eval_return", "policy_loss", "value_error", "regret")
EVAL_EPISODES = 100  # at a run's last point, unless the experiment gives a number
