"""Small helpers for walking and building IR, which the stages share."""

import ctypes
from collections.abc import Iterator, Mapping, Sequence

from iree.compiler import ir
from iree.compiler.passmanager import PassManager

FUNCTIONS = ("util.func", "func.func")

_pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def _address_of(operation: ir.Operation) -> int:
    return int(_pointer_in(operation._CAPIPtr, b"iree.compiler.ir.Operation._CAPIPtr"))


# The bindings compare operations by identity, but hash them by their contents. So an operation
# would vanish from each set and dictionary as soon as one of its operands was replaced.
ir.Operation.__hash__ = _address_of


def walk(root: ir.Operation | ir.Module, *names: str) -> list[ir.Operation]:
    """The operations inside `root` in program order, parents first. Names select some of them."""
    found: list[ir.Operation] = []

    def visit(operation: ir.Operation) -> ir.WalkResult:
        if not names or operation.name in names:
            found.append(operation)
        return ir.WalkResult.ADVANCE

    root.operation.walk(visit, ir.WalkOrder.PRE_ORDER)
    return found[1:] if found and found[0] == root.operation else found


def children(block: ir.Block) -> list[ir.Operation]:
    return [each.operation for each in block.operations]


def body(operation: ir.Operation) -> ir.Block:
    """The first block of the first region."""
    return operation.regions[0].blocks[0]


def text_attribute(operation: ir.Operation, name: str) -> str | None:
    if name not in operation.attributes:
        return None
    return str(ir.StringAttr(operation.attributes[name]).value)


def functions(module: ir.Module, *, public: bool = False) -> list[ir.Operation]:
    """The functions that have a body, or only the public ones."""
    return [
        each
        for each in children(module.body)
        if each.name in FUNCTIONS
        and len(each.regions[0].blocks) > 0
        and not (public and text_attribute(each, "sym_visibility") not in (None, "public"))
    ]


def producer(value: ir.Value, *names: str) -> ir.Operation | None:
    """The operation that gives the value, if there is one and it has one of any names given."""
    owner = value.owner
    if isinstance(owner, ir.Block) or (names and owner.operation.name not in names):
        return None
    return owner.operation


def users(value: ir.Value) -> list[ir.Operation]:
    """One entry for each use."""
    return [use.owner.operation for use in value.uses]


def ancestors(operation: ir.Operation) -> Iterator[ir.Operation]:
    """The operations around this one, from the innermost."""
    while (operation := operation.parent) is not None:
        yield operation


def operand_groups(operation: ir.Operation) -> list[list[ir.Value]]:
    """The operands of an operation that has several lists of them, such as inputs and outputs."""
    operands = iter(operation.operands)
    counts = ir.DenseI32ArrayAttr(operation.attributes["operandSegmentSizes"])
    return [[next(operands) for _ in range(count)] for count in counts]


def is_tensor(value: ir.Value) -> bool:
    return isinstance(value.type, ir.RankedTensorType)


def shape(value: ir.Value) -> list[int | None]:
    """A tensor's extents, with None for each dynamic one."""
    return [None if extent < 0 else extent for extent in value.type.shape]


def tensor_type(extents: Sequence[int | None], element: ir.Type) -> ir.RankedTensorType:
    dynamic = ir.ShapedType.get_dynamic_size()
    return ir.RankedTensorType.get([dynamic if n is None else n for n in extents], element)


def literal_of(value: ir.Value) -> ir.Attribute | None:
    """A constant's attribute. The bindings cannot read that of a complex number."""
    operation = producer(value, "arith.constant")
    return (
        None if operation is None or "complex" in str(value.type) else operation.attributes["value"]
    )


def constant_of(value: ir.Value) -> int | float | None:
    """The number that a constant scalar holds, or that every element of a splat holds."""
    attribute = literal_of(value)
    if isinstance(attribute, ir.DenseElementsAttr) and attribute.is_splat:
        attribute = attribute.get_splat_value()
    if isinstance(attribute, ir.FloatAttr):
        return float(attribute.value)
    return int(attribute.value) if isinstance(attribute, ir.IntegerAttr | ir.BoolAttr) else None


def create(
    name: str,
    operands: Sequence[ir.Value],
    result: ir.Type,
    attributes: Mapping[str, ir.Attribute] | None = None,
) -> ir.Value:
    """Builds an operation with one result at the current insertion point."""
    return ir.Operation.create(name, [result], list(operands), dict(attributes or {})).result


def constant(number: int | float, kind: ir.Type | None = None) -> ir.Value:
    """A scalar constant, by default of type index."""
    kind = kind or ir.IndexType.get()
    if isinstance(kind, ir.FloatType):
        return create("arith.constant", [], kind, {"value": ir.FloatAttr.get(kind, number)})
    return create("arith.constant", [], kind, {"value": ir.IntegerAttr.get(kind, int(number))})


def extent(tensor: ir.Value, axis: int) -> ir.Value:
    """The size of one axis, as a value of type index."""
    if (known := shape(tensor)[axis]) is not None:
        return constant(known)
    return create("tensor.dim", [tensor, constant(axis)], ir.IndexType.get())


def empty(extents: Sequence[int | ir.Value], element: ir.Type) -> ir.Value:
    """A tensor with no contents yet."""
    kind = tensor_type([n if isinstance(n, int) else None for n in extents], element)
    return create("tensor.empty", [n for n in extents if not isinstance(n, int)], kind)


def extents(tensor: ir.Value) -> list[int | ir.Value]:
    """A tensor's extents, with a value for each dynamic one."""
    return [extent(tensor, axis) if n is None else n for axis, n in enumerate(shape(tensor))]


def erase_if_unused(operation: ir.Operation) -> None:
    """Erases an operation that nothing uses, and then those that only it used.

    Only operations of dialects with no effects on tensors are erased, and loads of globals.
    """
    pending = [operation]
    while pending:
        each = pending.pop()
        is_pure = each.name.startswith(("arith.", "linalg.", "math.", "tensor.", "affine.apply"))
        if (is_pure or each.name == "util.global.load") and not any(map(users, each.results)):
            sources = {source for value in each.operands if (source := producer(value))}
            each.erase()
            pending = [other for other in pending if other not in sources] + list(sources)


def declared(function: ir.Operation, key: str, index: int) -> dict[str, ir.Attribute]:
    """The attributes of one argument or result. The key is "arg_attrs" or "res_attrs"."""
    if key not in function.attributes:
        return {}
    each = ir.DictAttr(ir.ArrayAttr(function.attributes[key])[index])
    return {each[position].name: each[position].attr for position in range(len(each))}


def set_declared(
    function: ir.Operation, key: str, index: int, name: str, value: ir.Attribute
) -> None:
    kind = ir.TypeAttr(function.attributes["function_type"]).value
    count = len(kind.inputs if key == "arg_attrs" else kind.results)
    every = [ir.DictAttr.get()] * count
    if key in function.attributes:
        every = list(ir.ArrayAttr(function.attributes[key]))
    every[index] = ir.DictAttr.get({**declared(function, key, index), name: value})
    function.attributes[key] = ir.ArrayAttr.get(every)


def run_passes(root: ir.Operation | ir.Module, passes: str) -> None:
    """Runs passes, such as "canonicalize,cse", in this process."""
    PassManager.parse(f"any({passes})").run(root.operation)
