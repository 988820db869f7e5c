"""The settings that several agents share."""

from typing import Annotated

from pydantic import Field, PlainValidator

from rlsuite.agents.parts.schedules import checker
from rlsuite.settings import Gamma, Settings

Rate = Annotated[float | str, PlainValidator(checker(0, 1))]
Alpha = Annotated[Rate, Field(description="step size α: a number, or a formula of n, t, episode")]
Epsilon = Annotated[Rate, Field(description="chance ε of a random action: a number or a formula")]
Lambda = Annotated[float, Field(ge=0, le=1, description="trace decay λ")]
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
