"""`rng.random()` with no call, where the generator is NumPy's usual one, PCG64.

It steps the very state that NumPy would, so the numbers are the same. A call costs more than the
arithmetic does, since the caller must put its registers away.
"""

import ctypes
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, lowering

_MULTIPLIER = 0x2360ED051FC65DA44385DF649FCCF645
_SYMBOL = "rlsuite_pcg64_next_double"
_WORD, _WIDE, _FLOAT = ir.IntType(64), ir.IntType(128), ir.DoubleType()


def _pcg64_next_double() -> Any:
    """That function's address, if PCG64's state lies in memory as `_next_double` expects."""
    bits = np.random.PCG64(0)
    place = ctypes.c_void_p.from_address(bits.ctypes.state_address).value
    numbers = (bits.state["state"][name].to_bytes(16, "little") for name in ("state", "inc"))
    if place and ctypes.string_at(place, 32) == b"".join(numbers):
        return ctypes.cast(bits.ctypes.next_double, ctypes.c_void_p).value
    return 1  # which is no generator's


# A name, since an address would not hold for another process that loads the code from the cache.
binding.add_symbol(_SYMBOL, _pcg64_next_double())


class DrawingLower(lowering.Lower):
    def lower_call(self, resty: Any, expr: Any) -> Any:
        called = self.typeof(expr.func.name)
        owner, has_arguments = getattr(called, "this", None), expr.args or expr.kws or expr.vararg
        is_generators = isinstance(owner, types.NumPyRandomGeneratorType)
        if is_generators and called.typing_key[1] == "random" and not has_arguments:
            return _uniform(self.context, self.builder, owner, self.loadvar(expr.func.name))
        return super().lower_call(resty, expr)


def _uniform(context: Any, builder: Any, kind: Any, rng: Any) -> Any:
    generator = cgutils.create_struct_proxy(kind)(context, builder, rng)
    bits_kind = types.NumPyRandomBitGeneratorType("bit_generator")
    bits = cgutils.create_struct_proxy(bits_kind)(context, builder, generator.bit_generator)
    function, state = bits.fnptr_next_double, bits.state
    signature = ir.FunctionType(_FLOAT, [_WORD])
    usual = cgutils.get_or_insert_function(builder.module, signature, _SYMBOL)
    result = cgutils.alloca_once(builder, _FLOAT)
    is_usual = builder.icmp_unsigned("==", function, builder.ptrtoint(usual, _WORD))
    with builder.if_else(is_usual, likely=True) as (then, otherwise):
        with then:
            builder.store(_next_double(builder, state), result)
        with otherwise:
            other = builder.inttoptr(function, signature.as_pointer())
            builder.store(builder.call(other, [state]), result)
    return builder.load(result)


def _next_double(builder: Any, address: Any) -> Any:
    """A linear congruential step, whose halves are xored and rotated. O'Neill 2014."""
    place = builder.load(builder.inttoptr(address, _WORD.as_pointer()), typ=_WORD)
    at_state, at_increment = (
        builder.inttoptr(builder.add(place, _WORD(offset)), _WIDE.as_pointer())
        for offset in (0, 16)
    )
    state, increment = (builder.load(at, align=8, typ=_WIDE) for at in (at_state, at_increment))
    state = builder.add(builder.mul(state, _WIDE(_MULTIPLIER)), increment)
    builder.store(state, at_state, align=8)
    high = builder.trunc(builder.lshr(state, _WIDE(64)), _WORD)
    mixed = builder.xor(high, builder.trunc(state, _WORD))
    rotate = builder.module.declare_intrinsic(
        "llvm.fshr", [_WORD], ir.FunctionType(_WORD, [_WORD] * 3)
    )
    drawn = builder.call(rotate, [mixed, mixed, builder.lshr(high, _WORD(58))])
    return builder.fmul(builder.sitofp(builder.lshr(drawn, _WORD(11)), _FLOAT), _FLOAT(2.0**-53))
