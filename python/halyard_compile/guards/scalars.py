"""Builds integer arithmetic at the current insertion point."""

from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.guards.expressions import Bounds

# In the order of their numbers in the arith dialect.
PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")


def integer(bits: int) -> ir.Type:
    return ir.IntegerType.get_signless(bits)


def width(kind: ir.Type) -> int | None:
    """The bits of an integer type. Any other type has None."""
    if isinstance(kind, ir.IndexType):
        return 64
    return int(kind.width) if isinstance(kind, ir.IntegerType) and kind.is_signless else None


def type_bounds(kind: ir.Type) -> Bounds:
    bits = width(kind) or 64
    return (0, 1) if bits == 1 else (-(1 << bits - 1), (1 << bits - 1) - 1)


def predicate_of(comparison: ir.Operation) -> str:
    return PREDICATES[int(ir.IntegerAttr(comparison.attributes["predicate"]).value)]


def binary(name: str, left: ir.Value, right: ir.Value | int) -> ir.Value:
    other = graph.constant(right, left.type) if isinstance(right, int) else right
    return graph.create(f"arith.{name}", [left, other], left.type)


def compare(predicate: str, left: ir.Value, right: ir.Value | int) -> ir.Value:
    other = graph.constant(right, left.type) if isinstance(right, int) else right
    number = ir.IntegerAttr.get(integer(64), PREDICATES.index(predicate))
    return graph.create("arith.cmpi", [left, other], integer(1), {"predicate": number})


def select(condition: ir.Value, if_true: ir.Value, if_false: ir.Value) -> ir.Value:
    return graph.create("arith.select", [condition, if_true, if_false], if_true.type)


def convert(value: ir.Value, kind: ir.Type) -> ir.Value:
    """Keeps the sign, but takes a boolean as 0 or 1."""
    if value.type == kind:
        return value
    source, target = width(value.type) or 0, width(kind) or 0
    if target == 1:
        return compare("ne", value, 0)
    if source == 1:
        wide = graph.create("arith.extui", [value], integer(64))
        return convert(wide, kind)
    if ir.IndexType.get() in (value.type, kind):
        return graph.create("arith.index_cast", [value], kind)
    return graph.create("arith.extsi" if source < target else "arith.trunci", [value], kind)


def clamp(index: ir.Value, extent: ir.Value) -> ir.Value:
    return binary("maxsi", binary("minsi", index, binary("subi", extent, 1)), 0)


def is_outside(index: ir.Value, extent: ir.Value) -> ir.Value:
    return binary("ori", compare("slt", index, 0), compare("sge", index, extent))
