"""Sends parts of a model to the operations that its device offers.

Each block goes through the same steps. `shapes` finds its sizes, and `lifting` turns it into nodes
whose inputs are views. `planning` recognises operations among the nodes, and asks the offers about
each. `emission` then builds the dispatches, and rebuilds the arithmetic between them.
"""

from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.model import Model
from halyard_compile.request import Request
from halyard_compile.routing import dispatch, emission, planning, preparing
from halyard_compile.routing.lifting import Lifted
from halyard_compile.routing.nodes import Operation
from halyard_compile.routing.offers import Offers
from halyard_compile.routing.packing import Packer
from halyard_compile.routing.shapes import Shapes

# The operations whose regions run on the host, and so may hold dispatches.
_CONTROL_FLOW = ("scf.for", "scf.while", "scf.if", "scf.index_switch", "scf.execute_region")


def _blocks(owner: ir.Operation) -> list[ir.Block]:
    """The blocks of a function, with each after those inside it."""
    found = []
    for region in owner.regions:
        for block in region.blocks:
            for child in graph.children(block):
                found += _blocks(child) if child.name in _CONTROL_FLOW else []
            found.append(block)
    return found


def _inline_calls(module: ir.Module) -> None:
    """JAX puts such steps as an activation in functions of their own."""
    if graph.walk(module, "util.call", "func.call"):
        graph.run_passes(module, "inline")


def _note_ranges(model: Model, shapes: Shapes) -> None:
    """Tells the first block of the model's function how long the guards let each axis be."""
    if graph.text_attribute(shapes.block.owner.operation, "sym_name") != "main":
        return
    if shapes.block == graph.body(shapes.block.owner.operation):
        for argument, declared in zip(shapes.block.arguments, model.inputs, strict=False):
            for axis, name in enumerate(declared.size_names):
                if (highest := model.size_ranges.get(name or "", (0, None))[1]) is not None:
                    shapes.limit(argument, axis, highest)


def _describe(operation: Operation) -> str:
    shape = "x".join(str(n) if isinstance(n, int) else "?" for n in operation.result.shape)
    parts: list[str] = [role for role in ("mask", "bias", "residual") if role in operation.operands]
    parts += [operation.activation] if operation.activation else []
    parts += ["gate"] if "gate" in operation.operands else []
    details = ", ".join([*sorted(operation.variants), *parts])
    return f"{operation.name}: {operation.kind} giving {shape}" + f" ({details})" * bool(details)


def apply(model: Model, request: Request) -> None:
    device = request.device
    if request.portable or not device.operations:
        why = "the program is to be portable" if request.portable else "the device offers none"
        model.explanation.append(f"no part runs as one of the device's operations, since {why}")
        return
    _inline_calls(model.module)
    offers = Offers(device, allow_tf32=request.allow_tf32)
    executables, packer = dispatch.Executables(model.module), Packer(model.weights)
    for block in [each for function in graph.functions(model.module) for each in _blocks(function)]:
        preparing.prepare(block)
        shapes = Shapes(block)
        shapes.detach_extents()
        _note_ranges(model, shapes)
        lifted = Lifted(shapes, model.weights)
        plan = planning.plan(lifted, offers)
        lines = {
            node: f"{_describe(choice.operation)} runs as an operation of {device.name}"
            for node, choice in plan.choices.items()
        }
        for operation, why in plan.declined:
            lines[operation.result.root] = f"{_describe(operation)} is compiled, since {why}"
        model.explanation += [lines[node] for node in sorted(lines, key=lambda node: node.serial)]
        if plan.choices:
            model.routed = True
            emission.emit(lifted, plan, executables, packer)
        preparing.remove_unused(block)
    packer.redirect_lookups(model.module)
    where = " on the CPU" * offers.needs_transfers
    model.explanation.append(
        f"the rest runs as compiled kernels{where}, since no operation matches it"
    )
    if model.routed:
        model.flags += dispatch.FLAGS
