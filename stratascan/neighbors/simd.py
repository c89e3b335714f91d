"""The vector operations of the searches, written on portable LLVM vectors.

LLVM lowers them to AVX-512, AVX2 or NEON. Arrays must be C-contiguous, and no bound is checked.
numba does not promise to keep ``cgutils`` or its contexts, so pyproject.toml caps its version.
"""

from itertools import product
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

LANES = 32  # Points in a tile.
GROUP = 4  # Queries measured against a tile at once.
SLOTS = 8  # Neighbours in one vector of a sorted list.

# Added to the bits of a squared distance in a sorted list. Without it, an entry at distance 0 is
# a denormal float64, which reads as 0 once a library built with -ffast-math has been loaded.
BIAS = 1 << 20

# What is known of a coded vector: its squared length, the size of one step, and its entries' sum.
SQUARE, STEP, TOTAL = range(3)
_DOUBT = 0.1  # An estimate below this share of the two squared lengths is too coarse to use.

intrinsic: Any = extending.intrinsic  # Its type hints count the typing context as an argument.
_I8, _I16, _I32, _I64 = (ir.IntType(bits) for bits in (8, 16, 32, 64))
_F32, _F64 = ir.FloatType(), ir.DoubleType()


class _Emitter:
    """Shorthand for the code of one intrinsic."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.context, self.builder = context, builder
        self.arguments = list(zip(signature.args, values, strict=True))
        self.features = context.codegen().magic_tuple()[2].split(",")

    def integer(self, argument: int) -> Any:
        kind, value = self.arguments[argument]
        return self.context.cast(self.builder, value, kind, types.int64)

    def row(self, argument: int, row: Any) -> tuple[Any, Any]:
        """A pointer to ``array[row]``, and the array's second dimension."""
        kind, value = self.arguments[argument]
        array = self.context.make_array(kind)(self.context, self.builder, value)
        _, *shape = cgutils.unpack_tuple(self.builder, array.shape)
        for size in shape:
            row = self.builder.mul(row, size)
        return self.builder.gep(array.data, [row]), shape[0]

    def vector_at(self, pointer: Any, offset: Any, element: Any, width: int) -> Any:
        address = self.builder.gep(pointer, [offset])
        return self.builder.bitcast(address, ir.VectorType(element, width).as_pointer())

    def load(self, pointer: Any, offset: Any, element: Any, width: int) -> Any:
        return self.builder.load(self.vector_at(pointer, offset, element, width), align=4)

    def splat(self, value: Any, width: int) -> Any:
        blank = ir.Constant(ir.VectorType(value.type, width), None)
        first = self.builder.insert_element(blank, value, _I32(0))
        return self.shuffle(first, blank, [0] * width)

    def call(self, name: str, *values: Any, returns: Any = None, **options: Any) -> Any:
        kind = ir.FunctionType(returns or values[0].type, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}")
        return self.builder.call(function, values, **options)

    def prefetch(self, address: Any) -> None:
        self.call("prefetch.p0", address, _I32(0), _I32(3), _I32(1), returns=ir.VoidType())

    def shuffle(self, left: Any, right: Any, lanes: list[int]) -> Any:
        picks = ir.Constant(ir.VectorType(_I32, len(lanes)), lanes)
        return self.builder.shuffle_vector(left, right, picks)

    def byte_products(self, unsigned: Any, signed: Any) -> Any:
        """Multiply two vectors byte by byte, and add each pair of products in 16 bits."""
        builder, count = self.builder, 2 * signed.type.count
        pairs = ir.VectorType(_I16, count)
        if "+avx2" in self.features:
            name = "x86.avx2.pmadd.ub.sw" if count == 16 else "x86.avx512.pmaddubs.w.512"
            both = (builder.bitcast(v, ir.VectorType(_I8, 2 * count)) for v in (unsigned, signed))
            return self.call(name, *both, returns=pairs)
        eight = self.splat(_I16(8), count)
        high = [builder.bitcast(vector, pairs) for vector in (unsigned, signed)]
        low = [builder.shl(vector, eight) for vector in high]
        products = (
            builder.mul(builder.lshr(u, eight), builder.ashr(s, eight)) for u, s in (low, high)
        )
        return builder.add(*products)


@intrinsic
def measure(
    _: Any, tiles: Any, tile: Any, queries: Any, group: Any, out: Any, row: Any, column: Any
) -> Any:
    """``out[row + i, column + j]`` = squared distance of query ``group[i]`` to the tile's point j.

    Coordinates are subtracted first, so nothing cancels however far they are from the origin.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit = _Emitter(context, builder, signature, values)
        element = context.get_value_type(tiles.dtype)
        source, dimension = emit.row(0, emit.integer(1))
        members = cgutils.unpack_tuple(builder, values[3])
        rows = [emit.row(2, context.cast(builder, q, group.dtype, types.int64))[0] for q in members]
        # Without AVX-512 the sums of a whole tile do not fit in the registers.
        width = LANES if "+avx512f" in emit.features else LANES // 2
        zero = ir.Constant(ir.VectorType(element, width), None)
        for lane in range(0, LANES, width):
            sums = [cgutils.alloca_once_value(builder, zero) for _ in rows]
            with cgutils.for_range(builder, dimension) as loop:
                offset = builder.add(builder.mul(loop.index, _I64(LANES)), _I64(lane))
                points = emit.load(source, offset, element, width)
                for query, total in zip(rows, sums, strict=True):
                    value = builder.load(builder.gep(query, [loop.index]))
                    gap = builder.fsub(points, emit.splat(value, width))
                    square = builder.fmul(gap, gap, flags=["contract"])
                    builder.store(
                        builder.fadd(builder.load(total), square, flags=["contract"]), total
                    )
            offset = builder.add(emit.integer(6), _I64(lane))
            for i, total in enumerate(sums):
                result = builder.load(total)
                if element != _F32:
                    result = builder.fptrunc(result, ir.VectorType(_F32, width))
                target = emit.row(4, builder.add(emit.integer(5), _I64(i)))[0]
                builder.store(result, emit.vector_at(target, offset, _F32, width), align=4)

    return types.void(tiles, tile, queries, group, out, row, column), generate


@intrinsic
def estimate(
    _: Any, tiles: Any, sizes: Any, tile: Any, queries: Any, scales: Any, out: Any, column: Any
) -> Any:
    """``out[i, column + j]`` = about the squared distance of coded query i to the coded tile's
    point j, or 0 if it is too small to estimate.

    Sums wrap around in 16 bits, which does no harm as long as the whole dot product fits.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit = _Emitter(context, builder, signature, values)
        (source, words), of_tile = emit.row(0, emit.integer(2)), emit.row(1, emit.integer(2))[0]
        width = 16 if "+avx512bw" in emit.features else 8
        zero = ir.Constant(ir.VectorType(_I16, 2 * width), None)

        def store(row: int, lane: int, halves: Any) -> None:
            of_query = emit.row(4, _I64(row))[0]
            square, step, total = (
                emit.splat(builder.load(builder.gep(of_query, [_I64(scale)])), width)
                for scale in (SQUARE, STEP, TOTAL)
            )
            squares, steps = (
                emit.load(of_tile, _I64(scale * LANES + lane), _F32, width)
                for scale in (SQUARE, STEP)
            )
            # Add the halves, take off what the points' offset of 128 added, and keep 16 bits.
            halves, sixteen = (
                builder.bitcast(halves, ir.VectorType(_I32, width)),
                emit.splat(_I32(16), width),
            )
            offset = builder.shl(
                builder.fptosi(total, halves.type), emit.splat(_I32(16 + 7), width)
            )
            dot = builder.sub(builder.add(halves, builder.shl(halves, sixteen)), offset)
            dot = builder.sitofp(builder.ashr(dot, sixteen), square.type)
            both = builder.fadd(square, squares)
            result = builder.fsub(
                both, builder.fmul(builder.fmul(dot, steps), builder.fadd(step, step))
            )
            doubted = builder.fcmp_ordered(
                "<", result, builder.fmul(both, emit.splat(_F32(_DOUBT), width))
            )
            result = builder.select(doubted, ir.Constant(result.type, None), result)
            builder.store(
                result,
                emit.vector_at(
                    emit.row(5, _I64(row))[0], builder.add(emit.integer(6), _I64(lane)), _F32, width
                ),
                align=4,
            )

        for first in range(0, LANES, 2 * width):
            places = list(product(range(GROUP), (first, first + width)))
            sums = [cgutils.alloca_once_value(builder, zero) for _ in places]
            with cgutils.for_range(builder, words) as loop:
                line = builder.gep(source, [builder.mul(loop.index, _I64(LANES))])
                for (row, lane), total in zip(places, sums, strict=True):
                    word = builder.load(builder.gep(emit.row(3, _I64(row))[0], [loop.index]))
                    points = emit.load(line, _I64(lane), _I32, width)
                    products = emit.byte_products(points, emit.splat(word, width))
                    builder.store(builder.add(builder.load(total), products), total)
            for (row, lane), total in zip(places, sums, strict=True):
                store(row, lane, builder.load(total))

    return types.void(tiles, sizes, tile, queries, scales, out, column), generate


@intrinsic
def within(_: Any, squares: Any, row: Any, column: Any, limit: Any) -> Any:
    """The bits j of a tile's width for which ``squares[row, column + j] <= limit``."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emit = _Emitter(context, builder, signature, values)
        source = builder.gep(emit.row(0, emit.integer(1))[0], [emit.integer(2)])
        if "+avx" not in emit.features or "+avx512f" in emit.features:
            hits = builder.fcmp_ordered(
                "<=", emit.load(source, _I64(0), _F32, LANES), emit.splat(values[3], LANES)
            )
            return builder.zext(builder.bitcast(hits, ir.IntType(LANES)), _I64)
        bits = _I64(0)  # For AVX2, LLVM would pack the four results with slow shuffles.
        for lane in range(0, LANES, 8):
            part = emit.load(source, _I64(lane), _F32, 8)
            hits = builder.fcmp_ordered("<=", part, emit.splat(values[3], 8))
            byte = builder.zext(builder.bitcast(hits, _I8), _I64)
            bits = builder.or_(bits, builder.shl(byte, _I64(lane)))
        return bits

    return types.int64(squares, row, column, types.float32), generate


@intrinsic
def least(_: Any, squares: Any, row: Any, count: Any) -> Any:
    """The least of ``squares[row, :count]``, which is padded to whole tiles with NaN."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emit = _Emitter(context, builder, signature, values)
        source = emit.row(0, emit.integer(1))[0]
        # As unsigned integers, squares keep their order and NaN comes last.
        lowest = cgutils.alloca_once_value(builder, emit.splat(_I32(-1), LANES))
        with cgutils.for_range_slice(builder, _I64(0), emit.integer(2), _I64(LANES)) as (offset, _):
            bits = emit.load(source, offset, _I32, LANES)
            builder.store(emit.call(f"umin.v{LANES}i32", builder.load(lowest), bits), lowest)
        result = emit.call(f"vector.reduce.umin.v{LANES}i32", builder.load(lowest), returns=_I32)
        return builder.bitcast(result, _F32)

    return types.float32(squares, row, count), generate


@intrinsic
def count_lower(_: Any, table: Any, column: Any, count: Any) -> Any:
    """For a tile's width of j from ``column`` on, set ``table[1, j]`` to the number of values in
    the int32 ``table[0, :count]`` that are lower than ``table[0, j]``."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit = _Emitter(context, builder, signature, values)
        source, target = (emit.row(0, _I64(row))[0] for row in range(2))
        own = emit.load(source, emit.integer(1), _I32, LANES)
        counts = cgutils.alloca_once_value(builder, ir.Constant(own.type, None))
        with cgutils.for_range(builder, emit.integer(2)) as loop:
            other = emit.splat(builder.load(builder.gep(source, [loop.index])), LANES)
            lower = builder.zext(builder.icmp_signed("<", other, own), own.type)
            builder.store(builder.add(builder.load(counts), lower), counts)
        address = emit.vector_at(target, emit.integer(1), _I32, LANES)
        builder.store(builder.load(counts), address, align=4)

    return types.void(table, column, count), generate


@intrinsic
def insert(_: Any, lists: Any, row: Any, square: Any, point: Any) -> Any:
    """Put a point into the sorted ``lists[row]``, whose last entry drops out, with no branch.

    An entry holds the squared distance's bits, plus ``BIAS``, above the point's number. Read as a
    float64 it orders by both, so entry i becomes ``min(entry[i], max(entry[i - 1], new))``.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit = _Emitter(context, builder, signature, values)
        entries, length = emit.row(0, emit.integer(1))
        bits = builder.add(builder.bitcast(values[2], _I32), _I32(BIAS))
        high = builder.shl(builder.zext(bits, _I64), _I64(32))
        new = emit.splat(builder.bitcast(builder.or_(high, emit.integer(3)), _F64), SLOTS)
        previous = cgutils.alloca_once_value(builder, new)
        with cgutils.for_range_slice(builder, _I64(0), length, _I64(SLOTS)) as (offset, _):
            address = emit.vector_at(entries, offset, _F64, SLOTS)
            old = builder.load(address, align=8)
            left = emit.shuffle(builder.load(previous), old, list(range(SLOTS - 1, 2 * SLOTS - 1)))
            pushed = emit.call(f"maxnum.v{SLOTS}f64", left, new, fastmath=("nnan", "nsz"))
            kept = emit.call(f"minnum.v{SLOTS}f64", old, pushed, fastmath=("nnan", "nsz"))
            builder.store(kept, address, align=8)
            builder.store(old, previous)

    return types.void(lists, row, types.float32, point), generate


@intrinsic
def prefetch(_: Any, array: Any, row: Any) -> Any:
    """Start to bring a row of a matrix into the cache."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit = _Emitter(context, builder, signature, values)
        start, length = emit.row(0, emit.integer(1))
        line = _I64(512 // array.dtype.bitwidth)
        end = builder.add(length, builder.sub(line, _I64(1)))  # A row may start within a line.
        with cgutils.for_range_slice(builder, _I64(0), end, line) as (offset, _):
            emit.prefetch(builder.bitcast(builder.gep(start, [offset]), _I8.as_pointer()))

    return types.void(array, row), generate


@intrinsic
def prefetch_line(_: Any, array: Any, row: Any) -> Any:
    """Start to bring the first cache line of ``array[row]`` in; the array may have any layout."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit = _Emitter(context, builder, signature, values)
        held = context.make_array(array)(context, builder, values[0])
        stride = cgutils.unpack_tuple(builder, held.strides)[0]
        start = builder.bitcast(held.data, _I8.as_pointer())
        emit.prefetch(builder.gep(start, [builder.mul(emit.integer(1), stride)]))

    return types.void(array, row), generate


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate


@intrinsic
def bit_count(_: Any, bits: Any) -> Any:
    """The number of set bits."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.ctpop(values[0])

    return types.int64(types.int64), generate


@intrinsic
def from_bits(_: Any, bits: Any) -> Any:
    """The float32 with these bits."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(builder.trunc(values[0], _I32), _F32)

    return types.float32(types.int64), generate
