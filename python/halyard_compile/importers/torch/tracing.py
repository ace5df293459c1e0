"""Traces an exported graph into one with no mutation, and only operators that have a lowering."""

from dataclasses import dataclass
from typing import Any

import sympy
import torch
from torch._dispatch.python import enable_python_dispatcher
from torch._subclasses.fake_tensor import FakeTensorMode
from torch._subclasses.functional_tensor import dispatch_functionalize
from torch.export._trace import _ignore_backend_decomps
from torch.fx.experimental import symbolic_shapes
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._sympy.numbers import int_oo

from halyard_compile.errors import UnsupportedError
from halyard_compile.importers.torch import decompositions, interpreter
from halyard_compile.importers.torch.archive import Json
from halyard_compile.importers.torch.interface import Interface, Operand

_USUAL_SIZE = 8  # for a size that was exported with no example


@dataclass
class Trace:
    """The graph takes the interface's operands, and gives the results and then `changed`."""

    module: torch.fx.GraphModule
    result_names: list[str]
    changed: list[Operand]
    symbols: dict[sympy.Symbol, sympy.Symbol]  # the trace's symbol for each of the interface's
    conditions: list[sympy.Expr]  # what the trace assumed about sizes


def _create_symbols(interface: Interface, environment: Any) -> dict[sympy.Symbol, sympy.Symbol]:
    symbols = {}
    for symbol, (low, high) in sorted(interface.ranges.items(), key=str):
        hint = interface.hints.get(symbol, min(max(_USUAL_SIZE, low or 0), high or _USUAL_SIZE))
        source = torch._dynamo.source.ConstantSource(symbol.name)
        dynamic = symbolic_shapes.DimDynamic.DYNAMIC
        if low is None or low < 0 or hint < 2:
            made = environment.create_unspecified_symbol(hint, source, dynamic)
        else:
            made = environment.create_symbol(hint, source, dynamic)
            low = max(low, 2)
        environment._constrain_range(
            made, -int_oo if low is None else low, int_oo if high is None else high
        )
        symbols[symbol] = made
    return symbols


def _fake(operand: Operand, symbols: dict[sympy.Symbol, sympy.Symbol], environment: Any) -> Any:
    sizes = []
    for size in operand.sizes:
        formula = size.xreplace(symbols)
        hint = int(formula.xreplace(environment.backed_var_to_val))
        sizes.append(environment.create_symintnode(formula, hint=hint))
    if operand.dtype is None:
        return sizes[0]
    return torch.empty_permuted(sizes, operand.order, dtype=operand.dtype)


def _is_about_layout(condition: sympy.Expr) -> bool:
    """PyTorch asks whether an extent is 0 or 1 to choose strides, which a program does not have."""
    return isinstance(condition, sympy.Ne) and any(side in (0, 1) for side in condition.args)


def _assumptions(environment: Any) -> list[sympy.Expr]:
    guards = [each.expr for each in environment.guards if not _is_about_layout(each.expr)]
    deferred = environment.deferred_runtime_asserts.values()
    return guards + [each.expr for group in deferred for each in group]


def _remove_unused(module: torch.fx.GraphModule) -> None:
    """Removes what no result needs, such as a random number that a model draws only to ignore."""
    for node in reversed(module.graph.nodes):
        # A number that is read from a tensor may be named by sizes and conditions alone.
        is_read = node.target is torch.ops.aten._local_scalar_dense.default
        if node.op == "call_function" and not node.users and not is_read:
            module.graph.erase_node(node)
    for child in module.children():
        _remove_unused(child)


def trace(graph: Json, interface: Interface) -> Trace:
    environment = symbolic_shapes.ShapeEnv(duck_shape=False)
    fake_mode = FakeTensorMode(shape_env=environment, allow_non_fake_inputs=True)
    symbols = _create_symbols(interface, environment)
    names: list[str] = []
    changed: list[Operand] = []

    def run(*values: Any) -> list[Any]:
        inputs = {each.key: value for each, value in zip(interface.operands, values, strict=True)}
        shapes = {key: value.shape for key, value in inputs.items() if torch.is_tensor(value)}
        outputs = interpreter.run(graph, {**interface.constants, **inputs})
        results, replaced = [], {}
        for role, value in zip(interface.outputs, outputs, strict=True):
            if isinstance(role, Operand):
                replaced[role.key] = value
            elif value is not None and not isinstance(value, str):
                names.append(role)
                results.append(value)
        for each in interface.operands:
            value = inputs[each.key]
            if each.key in replaced or (
                torch.is_tensor(value) and torch._functionalize_has_data_mutation(value.elem)
            ):
                if value.shape != shapes[each.key]:
                    raise UnsupportedError(f"the model changes the shape of {each.name} in place")
                changed.append(each)
                results.append(replaced.get(each.key, value))
        return results

    with fake_mode, torch.no_grad(), enable_python_dispatcher(), _ignore_backend_decomps():
        fakes = [_fake(each, symbols, environment) for each in interface.operands]
        tracer = make_fx(dispatch_functionalize(run), decomposition_table=decompositions.table())
        module = tracer(*fakes)
    _remove_unused(module)
    return Trace(module, names, changed, symbols, _assumptions(environment))
