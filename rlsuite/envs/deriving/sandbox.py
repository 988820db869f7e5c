"""Runs an environment where it can do no harm, and then leaves everything as it was."""

import builtins
import contextlib
import copy
import functools
import gc
import io
import itertools
import logging
import os
import random
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from typing import Any, Self

import gymnasium as gym
import numpy as np

from rlsuite.envs.adapter import global_generators_kept, seed_globals
from rlsuite.envs.deriving import forms
from rlsuite.envs.deriving.forms import ABSENT, Attributes, Form, Forms
from rlsuite.envs.deriving.generators import Reseedable, StandIn
from rlsuite.envs.deriving.inventory import Inventory, Place
from rlsuite.envs.deriving.opaque import SHADOWS, Relevance, is_opaque, shadow
from rlsuite.envs.description import BYSTANDERS, wrappers_of
from rlsuite.models.functions.branches import Branches, Refusal

# Steps that never happened must leave no trace outside the process.
_FORBIDDEN = {
    "waits for input": ["builtins:input"],
    "runs another program": ["os:system", "subprocess:Popen._execute_child"],
    "changes files": ["os:remove", "os:unlink", "os:rename", "os:replace", "os:mkdir"],
    "opens a database": ["sqlite3:connect"],
    "opens a figure": ["matplotlib.pyplot:figure"],
    "uses the network": [f"socket:socket.{x}" for x in ("connect", "send", "sendall", "sendto")],
}
_ONE_AT_A_TIME = threading.RLock()  # since the patches are the whole process's


class Sandbox(contextlib.ExitStack):
    """Every draw goes to `branches` or, with none, to a real generator of the sandbox's own."""

    def __init__(self, env: gym.Env, relevance: Relevance, branches: Branches | None) -> None:
        super().__init__()
        self._env, self._relevance, self._branches = env, relevance, branches
        self.thread: int | None = threading.get_ident()
        classes = [c for each in (*wrappers_of(env), env.unwrapped) for c in type(each).__mro__]
        self.forms = Forms(map(forms.package_of, classes))
        self._seeds = itertools.count(1)
        self._stand_ins: dict[int, object] = {}  # by the ids of what they stand in for

    def __enter__(self) -> Self:
        try:
            self._set_up()
        except BaseException:
            self.close()
            raise
        return self

    def _set_up(self) -> None:
        self.enter_context(_ONE_AT_A_TIME)
        self.enter_context(global_generators_kept())
        found = Inventory(self._env, self.forms)
        self.callback(forms.restore, found.record)
        self.callback(setattr, self, "thread", None)
        self._isolate()
        if self._branches:
            self._patch_generators(self._branches)
            relevance = self._relevance
            relevance.tests_identity = found.tests_identity
            unneeded = (
                name for name, field in relevance.converted if field not in relevance.needed
            )
            shadowed = {"type", *unneeded}
            for namespace, used in found.namespaces.values():
                for name in (shadowed & used) - namespace.keys() - found.compared:
                    self._put(namespace, name, SHADOWS[name])
        else:
            seed_globals(0)
        for slot, value in found.replaceable:
            if (other := self._stand_in(slot, value)) is value:
                continue
            if slot.holder is not None:
                slot.holder[slot.name] = other
            elif self._must_go(value, other):
                kind = type(value).__name__
                raise Refusal(f"{slot.field} holds a {kind} where it cannot be replaced")
        for attributes in found.seeded:
            if not attributes.get("_np_random"):
                attributes["_np_random"] = self._generator(np.random.default_rng)
        for wrapper in wrappers_of(self._env):
            for name in ("step", "reset") if type(wrapper) in BYSTANDERS else ():
                self._put(vars(wrapper), name, vars(wrapper).get(name, getattr(wrapper.env, name)))
        if vars(core := self._env.unwrapped).get("render_mode"):
            core.render_mode = None

    def _must_go(self, value: object, stand_in: object) -> bool:
        """Whether steps that never happened would draw from it, or leave a trace in it."""
        is_harmless = forms.package_of(type(value)) in forms.DRAWING or value is sys.stdout
        is_copied = self.forms[type(value)] == Form.FOREIGN and not is_opaque(stand_in)
        return not (is_harmless or is_copied)

    def __exit__(self, *error: Any) -> bool:
        """Ctrl-C waits, or it would leave stand-ins behind."""
        if threading.current_thread() is not threading.main_thread():
            return bool(super().__exit__(*error))
        caught: list[int] = []
        earlier = signal.signal(signal.SIGINT, lambda number, frame: caught.append(number))
        try:
            return bool(super().__exit__(*error))
        finally:
            signal.signal(signal.SIGINT, earlier)
            if caught:
                signal.raise_signal(signal.SIGINT)

    def copy(self, value: object) -> object:
        with self.paused():
            return copy.deepcopy(value)

    def _put(self, holder: Any, name: str, value: object) -> None:
        self.callback(forms.restore, forms.assigning(holder, {name: holder.get(name, ABSENT)}))
        holder[name] = value

    def _patch(self, owner: Any, name: str, stand_in: Callable[..., object]) -> None:
        """`stand_in` is given the real function first. Other threads get just that."""
        real = getattr(owner, name)

        def call(*given: object, **named: object) -> object:
            if threading.get_ident() != self.thread:
                return real(*given, **named)
            return stand_in(real, *given, **named)

        self._stand_ins[id(real)] = made = shadow(real, call)
        self._put(Attributes(owner) if isinstance(owner, type) else vars(owner), name, made)

    def _isolate(self) -> None:
        self.enter_context(warnings.catch_warnings(action="ignore"))
        if gc.isenabled():  # records are many, and none is garbage
            self.callback(gc.enable)
            gc.disable()
        self._put(vars(sys), "dont_write_bytecode", True)
        self._patch(builtins, "print", _print)
        self._patch(time, "sleep", lambda real, seconds: None)
        self._patch(logging.Logger, "_log", _log)
        self._patch(logging.Logger, "addHandler", lambda *given: None)
        self._patch(builtins, "open", _open)
        self._patch(io, "open", _open)
        for deed, places in _FORBIDDEN.items():
            for module, _, path in (place.partition(":") for place in places):
                *outer, name = path.split(".")
                if module in sys.modules:
                    owner = functools.reduce(getattr, outer, sys.modules[module])
                    self._patch(owner, name, _refusing(f"it {deed}"))

    def _patch_generators(self, branches: Branches) -> None:
        def make(real: Any, seed: object = None) -> object:
            if seed is None or self.forms[type(seed)] == Form.STAND_IN:
                return self._generator(real)
            with self.paused():
                return real(seed)

        def make_for_gymnasium(real: Any, seed: int | None = None) -> object:
            return (self._generator(np.random.default_rng), 0) if seed is None else real(seed)

        self._kinds = {"RandomState": np.random.RandomState(0), "Random": random.Random(0)}
        for module, real in (random, random._inst), (np.random, np.random.mtrand._rand):
            self._stand_ins[id(real)] = stand_in = self._reseedable(real)
            for name, method in [*vars(module).items()]:
                if getattr(method, "__self__", None) is real or name in ("seed", "ranf", "sample"):
                    self._stand_ins[id(method)] = getattr(stand_in, name)
                    self._put(vars(module), name, getattr(stand_in, name))
        if scipy := sys.modules.get("scipy.stats._distn_infrastructure"):
            drawn = property(lambda _: stand_in, lambda d, own: vars(d).update(_random_state=own))
            self._put(Attributes(scipy.rv_generic), "_random_state", drawn)
        for owner, name in (
            (np.random, "default_rng"),
            (np.random, "RandomState"),
            (random, "Random"),
        ):
            self._patch(owner, name, make)
        self._patch(gym.utils.seeding, "np_random", make_for_gymnasium)
        self._patch(random, "_urandom", _refusing("it draws from the system's generator"))

    @contextlib.contextmanager
    def paused(self) -> Any:
        """A generator that is given a seed may first ask the system for another."""
        thread, self.thread = self.thread, None
        try:
            yield
        finally:
            self.thread = thread

    def _reseedable(self, real: object) -> Reseedable:
        assert self._branches
        return Reseedable(real, self._branches, self)

    def _generator(self, kind: Any) -> object:
        """In place of one that `kind` would make."""
        if not self._branches:
            return kind(next(self._seeds))
        real = self._kinds.get(kind.__name__)
        return self._reseedable(real) if real else StandIn(self._branches)

    def _cached_apart(self, cached: Any) -> object:
        """The real cache would keep what it was given here."""

        @functools.wraps(cached.__wrapped__)
        def call(*given: object, **named: object) -> object:
            before = self._branches and self._branches.drawn
            result = cached.__wrapped__(*given, **named)
            if self._branches and self._branches.drawn != before:
                raise Refusal(f"{cached.__name__} remembers its draws")
            return result

        return functools.lru_cache(**cached.cache_parameters())(call)

    def _stand_in(self, slot: Place, value: Any) -> object:
        if id(value) in self._stand_ins:
            return self._stand_ins[id(value)]
        form = self.forms[type(value)]
        if form == Form.CODE:
            if type(value) is type(functools.cache(len)):
                return self._cached_apart(value)
            owner = getattr(value, "__self__", None)
            is_replaced = self.forms[type(owner)] in (Form.GENERATOR, Form.FOREIGN)
            if is_replaced and is_opaque(other := self._stand_in(slot, owner)):
                self._relevance.used.add(slot.field)
                return other
            return getattr(other, value.__name__) if is_replaced else value
        if form == Form.GENERATOR:
            kinds = [kind for kind in _RESEEDABLE if isinstance(value, kind)]
            found = self._generator(kinds[0] if kinds else np.random.default_rng)
        elif forms.pickled(value) is not None:
            found = self.copy(value)
        else:
            self._relevance.uncopyable[slot.field] = type(value)
            found = self._relevance.opaque(frozenset([slot.field]))
        return self._stand_ins.setdefault(id(value), found)


_RESEEDABLE = (random.Random, np.random.RandomState)


def _refusing(cause: str) -> Callable[..., object]:
    def refuse(*given: object, **named: object) -> None:
        raise Refusal(cause)

    return refuse


def _print(real: Any, *given: object, file: Any = None, **named: object) -> None:
    if not any(file is each for each in (None, sys.stdout, sys.stderr)):
        real(*given, file=file, **named)


def _log(real: Any, logger: logging.Logger, *given: object, **named: object) -> None:
    if logger.name == "rlsuite":
        real(logger, *given, **named)


def _open(real: Any, file: object, mode: str = "r", *given: object, **named: object) -> object:
    if set(mode) & set("wax+") and file != os.devnull:
        raise Refusal(f"it writes the file {file}")
    return real(file, mode, *given, **named)
