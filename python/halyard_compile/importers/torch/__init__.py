"""Imports a PyTorch model that `torch.export.save` wrote.

`archive` and `interface` read the file, `tracing` breaks its graph into simple operators, and
`function` lowers those.
"""

import logging
import warnings
import zipfile
from collections.abc import Mapping

import sympy
import torch

from halyard_compile import compiler, diagnostics, signature, sizes
from halyard_compile.errors import CompileError
from halyard_compile.importers.torch import interface as interfaces
from halyard_compile.importers.torch import tracing
from halyard_compile.importers.torch.archive import Archive
from halyard_compile.importers.torch.function import Main
from halyard_compile.importers.torch.interface import Interface, Operand
from halyard_compile.model import Declared, Model
from halyard_compile.request import Request


def _declared(name: str, dtype: torch.dtype, axes: tuple[str | None, ...] = ()) -> Declared:
    is_unsigned = dtype in (torch.uint8, torch.uint16, torch.uint32, torch.uint64)
    return Declared(name, f"ui{8 * dtype.itemsize}" if is_unsigned else None, axes)


def _declared_input(operand: Operand, names: Mapping[str, str]) -> Declared:
    if operand.dtype is None:
        return Declared(operand.name)
    # The function checks the sizes that are formulas itself.
    axes = (names.get(n.name, n.name) if n.is_Symbol else None for n in operand.sizes)
    return _declared(operand.name, operand.dtype, tuple(axes))


def _fix_sizes(request: Request, interface: Interface, declared: list[Declared]) -> None:
    """Puts the sizes that the user fixes into the interface, to be traced as constants."""
    shapes = [
        [int(n) if n.is_Integer else None for n in each.sizes] if each.dtype is not None else []
        for each in interface.inputs
    ]
    fixed: dict[sympy.Symbol, sympy.Expr] = {}
    for operand, shape in zip(
        interface.inputs, sizes.fixed_shapes(request, declared, shapes), strict=True
    ):
        for axis, extent in enumerate(shape):
            if extent is None or (size := operand.sizes[axis].xreplace(fixed)) == extent:
                continue
            solutions = sympy.solve(size - extent, dict=True) if len(size.free_symbols) == 1 else []
            low, high = interface.ranges[next(iter(solutions[0]))] if solutions else (0, 0)
            value = next(iter(solutions[0].values())) if solutions else -1
            if value < (low or 0) or (high is not None and value > high):
                raise CompileError(
                    f"the model was not exported for a size of {extent} on axis {axis} of"
                    f" {operand.name}"
                )
            fixed.update(solutions[0])
    for operand in interface.operands:
        operand.sizes = [size.xreplace(fixed) for size in operand.sizes]
    for condition in interface.conditions:
        if condition.xreplace(fixed) == sympy.false:
            raise CompileError(f"the model needs {condition}, which the given sizes do not meet")
    interface.conditions = [sympy.sympify(each.xreplace(fixed)) for each in interface.conditions]
    interface.ranges = {s: limits for s, limits in interface.ranges.items() if s not in fixed}
    if any(interface.hints.get(symbol) != value for symbol, value in fixed.items()):
        interface.examples = []


def import_model(request: Request) -> Model:
    try:
        archive = Archive(request.source)
        interface = interfaces.read(archive)
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError, StopIteration) as error:
        raise CompileError(f"{request.source.name} is damaged; save the model again") from error
    names = archive.size_names
    inputs = [_declared_input(each, names) for each in interface.inputs]
    _fix_sizes(request, interface, inputs)

    # PyTorch logs a traceback for each error that it raises, and warns of its own internals.
    logging.getLogger("torch").setLevel(logging.CRITICAL)
    with warnings.catch_warnings(action="ignore"):
        trace = tracing.trace(archive.program["graph_module"]["graph"], interface)
    main = Main(interface, trace, names)

    model = Model(main.module, main.weights, inputs, interface.examples)
    named = {name for each in inputs for name in each.size_names}
    for symbol, (low, high) in interface.ranges.items():
        if (name := names.get(symbol.name, symbol.name)) in named:
            model.size_ranges[name] = (low or 0, high)
    for operand in trace.changed:
        where = "the program keeps as state" if operand.array is not None else "is also a result"
        model.explanation.append(f"the model changes {operand.name}, which {where}")
    try:
        model.replace_module(compiler.lower(main.module, "torch", request.folder))
    except compiler.CompilerFailedError as error:
        raise diagnostics.explain(error, main.module) from error
    results = [_declared(name, dtype) for name, dtype in main.results]
    signature.declare_main(model.module, main.input_types, inputs, results)
    return model
