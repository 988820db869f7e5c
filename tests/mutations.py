"""Breaks the agents, one sign or test at a time: python -m tests.mutations [NAME...]

A name is that of an agent's class, a base class, a part or a function. Each mutant runs as plain
Python in a forked process, and faces the hand-worked tests that reach it, the quickest first.
No file is changed.
"""

import ast
import collections
import importlib
import inspect
import os
import signal
import sys
import time
from pathlib import Path
from types import CodeType

os.environ["NUMBA_DISABLE_JIT"] = "1"
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"  # threads do not fork

import pytest

from rlsuite.agents.agent import Agent
from rlsuite.agents.registry import AGENTS, agent_class
from rlsuite.agents.variants import Variant, variants_of

FOLDER = Path(__file__).parent / "agents"
TESTS = (
    "test_bases.py",
    *sorted(FOLDER.rglob("test_*updates.py")),
    "../pomdp/test_memory.py::test_a_state_is_the_last_steps_of_this_episode",
    "../pomdp/test_memory.py::test_acting_without_observing_makes_room",
    "../offline/test_fitting.py::test_steps_taken_at_once_give_the_agent_that_observing_them_gives",
    "../offline/test_fitting.py::test_no_value_is_backed_up_from_an_untried_action",
    "../approx/test_kernels.py",
    "../approx/test_learners.py::test_back_propagation_matches_finite_differences",
    "../approx/test_learners.py::test_the_network_regressor_takes_steps_that_shrink_and_predicts_for_any_number",
    "../approx/test_learners.py::test_the_network_regressor_follows_the_mean_error_of_a_batch",
    "test_exploration.py::test_probabilities_by_hand_and_as_acted",
    "test_exploration.py::test_schedules_count_steps_and_episodes_from_one",
    "approximate/test_engines.py::test_scikit_learns_ridge_takes_the_gym_engine_to_what_least_squares_finds",
    "approximate/test_accounts.py::test_a_differential_agent_shows_the_gain_in_its_target_and_says_when_it_waits",
)
PARTS = "choosing", "distributions", "exploration", "learned_model", "replay", "returns"
NUMERICS = "matrices", "network", "vectors"
# As plain Python the first would take many minutes, and the others repeat their plain twins.
LEFT_OUT = "fits_a_curve and network or test_kernels and compiled"
SWAPS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Add, ast.Div: ast.Mult}
FOR_THE_VIEWER = ("_explain", "explain", "_account", "_waiting")
SAME_IN_EFFECT = (
    # It only keeps a sum from being 0, and its sign cancels in the division by that sum.
    ("PosteriorSampling.draw", "rng.standard_gamma(self.prior_count) - 1e-300"),
    # Likewise, and where it matters the advantages that it scales are 0.
    ("PPO.standardise", "math.sqrt(variance) - 1e-08 * self.unit()"),
    # Each state and action still has a number of its own.
    ("LearnedModel.fill", "s * self.tried.shape[1] - a"),
)


def targets():
    """The kind, the object and the syntax tree of each class and function to break."""
    agents = [*map(agent_class, AGENTS)]
    agents += [each.variant() for cls in agents for each in variants_of(cls.Settings).values()]
    homes = [
        base.__module__
        for cls in agents
        for base in cls.__mro__
        if issubclass(base, Agent | Variant)
    ]
    homes += [f"rlsuite.agents.parts.{part}" for part in PARTS]
    for name in dict.fromkeys([*homes, *(f"rlsuite.approx.{part}" for part in NUMERICS)]):
        module = importlib.import_module(name)
        for tree in ast.parse(inspect.getsource(module)).body:
            if isinstance(tree, ast.ClassDef | ast.FunctionDef):
                found = vars(module)[tree.name]
                is_base = Agent in getattr(found, "__mro__", ())
                yield "agents" if found in agents else "bases" if is_base else "parts", found, tree


def functions(target, tree):
    """Each function as it was written, from under any descriptor, with its syntax tree."""
    if isinstance(tree, ast.FunctionDef):
        yield inspect.unwrap(target), tree
        return
    for method in tree.body:
        if isinstance(method, ast.FunctionDef) and method.name not in FOR_THE_VIEWER:
            member = vars(target)[method.name]
            yield inspect.unwrap(getattr(member, "fget", member)), method


def mutations(node):
    """Changes `node` in place, describes the change, and undoes it."""
    if isinstance(node, ast.BinOp | ast.AugAssign) and type(node.op) in SWAPS:
        op, node.op = node.op, SWAPS[type(node.op)]()
        yield ast.unparse(node)
        node.op = op
    if isinstance(node, ast.If | ast.IfExp):
        test, node.test = node.test, ast.copy_location(ast.UnaryOp(ast.Not(), node.test), node)
        yield f"if {ast.unparse(node.test)}"
        node.test = test


def find_code(code, qualname):
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    found = (each if each.co_qualname == qualname else find_code(each, qualname) for each in inner)
    return next(filter(None, found), None)


def mutants(target, tree):
    for function, definition in functions(target, tree):
        name, path = function.__qualname__, function.__code__.co_filename
        for node in [node for statement in definition.body for node in ast.walk(statement)]:
            for change in mutations(node):
                if (name, change) not in SAME_IN_EFFECT:
                    code = find_code(compile(ast.Module([tree], []), path, "exec"), name)
                    yield f"{function.__name__}, line {node.lineno}: {change}", function, code


def passes(test):
    test.ihook.pytest_runtest_protocol(item=test, nextitem=None)
    return not test.session.testsfailed


def survey(tests):
    """For each function's code, the tests that call it and their seconds, the quickest first."""
    reach, called, timed = collections.defaultdict(list), set(), []
    for test in tests:
        start = time.process_time()
        sys.settrace(lambda frame, *_: called.add(frame.f_code))
        passed = passes(test)
        sys.settrace(None)
        if not passed:
            pytest.exit(f"{test.nodeid} fails with nothing broken")
        timed.append((time.process_time() - start, test, called.copy()))
        called.clear()
    for seconds, test, codes in sorted(timed, key=lambda each: each[0]):
        for code in codes:
            reach[code].append((test, seconds))
    return reach


def survives(tests, function, code):
    if pid := os.fork():
        return os.waitpid(pid, 0)[1] == 0
    function.__code__ = code
    for test, seconds in tests:
        # A mutant may loop for ever. This counts processor time, so a busy machine catches none.
        signal.setitimer(signal.ITIMER_PROF, 1 + 5 * seconds)
        if not passes(test):
            os._exit(1)
    os._exit(0)


class Mutator:
    """Takes over pytest's loop, so that the tests are collected only once."""

    def __init__(self, chosen):
        self.chosen = chosen

    def pytest_runtestloop(self, session):
        if session.testsfailed:
            return None  # pytest reports what it could not collect
        session.config.pluginmanager.unregister(name="terminalreporter")
        reach, caught, made = survey(session.items), collections.Counter(), collections.Counter()
        for kind, target, tree in self.chosen:
            results = [
                (change, survives(reach[function.__code__], function, code))
                for change, function, code in mutants(target, tree)
            ]
            survivors = [f"  {change}" for change, survived in results if survived]
            n = len(results) - len(survivors)
            caught[kind] += n
            made[kind] += len(results)
            if results:
                print(
                    f"{tree.name}: {n} of {len(results)} caught", *survivors, sep="\n", flush=True
                )
        print("In all:", ", ".join(f"{kind} {caught[kind]} of {made[kind]}" for kind in made))
        session.testsfailed = made.total() - caught.total()
        return True


def stale_exemptions():
    """The entries of `SAME_IN_EFFECT` that no line of the source gives rise to any more."""
    changes = {
        (function.__qualname__, change)
        for _, target, tree in targets()
        for function, definition in functions(target, tree)
        for node in ast.walk(definition)
        for change in mutations(node)
    }
    return [entry for entry in SAME_IN_EFFECT if entry not in changes]


def main(names):
    if stale := stale_exemptions():
        return f"SAME_IN_EFFECT names lines that are gone: {stale}"
    chosen = [(kind, it, tree) for kind, it, tree in targets() if not names or tree.name in names]
    if unknown := set(names) - {tree.name for *_, tree in chosen}:
        return f"there is no class or function named {', '.join(sorted(unknown))}"
    options = ["-qq", "--capture=no", "--assert=plain", "--tb=native", "-pno:cacheprovider"]
    options += ["-k", f"not ({LEFT_OUT})"]
    return pytest.main([*options, *(str(FOLDER / test) for test in TESTS)], [Mutator(chosen)])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
