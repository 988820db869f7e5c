"""What to run in place of a run that has not worked."""

from rlsuite.agents.auto import choose
from rlsuite.agents.registry import AUTO, name_of
from rlsuite.models.pomdp import pomdp_of
from rlsuite.origin import origin_of
from rlsuite.runs.config import RunConfig
from rlsuite.runs.diagnosis import TIME_LIMIT, Diagnosis, is_passive
from rlsuite.runs.run import Run
from rlsuite.terminal import rounded


def remedy(found: Diagnosis) -> RunConfig:
    """The same run for longer if that is seen to work, and otherwise what `auto` chooses.

    Where that is what has failed, it gets longer too. No agent means: solve the model.
    """
    run, mdp = found.run, found.mdp
    asked = found.asked.updated("train", criterion=run.config.criterion)
    if found.steps_that_work:
        return asked.updated("train", steps=found.steps_that_work)
    if any(each.kind == TIME_LIMIT for each in found.findings):
        asked = asked.model_copy(update={"max_episode_steps": None})
    kept = {name: value for name, value in asked.settings.items() if name in ("gamma", "policy")}
    other = asked.model_copy(update={"settings": kept, "episodes": None, "steps": None})
    if is_passive(run.agent):
        return other.updated("train", agent="td" if run.world.model else "linear-due")
    if not _is_autos_choice(run):
        return other.updated("train", agent=AUTO)
    if mdp and pomdp_of(mdp) and mdp.criterion != "average":
        return other.model_copy(update={"agent": None})
    return other.updated("train", agent=AUTO, steps=rounded(5 * run.history.steps))


def _is_autos_choice(run: Run) -> bool:
    own = origin_of(run.agent).settings
    choice = choose(run.world, own.get("gamma"), run.config.criterion)
    has_settings = all(str(own.get(name)) == str(value) for name, value in choice.settings.items())
    return name_of(run.agent) == choice.agent and has_settings and run.history.steps >= choice.steps
