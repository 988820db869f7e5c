"""Numba's pipeline, without the work that rules do not need.

Numba optimises each function and makes machine code of it, and then does so again inside each
caller. Here a function stays as it was written until Python asks for its address.
"""

import contextlib
import gc
import inspect
import logging
from collections.abc import Callable, Iterator
from functools import cache

from llvmlite.binding import ModuleRef
from numba import types
from numba.core import (
    codegen,
    compiler,
    compiler_machinery,
    config,
    environment,
    ir,
    registry,
    targetconfig,
    typed_passes,
    typing,
    untyped_passes,
)
from numba.core.base import BaseContext
from numba.core.codegen import CodeLibrary
from numba.core.types import functions

from rlsuite.jit.exact import ExactLower
from rlsuite.jit.lowering import CheckingLower, RuleLower
from rlsuite.jit.struct import is_ours

# Our own rules have no `with`, no `literal_unroll` and no arithmetic on whole arrays to fuse.
_NEEDLESS = (
    untyped_passes.WithLifting,
    untyped_passes.InlineClosureLikes,
    untyped_passes.MakeFunctionToJitFunction,
    untyped_passes.InlineInlinables,
    untyped_passes.FindLiterallyCalls,
    untyped_passes.LiteralUnroll,
    typed_passes.NopythonRewrites,
)
_PLAIN_DATA = (types.Number, types.Boolean, types.Array, types.BaseTuple, types.RangeType)


class _Library(codegen.JITCodeLibrary):
    _is_emitted = False

    def _optimize_functions(self, module: ModuleRef) -> None:
        """Left until all that it calls has been linked in."""

    def _optimize_final_module(self) -> None:
        # A rule that only this module can call need not be passed the unused parts of its arrays.
        inner = {name for library in self._linking_libraries for name in _rules_in(library)}
        for function in self._final_module.functions:
            if function.name in inner:
                function.linkage = "internal"
        if config.OPT > 1:  # below that, NUMBA_OPT asks for a quick compile
            super()._optimize_functions(self._final_module)
        super()._optimize_final_module()

    def finalize(self) -> None:
        self._finalized = True

    def get_pointer_to_function(self, name: str) -> int:
        self._ensure_finalized()
        if any(function.name == name for function in self._final_module.functions):
            self._emit()
        return super().get_pointer_to_function(name)

    def _get_module_for_linking(self) -> ModuleRef:
        if not isinstance(self.codegen, _Codegen):  # for Numba code that is not a rule
            self._emit()
        return super()._get_module_for_linking()

    def _emit(self) -> None:
        if self._is_emitted:
            return
        # LLVM links in only what is already called, so callers go first.
        self._linking_libraries = [*reversed(_called_by(self, {}))]
        self._is_emitted, self._finalized, self._shared_module = True, False, None
        with _making_code_with(_Codegen):
            super().finalize()
        # A function reaches Python's objects, as `print` must, through its environment.
        for variable in self._final_module.global_variables:
            if env := environment.lookup_environment(variable.name):
                self.codegen.set_env(variable.name, env)


def _rules_in(library: CodeLibrary) -> list[str]:
    if not isinstance(library, _Library) or library._is_emitted:
        return []
    return [each.name for each in library._final_module.functions if not each.is_declaration]


def _called_by(library: CodeLibrary, found: dict[CodeLibrary, None]) -> dict[CodeLibrary, None]:
    """Adds the libraries that it needs, at any depth, each after those that it calls."""
    if isinstance(library, _Library) and not library._is_emitted:
        for called in library._linking_libraries:
            if called not in found:
                _called_by(called, found)[called] = None
    return found


class _Codegen(codegen.JITCPUCodegen):
    def create_library(self, name: str) -> CodeLibrary:
        return _Library(self, name)

    def _function_pass_manager(self, *module: ModuleRef) -> object:
        """A tidying is enough, since the whole module is then optimised in full."""
        return super()._function_pass_manager(*module, opt=1)

    def unserialize_library(self, saved: tuple) -> CodeLibrary:
        with _making_code_with(codegen.JITCPUCodegen):
            return self.unserialize_library(saved)

    def set_env(self, name: str, env: environment.Environment) -> None:
        if self._engine.is_symbol_defined(name):
            super().set_env(name, env)


@contextlib.contextmanager
def _replaced(owner: object, name: str, value: object) -> Iterator[None]:
    usual = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, usual)


def _making_code_with(cls: type) -> contextlib.AbstractContextManager:
    return _replaced(registry.cpu_target.target_context.codegen(), "__class__", cls)


def _remembering_signatures() -> contextlib.AbstractContextManager:
    """Numba tries every meaning of an operator or an index each time that it meets one."""
    usual = functions.BaseFunction.get_call_type
    known = cache(lambda function, context, given: usual(function, context, given, {}))

    def get_call_type(
        function: types.Function, context: typing.Context, given: tuple, named: dict
    ) -> typing.Signature:
        if named or not all(isinstance(each, _PLAIN_DATA) for each in given):
            return usual(function, context, given, named)
        return known(function, context, tuple(given))

    return _replaced(functions.BaseFunction, "get_call_type", get_call_type)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name = "rlsuite_lowering"

    @staticmethod
    def lowering_class(
        context: BaseContext, library: CodeLibrary, about: object, code: ir.FunctionIR, **more: dict
    ) -> RuleLower:
        cls = RuleLower if is_ours(code.func_id.func) else CheckingLower
        cls = ExactLower if "is_exact" in vars(code.func_id.func) else cls
        return cls(context, library, about, code, **more)


@cache
def _announce() -> None:
    """Says once why the program has gone quiet. Loading from the cache needs no pipeline."""
    logging.getLogger("rlsuite").info("Compiling, which takes a few seconds the first time...")


class Pipeline(compiler.CompilerBase):
    def compile_extra(self, function: Callable) -> compiler.CompileResult:
        """Numba's lock is held, so no other thread's compiling is touched."""
        with contextlib.ExitStack() as changes:
            if not isinstance(registry.cpu_target.target_context.codegen(), _Codegen):
                changes.enter_context(_making_code_with(_Codegen))
                changes.enter_context(_remembering_signatures())
            if gc.isenabled():  # Numba makes so many objects that collecting slows it
                gc.disable()
                changes.callback(gc.enable)
            return super().compile_extra(function)

    def define_pipelines(self) -> list[compiler_machinery.PassManager]:
        _announce()
        # Numba compiles a function again for each set of flags that its callers have.
        targetconfig.ConfigStack().top().no_cpython_wrapper = True
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        swap = {typed_passes.NativeLowering: _Lowering}
        function = self.state.func_id.func
        is_plain = is_ours(function) and not any(map(inspect.iscode, function.__code__.co_consts))
        pipeline.passes = [
            (swap.get(step, step), about)
            for step, about in pipeline.passes
            if not (is_plain and step in _NEEDLESS)
        ]
        pipeline.finalize()
        return [pipeline]
