"""The settings that several agents share."""

from typing import Annotated, Literal

from pydantic import Field, PlainValidator

from rlsuite.agents.parts.schedules import checker
from rlsuite.settings import Gamma, Settings

Rate = Annotated[float | str, PlainValidator(checker(0, 1))]
Alpha = Annotated[
    Rate, Field(description="step size α: a number, or a formula of n, step, episode")
]
Epsilon = Annotated[
    Rate, Field(description="probability ε of a random action: a number or a formula")
]
Lambda = Annotated[float, Field(ge=0, le=1, description="trace decay λ")]
TraceKind = Annotated[
    Literal["replacing", "accumulating"],
    Field(description="with lam: replacing sets a visit's trace to 1, and accumulating adds 1"),
]
StepCount = Annotated[int, Field(ge=1, le=10_000, description="steps m of reward in each target")]
Weighted = Annotated[
    bool, Field(description="off-policy: weighted importance sampling; false is the ordinary kind")
]
LevelCount = Annotated[
    int, Field(ge=2, le=10_000, description="continuous actions: the values tried for each number")
]
EveryVisit = Annotated[
    bool, Field(description="learn from every visit, not an episode's first only")
]


class AgentSettings(Settings):
    gamma: Gamma = 0.99

    def in_use(self) -> dict[str, object]:
        """The settings that have an effect, which are the ones a run records."""
        return dict(self)
