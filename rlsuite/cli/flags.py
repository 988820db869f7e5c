"""Every command's flags. One that several commands share is in a class that they inherit.

This imports little, to keep --help quick.
"""

from collections.abc import Collection, Mapping
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, TextIO

import gymnasium as gym
from typer import Argument, Option

import rlsuite
from rlsuite.cli.options import assignments, columns, grid, limits, repeated, wrappers
from rlsuite.cli.output import as_json_text
from rlsuite.errors import RlsuiteError

if TYPE_CHECKING:
    from rlsuite.runs.config import RunConfig
    from rlsuite.runs.folder import SavedRun

_ENV = "A built-in world, a world file, FILE.py:Class, module:Class, or any Gymnasium id."
_AGENT = "A built-in agent, FILE.py, module:Class, or an installed plug-in."
_LOG = "A log: .csv, .tsv, .xlsx, .parquet, .npz, .hdf5 or a Minari folder."
_GAMMA = Option(None, help="The discount.  [default: the world's own, or 0.99]")
_SEED = Option(0, min=0, help="Seeds all that is random.")
_SET = repeated("KEY=VALUE", assignments, "A setting of the agent")
_ENV_SET = repeated("KEY=VALUE", assignments, "A setting of the environment")
_MASKS = Option(None, "--masks", help="Obey the action masks of another library's environment.")
_DISCRETIZE = Option(
    None, metavar="CELLS", help="Make states of a Box: grid:10, kmeans:200, gmm:50."
)
_NEW_RUN = Option(None, metavar="DIR", help="The run's folder.  [default: new, under runs/]")
_RECORD = Option(None, metavar="FILE.gif", help="Record it; needs no display.")
_TREE = Option(None, metavar="DEPTH", help="Find a rule that asks at most this many questions.")
_RENDER = Option(False, "--render", help="Watch it, in a window.")
_TENSORBOARD = Option(False, "--tensorboard", help="Write curves for TensorBoard in the folder.")


class Flags(SimpleNamespace):
    """What a command was given. While it runs, all but its report is printed on stderr."""

    command: str
    stdout: TextIO

    def refuse(self, *names: str, because: str, otherwise: str = "") -> None:
        """Raise if any of these flags was given."""
        cure = f", or {otherwise}" if otherwise else ""
        for name in names:
            if (value := vars(self).get(name)) is not False and value not in (None, {}):
                flag = f"--{name.replace('_', '-')}"
                raise RlsuiteError(f"{flag} {because}; drop {flag}{cure}")

    def config_keys(self, wanted: Collection[str], *settings: str) -> dict[str, Any]:
        """A flag gives the key of its own name. One that is among `settings` wins over --set."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        named = {key: given[key] for key in settings if key in given}
        return {key: given[key] for key in wanted if key in given} | {
            "settings": given.get("set", {}) | named,
            "env_settings": given.get("env_set", {}),
            "wrappers": given.get("wrapper"),
        }

    def run_config(self, *settings: str) -> "RunConfig":
        from rlsuite.runs.config import RunConfig

        keys = self.config_keys(RunConfig.model_fields, *settings)
        return RunConfig().updated(self.command, **keys)

    def saved_run(self, path: Path) -> "SavedRun":
        from rlsuite.runs.folder import SavedRun

        return SavedRun(path, self.agent, self.env, self.wrapper)


class JsonFlag(Flags):
    json: bool = Option(False, "--json", help="Print one JSON object on stdout.")

    def report(self, data: Mapping[str, object], *lines: object) -> None:
        print(*[as_json_text(data)] if self.json else lines, sep="\n", file=self.stdout)


class WorldFlags(Flags):
    env_set: dict[str, Any] = _ENV_SET
    wrapper: list[dict[str, Any]] | None = repeated(
        "NAME:KEY=VALUE,...", wrappers, "One of gymnasium.wrappers or module:Class, with settings"
    )

    ignore: list[str] | None = Option(
        None, metavar="NAME", help="An attribute of a class to leave out of its state; repeat."
    )

    def environment(self) -> gym.Env:
        return self.run_config().environment()


class BudgetFlags(Flags):
    episodes: int | None = Option(
        None, help="Episodes in a run.  [default: the file's, or 10000, which train may raise]"
    )
    steps: int | None = Option(None, help="Steps in a run, in place of episodes.")


class SetupFlags(BudgetFlags, WorldFlags, JsonFlag):
    seed: int | None = Option(None, help="The seed, or the first of several.  [default: 0]")
    gamma: float | None = _GAMMA
    criterion: str | None = Option(
        None, help="discounted, or average for the reward per step.  [default: the agent's own]"
    )
    set: dict[str, Any] = _SET
    max_episode_steps: int | None = Option(
        None, help="Truncate episodes.  [default: the world's limit, or 10000]"
    )
    masks: bool | None = _MASKS


class SavedFlags(Flags):
    """A stored file never runs code, so the code of a run is named again."""

    run: Path = Argument(help="A run's folder.")
    agent: str | None = Option(None, help="The run's plug-in agent, if it has one.")
    env: str | None = Option(None, help="The run's environment, if it is code.")
    wrapper: list[dict[str, Any]] | None = repeated("NAME", wrappers, "A wrapper from a module")


class RunOrWorldFlags(WorldFlags):
    run: Path | None = Argument(None, help="A run's folder, unless --env gives only a world.")
    agent: str | None = SavedFlags.agent
    env: str | None = Option(None, help=f"{_ENV}  [default: the run's]")
    force: bool = Option(False, "--force", help="Replace FILE if it exists.")

    def check_source(self) -> None:
        if self.run:
            self.refuse("gamma", "env_set", because="is not for a run, which has its own settings")
        elif self.agent or not self.env:
            raise RlsuiteError("give a run's folder, or only --env and its settings")


class LogFlags(JsonFlag):
    """Those that settle what a log leaves open."""

    column: dict[str, list[str]] = repeated(
        "ROLE=HEADING,...",
        columns,
        "The log's columns for state, next_state, action, reward, cost, terminated, truncated, "
        "episode, step, propensity or next_mask, where ROLE= means none",
    )
    dates: str | None = Option(
        None, metavar="ORDER", help="For dates like 01/02/25: day-first, month-first or year-first."
    )
    ends: str | None = Option(
        None,
        metavar="HOW",
        help="For episodes that just stop: terminated, truncated, or censored for terminated "
        "except at the log's last time.",
    )
    autoreset: str | None = Option(
        None,
        metavar="MODE",
        help="For a vector's log: next-step (dummy steps), same-step, disabled.",
    )

    def read_log(self, path: Path) -> "rlsuite.Dataset":
        how: dict[str, Any] = {"dates": self.dates, "ends": self.ends, "autoreset": self.autoreset}
        return rlsuite.Dataset.read(path, self.column, **how)


class ExperimentFlags(BudgetFlags, JsonFlag):
    out: Path | None = Option(
        None, metavar="DIR", help="The folder; the same command continues it.  [default: in runs/]"
    )
    workers: int = Option(1, help="Processes to use on this machine.")
    scheduler: str | None = Option(None, metavar="ADDRESS", help="Run on this Dask cluster.")


class RankingFlags(ExperimentFlags, SetupFlags):
    eval_episodes: int | None = Option(
        None,
        help="Episodes to evaluate each final policy.  [default: 100, where there is no model]",
    )
    rank_by: str | None = Option(
        None,
        metavar="MEASURE",
        help="policy_loss, policy_return, success_rate, value_error, regret, return, eval_return, "
        "total_return or length.  [default: policy_loss where the model is known]",
    )
    discretize: str | None = _DISCRETIZE


class TrainFlags(SetupFlags):
    """Train an agent, score it against the optimum, and say why if it has not worked."""

    agent: str | None = Option(None, help=f"{_AGENT} With auto, one is chosen.  [default: q]")
    env: str | None = Option(None, help=f"{_ENV}  [default: grid4x3]")
    config: Path | None = Option(None, metavar="FILE", help="Read options from TOML; flags win.")
    engine: str | None = Option(None, help="auto, compiled or gym.  [default: auto]")
    policy: str | None = Option(None, help="For a passive agent: optimal, random or a saved run.")
    discretize: str | None = _DISCRETIZE
    memory: int | None = Option(
        None, metavar="K", help="A tabular agent's state is its last K observations and actions."
    )
    eval_every: int | None = Option(None, help="Episodes between points of the learning curves.")
    eval_episodes: int = Option(
        20, min=0, max=10**7, help="With no exact score, episodes to evaluate the learned policy."
    )
    out: Path | None = _NEW_RUN
    resume: Path | None = Option(None, metavar="DIR", help="Continue a saved run.")
    render: bool = _RENDER
    record: Path | None = _RECORD
    tensorboard: bool = _TENSORBOARD


class SolveFlags(WorldFlags, JsonFlag):
    """Find a world's optimal policy and values from its model, or from an estimate of it."""

    env: str = Option("grid4x3", help=_ENV)
    method: str = Option(
        "auto",
        help="auto, vi (value iteration, tuned), vi-textbook, pi (policy iteration), "
        "mpi (modified) or lp; for a hidden state, hsvi or qmdp.",
    )
    gamma: float | None = _GAMMA
    criterion: str = Option("discounted", help="discounted, or average for the reward per step.")
    horizon: int | None = Option(None, help="Plan for only this many steps.")
    at_most: dict[str, Any] = repeated("METRIC=LIMIT", limits, "A limit on a metric's mean")
    at_least: dict[str, Any] = repeated("METRIC=LIMIT", limits, "The same, from below")
    vary: dict[str, list] = repeated(
        "KEY=A,B,C", grid, "Solve again at each value of a setting, or of a limit"
    )
    tree: int | None = _TREE
    tol: float = Option(1e-6, help="The largest error allowed in a value.")
    seconds: float | None = Option(None, help="Hidden state: the longest to search.  [default: 30]")
    underlying_mdp: bool = Option(
        False, "--underlying-mdp", help="Hidden state: plan for an agent that sees it."
    )
    q_values: bool = Option(False, "--q-values", help="Print every Q-value too.")
    discretize: str | None = _DISCRETIZE
    steps: int | None = Option(
        None,
        min=1,
        help="Estimate a model from this many steps.  [default: 300000 with --discretize]",
    )
    levels: int | None = Option(
        None, min=2, help="Estimate: values in each dimension of a continuous action.  [default: 3]"
    )
    seed: int | None = Option(None, help="Estimate: seeds the sampling.  [default: 0]")
    masks: bool | None = _MASKS
    out: Path | None = Option(None, metavar="DIR", help="Save the policy as a run, with a report.")
    plot: Path | None = Option(
        None,
        metavar="FILE.png",
        help="Draw --vary, else --tree, else --horizon, or a hidden state's policy.",
    )
    render: bool = _RENDER
    record: Path | None = _RECORD


class CompareFlags(RankingFlags):
    """Rank agents over many seeds, with curves and a report."""

    agents: list[str] | None = Option(
        None,
        "--agents",
        "--agent",
        metavar="A,B:KEY=VALUE,...",
        help="Agents, plug-ins, or the planners vi, vi-textbook, pi, mpi and lp, each with any "
        "settings; repeat for more.",
    )
    env: list[str] = Option(
        ["grid4x3"], metavar="NAME:KEY=VALUE,...", help="A world and any settings; repeat for more."
    )
    seeds: int | None = Option(None, help="Runs of each agent.  [default: 10]")
    sweep: dict[str, list] = repeated("KEY=A,B,C", grid, "Plot against a setting of the agents")
    env_sweep: dict[str, list] = repeated("KEY=A,B,C", grid, "The same for the environments")
    target_loss: float | None = Option(
        None, metavar="LOSS", help="Report the steps and seconds to reach this policy loss."
    )
    points: int | None = Option(None, help="Points on each curve.  [default: 50]")
    tensorboard: bool = _TENSORBOARD


class RunFlags(ExperimentFlags):
    """Run the experiment that a TOML file describes."""

    config: Path = Argument(help="An experiment, or a file for train --config.")
    seeds: int | None = Option(None, help="In place of the file's number of seeds.")
    trust: list[str] | None = Option(None, metavar="NAME", help="Code that the file may import.")
    tensorboard: bool = _TENSORBOARD


class TuneFlags(RankingFlags):
    """Search for an agent's best settings, and confirm them on new seeds."""

    agent: str = Option("q", help=_AGENT)
    env: str = Option("grid4x3", help=_ENV)
    search: list[str] | None = Option(
        None,
        metavar="KEY=SPACE",
        help="LOW..HIGH, log:LOW..HIGH or choices A,B,C; repeat for more.  "
        "[default: alpha=log:0.001..1 and epsilon=0..1]",
    )
    trials: int = Option(
        30, min=1, max=10_000, help="Settings to try, counting those tried before."
    )
    seeds: int = Option(5, help="Runs in each trial.")
    confirm_seeds: int = Option(20, min=1, help="New seeds to confirm the best on.")


class EvalFlags(SavedFlags, LogFlags):
    """Play a saved agent's learned policy and score it, or estimate its value from a log."""

    episodes: int = Option(100, min=1, max=10**7, help="Episodes to play.")
    seed: int = _SEED
    data: Path | None = Option(None, metavar="LOG", help=f"Estimate, and play nothing. {_LOG}")
    method: str | None = Option(
        None, help="With --data: fqe, dr or is.  [default: fqe for finite states, and else dr]"
    )
    gamma: float | None = Option(
        None, help="With --data or --horizon: the discount.  [default: the agent's]"
    )
    horizon: int | None = Option(
        None, min=1, help="Score this many steps, with quantiles and CVaR."
    )
    tree: int | None = _TREE
    plot: Path | None = Option(
        None, metavar="FILE.png", help="Draw the --tree, or else the returns."
    )


class WatchFlags(SavedFlags):
    """Watch a saved agent follow its policy."""

    episodes: int = Option(5, min=1, max=10**7, help="Episodes to play.")
    seed: int = _SEED
    record: Path | None = _RECORD


class PlayFlags(Flags):
    """Drive the agent with the keys, and edit a grid with the mouse."""

    env: str = Option("grid4x3", help=_ENV)
    gamma: float | None = _GAMMA
    env_set: dict[str, Any] = _ENV_SET
    seed: int = _SEED
    out: Path | None = Option(
        None, metavar="FILE.toml", help="Where an edited grid goes.  [default: NAME-edited.toml]"
    )


class PlotFlags(RunOrWorldFlags):
    """Draw a run's policy, values and learning curves, or a world's optimal policy."""

    out: Path = Option(Path("policy.png"), metavar="FILE", help="A .png or .svg file.")
    only: str | None = Option(None, metavar="WHAT", help="For a run: policy, or curves.")
    x: str | None = Option(None, metavar="PART", help="The state variable on the x axis.")
    y: str | None = Option(None, metavar="PART", help="The state variable on the y axis.")
    where: dict[str, Any] = repeated(
        "PART=VALUE", assignments, "One value, or a range like [12,21]"
    )
    gamma: float | None = _GAMMA


class ListFlags(JsonFlag):
    """List the agents and worlds, or the settings of one."""

    name: str | None = Argument(None, help="An agent, a world, a Gymnasium id or a file.")


class CheckFlags(WorldFlags, JsonFlag):
    """Test an agent's interface and learning or, with only --env, look for faults in a world."""

    agent: str | None = Argument(None, help=_AGENT)
    env: str | None = Option(None, help=f"{_ENV}  [default for an agent: grid4x3]")
    set: dict[str, Any] = _SET
    discretize: str | None = _DISCRETIZE


class ExportFlags(RunOrWorldFlags):
    """Write a run's policy, to use without rlsuite, or a finite world, to use again with --env."""

    out: Path | None = Option(
        None, metavar="FILE", help=".csv, .tsv, .pomdp, or for a run .py, .onnx.  [default: stdout]"
    )
    gamma: float | None = _GAMMA


class CollectFlags(RunOrWorldFlags, JsonFlag):
    """Record the steps of a run's policy, or of random actions, for `rlsuite fit`."""

    out: Path = Option(metavar="FILE", help="The .csv or .tsv file to write.")
    steps: int = Option(10_000, min=1, help="Steps to record.")
    epsilon: float = Option(0.1, min=0, max=1, help="With a run: the share of random actions.")
    seed: int = _SEED


class FitFlags(WorldFlags, LogFlags):
    """Learn from a log of steps, without acting, and estimate what the policy is worth."""

    dataset: Path = Argument(help=_LOG)
    agent: str = Option("fqi", help=_AGENT)
    env: str | None = Option(None, help="The data's environment, to score the agent in.")
    seed: int = _SEED
    gamma: float | None = _GAMMA
    set: dict[str, Any] = _SET
    discretize: str | None = _DISCRETIZE
    holdout: float = Option(0.2, help="The share of episodes kept back, to estimate its value by.")
    caution: float = Option(3.0, help="Standard errors by which an action must beat the usual one.")
    allow_untried: bool = Option(False, "--allow-untried", help="Allow actions never logged.")
    keep_log: bool = Option(False, "--keep-log", help="Let the saved agent hold the log's rows.")
    out: Path | None = _NEW_RUN


class DistillFlags(SavedFlags, JsonFlag):
    """Turn a trained agent into a reflex agent, which maps states straight to actions."""

    samples: int = Option(2000, min=1, max=5000, help="States for the teacher to label.")
    episodes: int = Option(20, min=1, max=10**7, help="Episodes to compare the two on.")
    seed: int = _SEED
    set: dict[str, Any] = repeated("KEY=VALUE", assignments, "A setting of the reflex agent")
    out: Path | None = _NEW_RUN
