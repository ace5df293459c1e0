"""Gives a function from ONNX or PyTorch the plain signature that one from StableHLO has.

The compiler lowers such a function to a pair that take buffers and fences and declare nothing. With
a declaration, callers can name the inputs, and the runtime knows that no input may be changed.
"""

from collections.abc import Sequence

from iree.compiler import ir

from halyard_compile.model import Declared


def _attributes(declared: Declared, kind: ir.Type) -> ir.DictAttr:
    attributes: dict[str, ir.Attribute] = {"iree.abi.name": ir.StringAttr.get(declared.name)}
    if declared.element is not None:
        encoding = ir.RankedTensorType.get(
            ir.RankedTensorType(kind).shape, ir.Type.parse(declared.element)
        )
        attributes["iree.abi.encoding"] = ir.TypeAttr.get(encoding)
    return ir.DictAttr.get(attributes)


def _take_tensor(argument: ir.BlockArgument, kind: ir.Type) -> None:
    """Turns an argument that is a buffer view into a tensor."""
    argument.set_type(kind)
    for user in [use.owner for use in argument.uses]:
        with ir.InsertionPoint(user), user.location:
            if user.operation.name == "hal.buffer_view.dim":
                axis = ir.Operation.create(
                    "arith.constant",
                    results=[ir.IndexType.get()],
                    attributes={"value": user.attributes["index"]},
                )
                replacement = ir.Operation.create(
                    "tensor.dim", results=[ir.IndexType.get()], operands=[argument, axis.result]
                ).result
            else:
                replacement = argument
        user.result.replace_all_uses_with(replacement)
        user.erase()


def declare_main(
    module: ir.Module,
    input_types: Sequence[ir.Type],
    inputs: Sequence[Declared],
    results: Sequence[Declared],
) -> None:
    """Replaces the lowered pair of "main". The function must not write to its inputs."""
    symbols = ir.SymbolTable(module.operation)
    symbols["main"].erase()
    function = symbols["main$async"]
    body = function.regions[0].blocks[0]
    for argument, kind in zip(body.arguments, input_types, strict=False):
        if isinstance(kind, ir.RankedTensorType):
            _take_tensor(argument, kind)

    last_block = list(function.regions[0].blocks)[-1]
    ending = list(last_block.operations)[-1]
    for index, result in enumerate(list(ending.operands)):
        export = result.owner
        ending.operands[index] = export.operands[0]
        if not list(result.uses):
            export.erase()
    for operation in list(last_block.operations):
        if operation.operation.name == "hal.tensor.barrier":
            for result, source in zip(operation.results, operation.operands, strict=False):
                result.replace_all_uses_with(source)
            operation.erase()
        elif operation.operation.name == "hal.fence.signal":
            operation.erase()
    for _fence in range(2):
        body.erase_argument(len(input_types))

    result_types = [result.type for result in ending.operands]
    for name in ("inlining_policy", "iree.abi.model", "iree.abi.stub", "tied_operands"):
        if name in function.attributes:
            del function.attributes[name]
    function.attributes["sym_name"] = ir.StringAttr.get("main")
    function.attributes["function_type"] = ir.TypeAttr.get(
        ir.FunctionType.get(list(input_types), result_types)
    )
    for key, declared, types in (
        ("arg_attrs", inputs, input_types),
        ("res_attrs", results, result_types),
    ):
        each = [_attributes(*pair) for pair in zip(declared, types, strict=True)]
        function.attributes[key] = ir.ArrayAttr.get(each)
