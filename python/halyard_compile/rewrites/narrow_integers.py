"""Widens 8- and 16-bit integers before a matrix multiply, in a kernel of their own.

For Vulkan, the compiler unpacks them as unsigned inside a multiply, whatever the program says.
"""

from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.description import DeviceDescription
from halyard_compile.model import Model
from halyard_compile.rewrites import tensors

_MULTIPLIES = ("linalg.matmul", "linalg.batch_matmul", "linalg.contract")
_CONVERSIONS = ("arith.extsi", "arith.extui", "arith.sitofp", "arith.uitofp")


def _is_narrow(value: ir.Value) -> bool:
    return graph.is_tensor(value) and str(value.type.element_type) in ("i8", "i16")


def _widen_operands(operation: ir.Operation) -> None:
    """Serves named multiplies and generic ones, whose bodies both say how to read each operand."""
    wide = ir.IntegerType.get_signless(32)
    for place, argument in enumerate(graph.body(operation).arguments):
        users = graph.users(argument)
        if not _is_narrow(operation.operands[place]) or len(users) != 1:
            continue
        conversion = users[0]
        if conversion.name not in _CONVERSIONS or conversion.result.type.width < wide.width:
            continue
        extension = "arith.extui" if "ui" in conversion.name else "arith.extsi"
        with tensors.before(operation):
            widened = tensors.convert(operation.operands[place], extension, wide)
        operation.operands[place] = widened
        tensors.keep_in_memory(widened)
        argument.set_type(wide)
        if conversion.result.type == wide:
            conversion.result.replace_all_uses_with(argument)
            conversion.erase()


def _multiplies(operation: ir.Operation) -> bool:
    return operation.name in _MULTIPLIES or (
        operation.name == "linalg.generic"
        and "reduction" in str(operation.attributes["iterator_types"])
        and len(operation.operands) == 3
    )


def widen(model: Model, _: DeviceDescription) -> None:
    operations = graph.walk(model.module, "linalg.generic", *_MULTIPLIES)
    multiplies = list(filter(_multiplies, operations))
    for operation in multiplies:
        _widen_operands(operation)
    # The compiler would fuse these, such as the dequantising of a weight, into a multiply.
    for operation in operations if multiplies else ():
        if tensors.is_elementwise(operation) and any(
            map(_is_narrow, list(operation.operands)[:-1])
        ):
            for value in (*operation.operands, operation.result):
                source = graph.producer(value, "linalg.generic", *_MULTIPLIES)
                if source and not _is_narrow(value) and value.type.rank > 0:
                    tensors.keep_in_memory(value)
