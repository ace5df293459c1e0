"""Makes a function give its intermediate tensors, to find the first one that is wrong."""

from collections.abc import Sequence

from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.model import Model
from halyard_compile.weights import dtype_of

_NOT_COMPUTED = ("linalg.fill", "linalg.broadcast", "linalg.transpose")


def _function(model: Model, name: str) -> ir.Operation:
    return ir.SymbolTable(model.module.operation)[name].operation


def computed(model: Model, name: str) -> list[ir.Value]:
    """The tensors that a function computes outside any loop or branch, in their order."""
    function = _function(model, name)
    if len(function.regions[0].blocks) != 1:
        return []
    return [
        value
        for each in graph.children(graph.body(function))
        if each.name.startswith(("linalg.", "iree_linalg_ext.", "scf."))
        and each.name not in _NOT_COMPUTED
        for value in each.results
        if graph.is_tensor(value) and dtype_of(value.type.element_type) and graph.users(value)
    ]


def giving(original: Model, name: str, places: Sequence[int]) -> Model:
    """A copy whose function gives those of its computed tensors, and then its own results."""
    model = original.copy()
    function = _function(model, name)
    values = computed(model, name)
    ending = graph.children(graph.body(function))[-1]
    results = [*(values[place] for place in places), *ending.operands]
    ir.Operation.create(ending.name, operands=results, ip=ir.InsertionPoint(ending))
    ending.erase()
    kind = ir.FunctionType.get(graph.body(function).arguments.types, [r.type for r in results])
    function.attributes["function_type"] = ir.TypeAttr.get(kind)
    for stale in ("res_attrs", "tied_operands"):
        if stale in function.attributes:
            del function.attributes[stale]
    return model
