"""What to run in place of a run that has not worked."""

from typing import Any

from rlsuite.agents.auto import Auto
from rlsuite.agents.registry import AUTO, is_passive, setting_names
from rlsuite.models.pomdp import pomdp_of
from rlsuite.protocols import own_gamma
from rlsuite.runs.config import RunConfig
from rlsuite.runs.diagnosis import TIME_LIMIT, Diagnosis
from rlsuite.terminal import rounded


def remedy(found: Diagnosis) -> RunConfig:
    """The same run for longer if that is seen to work, and otherwise what `auto` chooses.

    Where that is what has failed, it gets longer too. No agent means: solve the model.
    """
    run, mdp = found.run, found.mdp
    asked = found.asked.updated("train", criterion=run.config.criterion)
    if is_passive(run.agent):
        return _steadier(found, asked)
    if found.steps_that_work:
        return asked.updated("train", steps=found.steps_that_work)
    changes: dict[str, Any] = {"settings": _discount(found), "episodes": None, "steps": None}
    other = asked.model_copy(update=changes | {"agent": AUTO})
    is_cut_short = any(each.kind == TIME_LIMIT for each in found.findings)
    if is_cut_short and (unlimited := _without_time_limit(other)) != other:
        return unlimited
    if not found.is_autos_choice:
        return other
    if mdp and pomdp_of(mdp) and mdp.criterion != "average":
        return other.model_copy(update={"agent": None})
    return other.updated("train", steps=rounded(5 * run.history.steps))


def _discount(found: Diagnosis) -> dict[str, float]:
    """It is part of the problem, unless the average reward is what counts."""
    run, gamma = found.run, own_gamma(found.run.agent)
    usual = Auto.Settings().gamma if run.world.gamma is None else run.world.gamma
    is_free = gamma is None or gamma == usual or run.config.criterion == "average"
    return {} if is_free else {"gamma": float(gamma or 0)}


def _without_time_limit(config: RunConfig) -> RunConfig:
    data = config.as_data()
    data.pop("max_episode_steps", None)
    data["env_settings"] = {
        k: v for k, v in config.env_settings.items() if k != "max_episode_steps"
    }
    data["wrappers"] = [w for w in data.get("wrappers", ()) if w["name"] != "TimeLimit"] or None
    return RunConfig.parse("train", data)


def _steadier(found: Diagnosis, asked: RunConfig) -> RunConfig:
    """A passive agent keeps its policies and features, and goes back to its usual step size."""
    settings = {name: value for name, value in asked.settings.items() if name != "alpha"}
    if settings.get("behaviour") is not None and "tdc" in setting_names(type(found.run.agent)):
        settings = {k: v for k, v in settings.items() if k not in ("emphatic", "lam", "beta")}
        settings["tdc"] = True
    return asked.model_copy(update={"settings": settings})
