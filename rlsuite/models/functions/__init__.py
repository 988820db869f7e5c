"""The exact model of a `step` function, found by running it along every branch of its draws."""

import dataclasses
import inspect
import logging
from collections.abc import Hashable

from rlsuite.errors import NotCompiled, RlsuiteError
from rlsuite.models.functions.search import Search, StateSearch
from rlsuite.models.functions.simulator import FunctionSimulator, Step
from rlsuite.models.mdp import MDP
from rlsuite.models.validation import check_gamma

WORTH_COMPILING = 300_000  # branches, which take Python about as long as compiling does


def model_of_function(
    step: Step, start: Hashable, actions: object, gamma: float, tail: float, max_states: int | None
) -> MDP:
    check_gamma(gamma)
    if not callable(step):
        raise RlsuiteError("step must be a function step(state, action, rng)")
    if not (isinstance(tail, float) and 1e-100 <= tail <= 0.01):
        raise RlsuiteError(f"tail is {tail!r:.40}; it must be a number from 1e-100 to 0.01")
    if not (max_states is None or (isinstance(max_states, int) and max_states > 0)):
        raise RlsuiteError(f"max_states is {max_states!r:.40}; it must be a whole number above 0")
    simulator = FunctionSimulator(step, start, actions, tail)
    search, module = StateSearch(simulator, max_states), inspect.getmodule(step)
    is_ours = bool(module and module.__name__.startswith("rlsuite."))
    try:
        with simulator.blaming():
            search.run(is_ours, WORTH_COMPILING)
            found = _finished(search, is_ours) if search.is_large else search
        mdp = found.model(gamma)
    except RecursionError:  # from comparing or naming a state
        with simulator.blaming():
            raise search.overgrown("it is nested too deeply") from None
    # A state of one number is called what `step` calls it.
    is_named = inspect.isfunction(getattr(step, "func", step))
    parameters = inspect.signature(step).parameters if is_named else ()
    return dataclasses.replace(mdp, state_parts=tuple(parameters)[:1])


def _finished(sample: StateSearch, is_ours: bool) -> Search:
    from rlsuite.models.functions.compiled import compiled_search

    try:
        return compiled_search(sample)
    except NotCompiled as cause:
        if not is_ours:
            note = "%s. So the model is built in Python, which is much slower."
            logging.getLogger("rlsuite").warning(note, cause)
    sample.go_on()
    return sample
