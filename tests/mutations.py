"""Breaks each agent and base class, one sign or test at a time: python -m tests.mutations [CLASS...]

Each mutant faces the hand-worked tests in a forked process, as plain Python. No file is changed.
"""

import ast
import contextlib
import inspect
import io
import os
import signal
import sys
from pathlib import Path
from types import CodeType

os.environ["NUMBA_DISABLE_JIT"] = "1"

import pytest

from rlsuite.agents.life_cycle import Learner
from rlsuite.agents.registry import AGENTS, agent_class
from rlsuite.agents.tabular.base import TabularAgent

TESTS = Path(__file__).parent / "agents"
SWAPS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Add, ast.Div: ast.Mult}
NOT_UPDATES = ("setup", "_explain", "_explain_backup", "_account")
SAME_IN_EFFECT = (
    "if not self.rng.random() < 0.5",
    "self.sweeps -= 1",
    "rng.standard_gamma(self.prior_count) - 1e-300",
    "model.reward[i] - doubt * rng.standard_normal()",
)


def mutations(node):
    """Changes `node` in place, describes the change, and undoes it."""
    if isinstance(node, ast.BinOp | ast.AugAssign) and type(node.op) in SWAPS:
        op, node.op = node.op, SWAPS[type(node.op)]()
        yield ast.unparse(node)
        node.op = op
    if isinstance(node, ast.If | ast.IfExp):
        test, node.test = node.test, ast.UnaryOp(ast.Not(), node.test)
        yield f"if {ast.unparse(node.test)}"
        node.test = test


def find_code(code, qualname):
    inner = [each for each in code.co_consts if isinstance(each, CodeType)]
    found = (each if each.co_qualname == qualname else find_code(each, qualname) for each in inner)
    return next(filter(None, found), None)


def mutants(cls):
    path = inspect.getfile(cls)
    tree = ast.parse(Path(path).read_text(encoding="utf-8"))
    body = next(node.body for node in tree.body if getattr(node, "name", "") == cls.__name__)
    for method in body:
        if isinstance(method, ast.FunctionDef) and method.name not in NOT_UPDATES:
            member = vars(cls)[method.name]
            function = getattr(member, "fget", getattr(member, "__wrapped__", member))
            for node in list(ast.walk(method)):
                for change in mutations(node):
                    if change in SAME_IN_EFFECT:
                        continue
                    module = compile(ast.fix_missing_locations(tree), path, "exec")
                    code = find_code(module, function.__qualname__)
                    yield f"line {node.lineno}: {change}", function, code


def passes(tests):
    with contextlib.redirect_stdout(io.StringIO()):
        return not pytest.main(["-x", "--assert=plain", "--tb=no", "-pno:cacheprovider", *tests])


def survives(tests, function, code):
    if pid := os.fork():
        return os.waitpid(pid, 0)[1] == 0
    signal.alarm(120)  # a mutant may loop for ever
    function.__code__ = code
    os._exit(not passes(tests))


def suites(cls, agents):
    """The quick tests of the families that a class belongs to."""
    heirs = [each for each in agents if issubclass(each, cls)]
    folders = {TESTS if issubclass(each, TabularAgent) else TESTS / "approximate" for each in heirs}
    found = [path for folder in sorted(folders) for path in sorted(folder.glob("test_*updates.py"))]
    return (str(TESTS / "test_bases.py"), *map(str, found))


if __name__ == "__main__":
    missed, agents = 0, [*map(agent_class, AGENTS)]
    classes = {c.__name__: c for each in agents for c in each.__mro__ if issubclass(c, Learner)}
    for name in sys.argv[1:] or classes:
        cls = classes[name]
        tests = suites(cls, agents)
        assert passes(tests), f"{tests} fails with nothing broken"
        results = [(change, survives(tests, *mutant)) for change, *mutant in mutants(cls)]
        survivors = [change for change, survived in results if survived]
        print(f"{name}: {len(results) - len(survivors)} of {len(results)} caught", flush=True)
        print("".join(f"  {change}\n" for change in survivors), end="", flush=True)
        missed += len(survivors)
    sys.exit(bool(missed))
