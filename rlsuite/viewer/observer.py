"""A run as a scene."""

import math
import time
from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np

from rlsuite.agents.explaining import Explainer, Explanation, algorithm_of, equation_of
from rlsuite.agents.parts.schedules import Schedule
from rlsuite.agents.tabular.active_agent import ActiveAgent
from rlsuite.agents.tabular.tabular_agent import TabularAgent
from rlsuite.evaluation.measures import exact_score, known_model
from rlsuite.models.pomdp import pomdp_of
from rlsuite.plotting.learned import AgentReader
from rlsuite.protocols import Predictor
from rlsuite.runs.engines.engine import Transition
from rlsuite.runs.run import Run
from rlsuite.viewer.boards import Stage
from rlsuite.viewer.drawing import number
from rlsuite.viewer.scene import Camera, Caption, EpisodeCurves, Move, Scene

# Scoring a policy in a larger world would stall the picture for seconds at a time.
MOST_STATES_SCORED = 100_000
_MOST_STATES_READ_AT_ONCE = 2000
Result = TypeVar("Result")


class Throttled(Generic[Result]):
    """A reading that may be slow, so is given only a `share` of the time."""

    def __init__(self, read: Callable[[], Result], share: float) -> None:
        self._read, self._share = read, share
        self._step, self._due = -1, -math.inf

    def at(self, step: int, is_urgent: bool) -> Result:
        started = time.monotonic()
        if step != self._step and (is_urgent or started >= self._due):
            self._result, self._step = self._read(), step
            self._due = started + min((time.monotonic() - started) / self._share, 5 / self._share)
        return self._result


def rates_of(agent: Any, obs: object, action: object = None) -> dict[str, float]:
    """α as last used for `action` (or the most tried one), and ε for the next visit to `obs`."""
    explores = isinstance(agent, ActiveAgent) and hasattr(agent.exploration, "epsilon")
    explorer, rates = agent.exploration if explores else agent, {}
    for name, owner, attribute in ("α", agent, "alpha"), ("ε", explorer, "epsilon"):
        if isinstance(rate := getattr(owner, attribute, None), int | float):
            rates[name] = float(rate)
        elif isinstance(rate, Schedule) and not isinstance(agent, TabularAgent):
            rates[name] = rate.at(agent.steps + 1.0, agent.steps + 1.0, agent.episodes + 1.0)
        elif isinstance(rate, Schedule) and obs is not None:
            if agent.encoder.remembers and name == "α":
                continue  # it goes by the visits to a history that is now past
            s = max(agent.here, 0) if agent.encoder.remembers else agent.encoder.index(obs)
            a = None if action is None else agent.action_encoder.index(action)
            n = agent.state_visits[s] + 1 if name == "ε" else alpha_count(agent, s, a)
            rates[name] = agent.rate(rate, max(n, 1))
    return rates


def alpha_count(agent: TabularAgent, s: int, a: int | None) -> int:
    """The n that α goes by for `a`, or for the most tried action."""
    counts = getattr(agent, agent._alpha_counts)[s]
    return counts[a] if a is not None and counts.ndim else counts.max()


class Observer:
    """Follows a run, and makes its scenes."""

    def __init__(self, run: Run, title: str, played: Predictor | None = None) -> None:
        """If a saved agent is being `played`, the run's own agent only stands in for it."""
        self.run, self.title = run, title
        self.agent, self.learns = played or run.agent, played is None
        self._curves = EpisodeCurves()
        self._steps = self._first_step = run.history.steps
        self._obs = self._action = None
        self.last: Transition | None = None  # if the last step was taken alone
        self._explainer: Explainer | None = None
        self._prepared: Explainer | None = None
        self._explanation: Explanation | None = None
        self._set_up()

    def _set_up(self, camera: Camera | None = None) -> None:
        run = self.run
        self._mdp = known_model(self.agent, run.engine.world, run.config.criterion)
        self._stage = Stage(run.engine.world, self._mdp, self.agent, camera)
        self.board, self._reader = self._stage.board, AgentReader(self.agent, self._mdp)
        self._is_by_number = self._mdp and not self._mdp.observation and self._reader.has_rows
        self._tables = Throttled(lambda: self._reader.tables(self._obs), share=0.25)
        self._loss = Throttled(self._policy_loss, share=0.05)

    @property
    def is_small(self) -> bool:
        sized = self._mdp or (self.agent if isinstance(self.agent, TabularAgent) else None)
        return not sized or sized.n_states <= _MOST_STATES_READ_AT_ONCE

    def prepare(self) -> None:
        """Call before a single step that may have to be explained."""
        if self.learns:
            episode = self.run.engine.episode
            self._prepared = Explainer(self.agent, episode and episode.obs)

    @property
    def can_explain(self) -> bool:
        return self.last is not None and (self._explainer is not None or not self.learns)

    def catch_up(self) -> int:
        """Take note of the steps since the last call, and return how many there were."""
        history, engine = self.run.history, self.run.engine
        steps, self._steps = history.steps - self._steps, history.steps
        if not steps:
            return 0
        self.last, self._explanation = engine.last if steps == 1 else None, None
        self._explainer, self._prepared = self._prepared, None
        if self.last:
            self._obs, self._action = self.last.next_obs, self.last.action
        elif engine.episode:
            self._obs, self._action = engine.episode.obs, None
        if self._stage.is_outdated:
            self._set_up(self.board.camera)
        self.board.is_stale = True
        return steps

    def scene(self, *, explains: bool, is_urgent: bool, hint: str = "") -> Scene:
        """Readings that are slow to take may be a little out of date, unless `is_urgent`."""
        run, last = self.run, self.last
        curve = self._curves.of(run.history._returns, run.history._lengths)
        version = self._steps if self.learns or self._mdp is None else 0
        scene = Scene(self.title, self.board, self._tables.at(version, is_urgent), curve=curve)
        scene.figures = self._figures(self._loss.at(version, is_urgent))
        if self._mdp is None and self._obs is not None and scene.tables.n_states:
            # The agent's tables may have grown since they were read.
            row = self._reader.row_of(self._obs)
            scene.state = row if row < scene.tables.n_states else None
        elif self._mdp:
            # Between episodes the agent waits at the start, unless a frame still shows the end.
            shows_end = self.board.own_speed and self._steps > self._first_step
            is_placed = last or run.engine.episode or shows_end
            state = run.engine.world.state(self._obs) if is_placed else None
            scene.state = self._stage.place(
                int(self._mdp.start.argmax() if state is None else state)
            )
            self._stage.add_belief(scene, bool(is_placed))
            if last:
                scene.move = self._stage.move(last.state, last.action, last.next_state)
        equation = equation_of(algorithm_of(self.agent)) if self.learns else ""
        heading = self._heading() if explains or not self.learns else ""
        scene.caption = Caption(heading, equation, "", hint)
        if explains and self.last and self._explainer:
            self._explain(scene, self.last, self._explainer)
        return scene

    def _explain(self, scene: Scene, last: Transition, explainer: Explainer) -> None:
        told = self._explanation = self._explanation or explainer.explain(*last[:6])
        scene.caption = Caption(self._heading(), told.equation, told.numbers, told.note.strip())
        scene.focus = scene.move
        # The agent's numbers for states are the board's only if it sees the states themselves.
        if self._mdp is None or self._is_by_number:
            scene.highlighted = told.backed_up if scene.tables.n_states > 1 else ()
            scene.focus = Move(*told.step) if told.step else scene.move
        if told.step:
            heading = self.board.heading(Move(*told.step)) if self._is_by_number else ""
            scene.caption = scene.caption._replace(heading=heading)

    def _heading(self) -> str:
        last = self.last
        if last is None:
            return ""
        ending = ", the end" if last.terminated else ", out of time" * last.truncated
        if self._mdp is not None:
            move = self._stage.move(last.state, last.action, last.next_state)
            return self.board.heading(move, last.reward) + ending
        s, a, r, s_next = map(brief, last[:4])
        return f"s = {s}     a = {a}     r = {r}     s' = {s_next}{ending}"

    def _figures(self, loss: float) -> list[tuple[str, str]]:
        history, config = self.run.history, self.run.config
        is_open = self.run.engine.episode is not None or not history.episodes
        figures = [
            (_of("episode", config.episodes), f"{history.episodes + is_open:,}"),
            (_of("step", config.steps), f"{history.steps:,}"),
        ]
        if self.learns:
            obs = self.last.obs if self.last else self._obs
            if obs is None and self._mdp is not None and (pomdp := pomdp_of(self._mdp)):
                obs = pomdp.shown(pomdp.blank)
            elif obs is None and self._mdp is not None:
                obs = (self._mdp.observation or int)(int(self._mdp.start.argmax()))
            names = {"α": "α, step size", "ε": "ε, exploration"}
            rates = rates_of(self.agent, obs, self._action)
            figures += [(names[name], number(rate)) for name, rate in rates.items()]
        mean = number(history.mean_return) if history.episodes else "–"
        figures.append((f"mean of last {min(history.episodes, 100) or 100}", mean))
        if not math.isnan(loss):
            name = "loss of gain" if config.criterion == "average" else "policy loss"
            figures.append((name, "∞, never ends" if loss == math.inf else number(loss)))
        return figures

    def _policy_loss(self) -> float:
        if self._mdp is None or self._mdp.n_states > MOST_STATES_SCORED:
            return math.nan
        return exact_score(self.agent, self._mdp, is_hurried=True).policy_loss


def _of(name: str, total: int | None) -> str:
    return f"{name}, of {total:,}" if total else name


def brief(value: Any) -> str:
    """An observation or an action, in a few characters."""
    if isinstance(value, dict):
        return ", ".join(f"{key}={brief(part)}" for key, part in value.items())[:44]
    try:
        numbers = np.ravel(np.asarray(value, np.float64))
    except (TypeError, ValueError):
        return f"{value!s:.30}"
    listed = ", ".join([*(number(x, 2) for x in numbers[:4]), *["…"] * (len(numbers) > 4)])
    return number(numbers[0], 4) if np.ndim(value) == 0 else f"({listed})"
