"""Brings a block into the forms that lifting reads, and clears away what is left unused."""

from collections.abc import Callable

from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.routing import affine
from halyard_compile.routing.lifting import PURE
from halyard_compile.routing.nodes import WIDTHS, Tensor
from halyard_compile.routing.polynomials import Size
from halyard_compile.routing.shapes import Shapes
from halyard_compile.routing.tensors import Builder, Indexed, element_of, scalar

_PRODUCTS = ("conv", "matmul", "matvec", "vecmat", "contract")
_ATTENTION = "iree_linalg_ext.attention"
_LOW = float("-inf")


def remove_unused(block: ir.Block) -> None:
    for operation in reversed(graph.children(block)):
        is_pure = operation.name.startswith((*PURE, _ATTENTION)) and len(operation.results) > 0
        if is_pure and not any(map(graph.users, operation.results)):
            operation.erase()


def _starts_from_tensor(operation: ir.Operation) -> bool:
    """Whether it is a product that is added to something other than 0, such as a bias."""
    name = operation.name
    if not name.startswith("linalg.") or not any(part in name for part in _PRODUCTS):
        return False
    if len(operation.results) != 1 or str(operation.result.type.element_type) not in WIDTHS:
        return False
    fill = graph.producer(operation.operands[2], "linalg.fill")
    return graph.constant_of(fill.operands[0] if fill else operation.operands[2]) != 0


def _add_afterwards(operation: ir.Operation, builder: Builder) -> None:
    result = operation.result
    start = Tensor(operation.operands[2], builder.shapes.of(result))
    uses = [(use.owner, use.operand_number) for use in result.uses]
    with ir.InsertionPoint(operation):
        zeros = builder.filled(start.shape, 0.0, element_of(start))
        operation.operands[2] = builder.cast(zeros.value, result.type)
    with ir.InsertionPoint.after(operation):
        inputs = [(each, range(len(start.shape))) for each in (Tensor(result, start.shape), start)]
        total = builder.map(
            inputs, start.shape, element_of(start), lambda *pair: scalar("arith.addf", *pair)
        )
        value = builder.cast(total.value, result.type)
    builder.shapes.copy_shape(result, value)
    for user, position in uses:
        user.operands[position] = value


def _expand_attention(operation: ir.Operation, builder: Builder) -> None:
    """Spells out the compiler's own attention, in which a row with no visible key gives zeros."""
    maps = [affine.index_map(str(each)) for each in operation.attributes["indexing_maps"]]
    loops = [[affine.plain_loop(axis) for axis in each or ()] for each in maps]
    is_plain = None not in maps and all(None not in each for each in loops)
    steps, arguments = graph.children(graph.body(operation)), graph.body(operation).arguments
    if not is_plain or len(steps) > 1 or steps[0].operands[0] != arguments[0]:
        return
    if len(operation.results) != 1 or len(operation.operands) != len(maps):
        return
    scale = operation.operands[3]
    queries, keys, values, *masks, output = (
        (Tensor(value, builder.shapes.of(value)), [loop for loop in each if loop is not None])
        for value, each in zip(operation.operands, loops, strict=True)
        if graph.is_tensor(value)
    )
    if any(str(element_of(each[0])) not in WIDTHS for each in (queries, keys, values, output)):
        return
    f32 = ir.F32Type.get()
    extents: dict[int, Size] = {}
    for tensor, axes in (queries, keys, values, output):
        extents.update(zip(axes, tensor.shape, strict=True))
    rows = [loop for loop in output[1] if loop in queries[1]]
    scores = rows + [loop for loop in keys[1] if loop not in queries[1] and loop not in output[1]]

    def widen(value: ir.Value) -> ir.Value:
        return value if value.type == f32 else graph.create("arith.extf", [value], f32)

    def compute(
        inputs: list[Indexed], axes: list[int], start: float, body: Callable[..., ir.Value]
    ) -> Indexed:
        used = list(dict.fromkeys([*axes, *(loop for _, each in inputs for loop in each)]))
        numbered = [(tensor, [used.index(loop) for loop in each]) for tensor, each in inputs]
        initial = builder.filled([extents[loop] for loop in axes], start, f32)
        return builder.loops(numbered, (initial, range(len(axes))), body), axes

    def multiply_add(a: ir.Value, b: ir.Value, total: ir.Value) -> ir.Value:
        return scalar("arith.addf", total, scalar("arith.mulf", widen(a), widen(b)))

    def adjust(score: ir.Value, *others: ir.Value) -> ir.Value:
        number = graph.constant_of(scale)
        factor = widen(scale) if number is None else graph.constant(number, f32)
        score = scalar("arith.mulf", score, factor)
        if not masks:
            return score
        if isinstance(others[0].type, ir.FloatType):
            return scalar("arith.addf", score, widen(others[0]))
        return scalar("arith.select", others[0], score, graph.constant(_LOW, f32))

    def weigh(power: ir.Value, total: ir.Value, most: ir.Value, _: ir.Value) -> ir.Value:
        equal = {"predicate": ir.IntegerAttr.get(ir.IntegerType.get_signless(64), 1)}
        compared = [most, graph.constant(_LOW, f32)]
        is_empty = graph.create("arith.cmpf", compared, ir.IntegerType.get_signless(1), equal)
        weight = scalar("arith.divf", power, total)
        return scalar("arith.select", is_empty, graph.constant(0.0, f32), weight)

    if any(str(element_of(mask)) not in ("i1", *WIDTHS) for mask, _ in masks):
        return
    with ir.InsertionPoint(operation):
        raw = compute([queries, keys], scores, 0, multiply_add)
        adjusted = compute([raw, *masks], scores, 0, adjust)
        most = compute([adjusted], rows, _LOW, lambda *pair: scalar("arith.maximumf", *pair))
        powers = compute(
            [adjusted, most],
            scores,
            0,
            lambda a, b, _: scalar("math.exp", scalar("arith.subf", a, b)),
        )
        total = compute([powers], rows, 0, lambda *pair: scalar("arith.addf", *pair))
        weights = compute([powers, total, most], scores, 0, weigh)
        result = compute([weights, values], output[1], 0, multiply_add)[0]
        if (kind := element_of(output[0])) != f32:
            inputs = [(result, range(len(result.shape)))]
            result = builder.map(
                inputs, result.shape, kind, lambda x: graph.create("arith.truncf", [x], kind)
            )
        value = builder.cast(result.value, operation.result.type)
    builder.shapes.copy_shape(operation.result, value)
    operation.result.replace_all_uses_with(value)


def prepare(block: ir.Block) -> None:
    operations = graph.children(block)
    attentions = [each for each in operations if each.name == _ATTENTION]
    products = list(filter(_starts_from_tensor, operations))
    if attentions or products:
        builder = Builder(Shapes(block))
        for operation in products:
            with operation.location:
                _add_afterwards(operation, builder)
        for operation in attentions:
            with operation.location:
                _expand_attention(operation, builder)
    remove_unused(block)
