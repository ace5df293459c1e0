"""Compiles for Vulkan, and keeps the kernels' grids within the device's limit.

The compiler lays all of a kernel's workgroups along x. It heeds the limit only if their number is
dynamic, so the device would refuse a kernel over a large static tensor. This stands in for
iree-compile: it pauses the compiler once the kernels are made, and folds those grids into rows.
That has to happen in one process, since a module saved at that point loses its weights.
"""

import math
import os
import sys
from ctypes import c_char_p, c_void_p
from typing import NoReturn

from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.description import DeviceDescription

_PHASE = b"executable-targets"
_UNLIMITED = 2**31 - 1


def command_for(module: ir.Module, device: DeviceDescription) -> list[str] | None:
    """The command to run in place of iree-compile, if a grid may be too large."""
    limit = device.limits.get("max_workgroups", [_UNLIMITED])[0]
    if device.target is None or device.target.backend != "vulkan-spirv" or limit >= _UNLIMITED:
        return None
    types = {value.type for each in graph.walk(module) for value in each.operands}
    shapes = [kind.shape for kind in types if isinstance(kind, ir.RankedTensorType)]
    # No kernel has more workgroups than the largest tensor has elements.
    if all(math.prod(max(extent, 1) for extent in shape) <= limit for shape in shapes):
        return None
    start = f"import sys; sys.path[:] = {sys.path!r}; from {__name__} import main; main({limit})"
    return [sys.executable, "-c", start]


def _read_x_from_rows(executable: ir.Operation, width: int) -> None:
    for address in graph.walk(executable, "spirv.mlir.addressof"):
        if "WorkgroupId" not in str(address.attributes["variable"]):
            continue
        for load in graph.users(address.result):
            for x in graph.users(load.result):
                kind, uses = x.result.type, [(u.owner, u.operand_number) for u in x.result.uses]
                with ir.InsertionPoint.after(x):
                    second = {"indices": ir.Attribute.parse("[1 : i32]")}
                    y = graph.create("spirv.CompositeExtract", [load.result], kind, second)
                    value = {"value": ir.IntegerAttr.get(kind, width)}
                    step = graph.create("spirv.Constant", [], kind, value)
                    start = graph.create("spirv.IMul", [y, step], kind)
                    place = graph.create("spirv.IAdd", [start, x.result], kind)
                for user, operand in uses:
                    user.operands[operand] = place


def _fold(module: ir.Operation, limit: int) -> None:
    for executable in graph.walk(module, "hal.executable"):
        exports = graph.walk(executable, "hal.executable.export")
        endings = graph.walk(exports[0], "hal.return") if len(exports) == 1 else []
        if len(endings) != 1:
            continue
        count, *others = (int(graph.constant_of(each) or 0) for each in endings[0].operands)
        if count <= limit or others != [1, 1]:
            continue
        # If no number of rows divides the count, the kernel's own bound stops the extra workgroups.
        fewest = -(-count // limit)
        rows = next((each for each in range(fewest, limit) if count % each == 0), fewest)
        width = -(-count // rows)
        _read_x_from_rows(executable, width)
        with ir.InsertionPoint(endings[0]):
            endings[0].operands[0] = graph.constant(width)
            endings[0].operands[1] = graph.constant(rows)


def main(limit: int) -> NoReturn:
    """Takes the arguments SOURCE -o OUTPUT FLAG..."""
    from iree.compiler.api import ctypes_dl as api

    source_path, _, output_path, *flags = sys.argv[1:]
    api._initializeGlobalCL("iree-compile", *flags)
    session = api.Session()

    def invocation(end: str) -> api.Invocation:
        made = session.invocation()
        made.enable_console_diagnostics()
        # The library has these functions, but its Python wrapper does not.
        choose_phase = getattr(api._dylib, f"ireeCompilerInvocationSetCompile{end}Phase")
        choose_phase(c_void_p(made._inv_p), c_char_p(_PHASE))
        return made

    with session.context, ir.Location.unknown():
        first, second = invocation("To"), invocation("From")
        succeeded = (
            first.parse_source(api.Source.open_file(session, source_path)) and first.execute()
        )
        if succeeded:
            module = first.export_module()
            _fold(module.operation, limit)
            second.import_module(module)
            succeeded = second.execute()
        if succeeded:
            output = api.Output.open_file(output_path)
            second.output_vm_bytecode(output)
            output.keep().close()
        # Freeing a large module takes long, and the wrappers would do it in the wrong order.
        os._exit(0 if succeeded else 1)
