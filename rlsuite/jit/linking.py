"""Makes machine code only for what Python calls.

Numba optimises each function and makes machine code of it, and then does so again inside each
caller. Here a function stays as it was written until its address is asked for.
"""

import contextlib
import gc
from collections.abc import Iterator
from typing import Any

from numba.core import codegen, environment, registry


class _Library(codegen.JITCodeLibrary):
    _is_emitted = False

    def _optimize_functions(self, module: Any) -> None:
        """Left to `_emit`."""

    def _optimize_final_module(self) -> None:
        """Left to `_emit`."""

    def _finalize_final_module(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        if any(function.name == name for function in self._final_module.functions):
            self._emit()
        return super().get_pointer_to_function(name)

    def _get_module_for_linking(self) -> Any:
        if not isinstance(self.codegen, _Codegen):  # for Numba code that is not a rule
            self._emit()
        return super()._get_module_for_linking()

    def _emit(self) -> None:
        if self._is_emitted:
            return
        self._is_emitted, self._shared_module = True, None
        super()._optimize_functions(self._final_module)
        super()._optimize_final_module()
        super()._finalize_final_module()
        # A function reaches Python's objects, as `print` must, through its environment.
        for variable in self._final_module.global_variables:
            if env := environment.lookup_environment(variable.name):
                self.codegen.set_env(variable.name, env)


class _Codegen(codegen.JITCPUCodegen):
    def create_library(self, name: str) -> Any:
        return _Library(self, name)

    def unserialize_library(self, saved: Any) -> Any:
        with _making_code_with(codegen.JITCPUCodegen):
            return self.unserialize_library(saved)

    def set_env(self, name: str, env: Any) -> None:
        if self._engine.is_symbol_defined(name):
            super().set_env(name, env)


@contextlib.contextmanager
def _making_code_with(cls: type) -> Iterator[None]:
    maker = registry.cpu_target.target_context.codegen()
    usual, maker.__class__ = type(maker), cls
    try:
        yield
    finally:
        maker.__class__ = usual


@contextlib.contextmanager
def optimising_once() -> Iterator[None]:
    """Use it only while Numba's lock is held, so that no other thread's compiling is touched."""
    with _making_code_with(_Codegen), contextlib.ExitStack() as after:
        if gc.isenabled():  # Numba makes so many objects that collecting slows it
            gc.disable()
            after.callback(gc.enable)
        yield
