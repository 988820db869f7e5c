"""Step sizes and exploration rates, written as in the books: 0.1, or "60/(59+n)".

A formula may use n (visits so far, counting this one), step and episode, each from 1.
It is parsed into a tree of the nodes below, and never run as Python.
"""

import ast
import functools
import itertools
import math
from collections.abc import Callable

import numpy as np

from rlsuite.jit import Struct, rule

_GRAMMAR = "a schedule is a formula of n, step or episode with + - * / ^ sqrt exp log min max"
_MAX_LENGTH = 200


class Schedule(Struct):
    """A constant, and the base of the other nodes."""

    _is_saved = False  # it is rebuilt from the settings

    def __init__(self, value: float) -> None:
        self.value = value

    @rule
    def at(self, n: float, step: float, episode: float) -> float:
        return self.value


class _Variable(Schedule):
    def __init__(self, which: int) -> None:
        self.which = which

    @rule
    def at(self, n: float, step: float, episode: float) -> float:
        return n if self.which == 0 else step if self.which == 1 else episode


class _Operation(Schedule):
    def __init__(self, left: Schedule, right: Schedule) -> None:
        self.left, self.right = left, right

    @rule
    def at(self, n: float, step: float, episode: float) -> float:
        return self.apply(self.left.at(n, step, episode), self.right.at(n, step, episode))

    apply: Callable[..., float]


def _operation(name: str, apply: Callable[[Schedule, float, float], float]) -> type[_Operation]:
    return type(name, (_Operation,), {"apply": rule(apply), "__module__": __name__})


_Add = _operation("_Add", lambda _, x, y: x + y)
_Sub = _operation("_Sub", lambda _, x, y: x - y)
_Mult = _operation("_Mult", lambda _, x, y: x * y)
_Div = _operation("_Div", lambda _, x, y: x / y)
_Pow = _operation("_Pow", lambda _, x, y: math.pow(x, y))
_Min = _operation("_Min", lambda _, x, y: min(x, y))
_Max = _operation("_Max", lambda _, x, y: max(x, y))
_Sqrt = _operation("_Sqrt", lambda _, x, unused: math.sqrt(x))
_Exp = _operation("_Exp", lambda _, x, unused: math.exp(x))
_Log = _operation("_Log", lambda _, x, unused: math.log(x))

_OPERATORS = {ast.Add: _Add, ast.Sub: _Sub, ast.Mult: _Mult, ast.Div: _Div, ast.Pow: _Pow}
_FUNCTIONS = {
    ("min", 2): _Min,
    ("max", 2): _Max,
    ("sqrt", 1): _Sqrt,
    ("exp", 1): _Exp,
    ("log", 1): _Log,
}
_VARIABLES = {"n": 0, "step": 1, "episode": 2}


def schedule(formula: float | str) -> Schedule:
    if not isinstance(formula, str):
        return Schedule(float(formula))
    if len(formula) > _MAX_LENGTH:
        raise ValueError(f"a schedule has at most {_MAX_LENGTH} characters")
    try:
        text = formula.strip().replace("^", "**").replace("−", "-")
        return _node(ast.parse(text, mode="eval").body)
    except SyntaxError:
        raise ValueError(f'{_GRAMMAR}, such as "60/(59+n)"') from None


def _node(tree: ast.expr) -> Schedule:
    match tree:
        case ast.Constant(value=int() | float() as value):
            return Schedule(float(value))
        case ast.UnaryOp(ast.USub(), ast.Constant(value=int() | float() as value)):
            return Schedule(-float(value))
        case ast.UnaryOp(ast.USub(), operand):
            return _Sub(Schedule(0.0), _node(operand))
        case ast.Name(name) if name in _VARIABLES:
            return _Variable(_VARIABLES[name])
        case ast.Name("t"):
            raise ValueError("write step for t, the count of steps over all episodes")
        case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)](_node(left), _node(right))
        case ast.Call(ast.Name(name), args, []) if (name, len(args)) in _FUNCTIONS:
            return _FUNCTIONS[name, len(args)](*[*map(_node, args), Schedule(0.0)][:2])
    raise SyntaxError


def checker(low: float, high: float) -> Callable[[object], float | str]:
    """A validator for a setting that takes a number or a schedule, from `low` to `high`."""
    limits = f"it must be from {low:g} to {high:g}" if high < math.inf else f"it must be ≥ {low:g}"

    @functools.lru_cache(maxsize=256)
    def check_formula(formula: str) -> str:
        tree = schedule(formula)
        for point in itertools.product([1.0, 2.0, 30.0, 1e3, 1e5, 1e10], repeat=3):
            try:
                value = tree.at(*point)
            except (ArithmeticError, ValueError):
                value = math.nan
            if not low <= value <= high:
                where = "n={:g}, step={:g}, episode={:g}".format(*point)
                raise ValueError(f"{limits}, but is {value:g} at {where}")
        return formula

    def check(given: object) -> float | str:
        if isinstance(given, str):
            return check_formula(given)
        if isinstance(given, bool) or not isinstance(given, int | float | np.number):
            raise ValueError('it must be a number, or a schedule as text, such as "60/(59+n)"')
        if not (low <= given <= high and math.isfinite(given)):
            raise ValueError(limits)
        return float(given)

    return check
