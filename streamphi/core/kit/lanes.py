"""Operations on sixteen neighbouring array items at once, for use inside kernels.

The blend's loops are too short for LLVM to vectorise by itself, so these spell out the vector
code. It is portable: LLVM maps it to whatever the processor has. `at` is a flat index into a
contiguous array. The order of every sum is fixed, so results don't depend on the caller.
"""

from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 16
_I32 = ir.IntType(32)
_CODES = ir.VectorType(ir.IntType(16), LANES)
_INTS = ir.VectorType(_I32, LANES)
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_DOUBLES = ir.VectorType(ir.DoubleType(), LANES)


class _Code:
    """Writes the instructions of one operation."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.ir = context, builder
        self.types, self.values = signature.args, arguments

    def scalar(self, i: int, kind: Any) -> Any:
        return self.context.cast(self.ir, self.values[i], self.types[i], kind)

    def pointer(self, i: int, vector: Any) -> Any:
        """Arguments i and i + 1 are an array and a flat index."""
        data = self.context.make_array(self.types[i])(self.context, self.ir, self.values[i]).data
        item = self.ir.gep(data, [self.scalar(i + 1, numba.int64)])
        return self.ir.bitcast(item, vector.as_pointer())

    def load(self, i: int, vector: Any = _FLOATS) -> Any:
        return self.ir.load(self.pointer(i, vector), align=2)

    def store(self, i: int, value: Any) -> None:
        self.ir.store(value, self.pointer(i, value.type), align=2)

    def shuffle(self, first: Any, second: Any, order: list[int]) -> Any:
        return self.ir.shuffle_vector(first, second, ir.Constant(_INTS, order))

    def spread(self, i: int, kind: Any = numba.float32, vector: Any = _FLOATS) -> Any:
        one = self.ir.insert_element(vector(ir.Undefined), self.scalar(i, kind), _I32(0))
        return self.shuffle(one, one, [0] * LANES)

    def call(self, name: str, *arguments: Any) -> Any:
        kind = ir.FunctionType(arguments[0].type, [argument.type for argument in arguments])
        return self.ir.call(cgutils.get_or_insert_function(self.ir.module, kind, name), arguments)


def _floats(value: float) -> Any:
    return ir.Constant(_FLOATS, [value] * LANES)


def _ints(value: int) -> Any:
    return ir.Constant(_INTS, [value] * LANES)


def _operation(result: Any, types: tuple[Any, ...], write: Callable[[_Code], Any]) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = write(_Code(context, builder, signature, arguments))
        return context.get_dummy_value() if result is numba.void else value

    return result(*types), generate


def _equal_lanes(_: Any, codes: Any, at: Any, code: Any) -> Any:
    """A mask with bit k set where `codes[at + k] == code`."""

    def write(c: _Code) -> Any:
        equal = c.ir.icmp_unsigned("==", c.load(0, _CODES), c.spread(2, numba.uint16, _CODES))
        return c.ir.zext(c.ir.bitcast(equal, ir.IntType(LANES)), ir.IntType(64))

    return _operation(numba.int64, (codes, at, code), write)


def _copy_lanes(_: Any, out: Any, at: Any, codes: Any, i: Any, pair: Any) -> Any:
    """`out = codes`, with the bits of `pair` added to the first two lanes."""

    def write(c: _Code) -> Any:
        pairs = ir.VectorType(_I32, LANES // 2)
        added = c.ir.insert_element(pairs(None), c.scalar(4, numba.int32), _I32(0))
        c.store(0, c.ir.or_(c.load(2, _CODES), c.ir.bitcast(added, _CODES)))

    return _operation(numba.void, (out, at, codes, i, pair), write)


def _push_lane(_: Any, codes: Any, at: Any, code: Any) -> Any:
    """Move every lane up by one, put `code` first, and return what fell off the end."""

    def write(c: _Code) -> Any:
        old = c.load(0, _CODES)
        c.store(0, c.shuffle(old, c.spread(2, numba.uint16, _CODES), [LANES, *range(LANES - 1)]))
        return c.ir.zext(c.ir.extract_element(old, _I32(LANES - 1)), ir.IntType(64))

    return _operation(numba.int64, (codes, at, code), write)


def _log_ratio(_: Any, out: Any, at: Any, above: Any, i: Any, below: Any, j: Any) -> Any:
    """`out = ln(above / below)`, to within 0.001, for positive numbers."""

    def write(c: _Code) -> Any:
        bits = c.ir.bitcast(c.ir.fdiv(c.load(2), c.load(4)), _INTS)
        exponent = c.ir.sitofp(c.ir.sub(c.ir.lshr(bits, _ints(23)), _ints(127)), _FLOATS)
        mantissa = c.ir.or_(c.ir.and_(bits, _ints(0x7FFFFF)), _ints(0x3F800000))
        m = c.ir.fsub(c.ir.bitcast(mantissa, _FLOATS), _floats(1))
        series = _floats(0.1085)  # A cubic for ln(1 + m) that is exact at 0 and at 1.
        for coefficient in (-0.4015, 0.98614718, 0):
            series = c.ir.fadd(c.ir.fmul(series, m), _floats(coefficient))
        c.store(0, c.ir.fadd(series, c.ir.fmul(exponent, _floats(0.69314718))))

    return _operation(numba.void, (out, at, above, i, below, j), write)


def _add_times(_: Any, total: Any, at: Any, terms: Any, i: Any, factor: Any) -> Any:
    """`total += terms * factor`, in 64 bits. A plain loop over the lanes is eight times slower."""

    def write(c: _Code) -> Any:
        products = c.ir.fmul(c.load(2, _DOUBLES), c.spread(4, numba.float64, _DOUBLES))
        c.store(0, c.ir.fadd(c.load(0, _DOUBLES), products))

    return _operation(numba.void, (total, at, terms, i, factor), write)


def _add_one(_: Any, counts: Any, at: Any, start: Any, stop: Any) -> Any:
    """`counts[at + k] += 1` for each lane k from `start` and before `stop`."""

    def write(c: _Code) -> Any:
        lanes = ir.Constant(_INTS, list(range(LANES)))
        late_enough = c.ir.icmp_signed(">=", lanes, c.spread(2, numba.int32, _INTS))
        early_enough = c.ir.icmp_signed("<", lanes, c.spread(3, numba.int32, _INTS))
        ones = c.ir.select(c.ir.and_(late_enough, early_enough), _floats(1), _floats(0))
        c.store(0, c.ir.fadd(c.load(0), ones))

    return _operation(numba.void, (counts, at, start, stop), write)


def _dot(_: Any, first: Any, i: Any, second: Any, j: Any) -> Any:
    """The sum of the lanes' products."""

    def write(c: _Code) -> Any:
        terms = c.ir.fmul(c.load(0), c.load(2))
        for half in (8, 4, 2, 1):
            terms = c.ir.fadd(terms, c.shuffle(terms, terms, [k ^ half for k in range(LANES)]))
        return c.ir.extract_element(terms, _I32(0))

    return _operation(numba.float32, (first, i, second, j), write)


def _adagrad(
    _: Any, weights: Any, at: Any, inputs: Any, i: Any, error: Any, rate: Any, decay: Any
) -> Any:
    """One AdaGrad step. The weights' squared gradients lie in the sixteen lanes after them."""

    def write(c: _Code) -> Any:
        gradient = c.ir.fmul(c.load(2), c.spread(4))
        place = c.ir.gep(c.pointer(0, _FLOATS), [_I32(1)])
        squares = c.ir.fmul(c.ir.load(place, align=4), c.spread(6))
        # The floor keeps the sums of idle inputs from decaying into slow denormal numbers.
        squares = c.ir.fadd(c.ir.fadd(squares, _floats(1e-6)), c.ir.fmul(gradient, gradient))
        c.ir.store(squares, place, align=4)
        step = c.ir.fdiv(c.ir.fmul(gradient, c.spread(5)), c.call("llvm.sqrt.v16f32", squares))
        c.store(0, c.ir.fadd(c.load(0), step))

    return _operation(numba.void, (weights, at, inputs, i, error, rate, decay), write)


def _count_bits(_: Any, mask: Any) -> Any:
    """How many bits of a mask are set."""
    return _operation(numba.int64, (mask,), lambda c: c.ir.ctpop(c.scalar(0, numba.int64)))


def _prefetch(_: Any, array: Any, at: Any) -> Any:
    """Start fetching an item from memory, so that several waits overlap."""

    def write(c: _Code) -> Any:
        arguments = [c.pointer(0, ir.IntType(8)), _I32(0), _I32(3), _I32(1)]
        kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
        c.ir.call(cgutils.get_or_insert_function(c.ir.module, kind, "llvm.prefetch.p0"), arguments)

    return _operation(numba.void, (array, at), write)


prefetch: Callable[..., None] = intrinsic(_prefetch)
equal_lanes: Callable[..., int] = intrinsic(_equal_lanes)
copy_lanes: Callable[..., None] = intrinsic(_copy_lanes)
push_lane: Callable[..., int] = intrinsic(_push_lane)
log_ratio: Callable[..., None] = intrinsic(_log_ratio)
dot: Callable[..., float] = intrinsic(_dot)
adagrad: Callable[..., None] = intrinsic(_adagrad)
count_bits: Callable[..., int] = intrinsic(_count_bits)
add_one: Callable[..., None] = intrinsic(_add_one)
add_times: Callable[..., None] = intrinsic(_add_times)
