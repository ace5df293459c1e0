"""Moves a function's checks ahead of its other work, so that a refused call changes no state."""

from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.guards.checks import CHECK

_WRITERS = ("util.global.store", "util.global.store.indirect", "hal.tensor.alias")
_MOVABLE = (
    "affine.",
    "arith.",
    "complex.",
    "flow.tensor.",
    "iree_linalg_ext.",
    "linalg.",
    "math.",
    "scf.",
    "tensor.",
    "util.assume.",
    "util.global.load",
    "util.optimization_barrier",
    CHECK,
)
# These work in the memory of one operand, if nothing needs its old contents.
_IN_PLACE = {"iree_linalg_ext.scatter": -1, "tensor.insert_slice": 1, "flow.tensor.update": 0}


def changes_state(function: ir.Operation) -> bool:
    count = len(graph.body(function).arguments)
    stores = any(
        "iree.abi.output" in graph.declared(function, "arg_attrs", n) for n in range(count)
    )
    return stores or bool(graph.walk(function, *_WRITERS))


def _forward_stores(operations: list[ir.Operation]) -> None:
    """Replaces a load that follows a store, so that no check depends on the store."""
    stored: dict[ir.Attribute, ir.Value] = {}
    for each in operations:
        if each.name == "util.global.store":
            stored[each.attributes["global"]] = each.operands[0]
        elif each.name == "util.global.load" and each.attributes["global"] in stored:
            each.result.replace_all_uses_with(stored[each.attributes["global"]])


def check_first(function: ir.Operation) -> None:
    """The checks and all that they need keep their order, and so does the rest."""
    operations = graph.children(graph.body(function))
    nested = {each: graph.walk(each) if each.regions else [] for each in operations}
    # Nothing moves across a call, or across a branch that stores.
    for count, each in enumerate(operations):
        inner = [x for x in nested[each] if not x.name.startswith(_MOVABLE)]
        if inner or each.name in ("util.call", "func.call", "util.global.store.indirect"):
            operations = operations[: count + 1]
            break
    *operations, _ = operations
    _forward_stores(operations)

    early: list[ir.Operation] = []
    needed: set[ir.Value] = set()
    for each in reversed(operations):
        family = [each, *nested[each]]
        if any(x.name == CHECK for x in family) or not needed.isdisjoint(each.results):
            early.append(each)
            needed.update(value for member in family for value in member.operands)
    moved = set(early)
    rest = next((each for each in operations if each not in moved), None)
    if rest is None:
        return
    for each in reversed(early):
        if rest.is_before_in_block(each):
            each.move_before(rest)
    with ir.InsertionPoint(rest):
        for each in early:
            target = each.operands[_IN_PLACE[each.name]] if each.name in _IN_PLACE else None
            if target is not None and graph.producer(target, "util.global.load"):
                # With this later use, the update that a check needs is made in a copy.
                graph.create("util.optimization_barrier", [target], target.type)
