"""Imports MLIR as text or bytecode: StableHLO, TOSA, the torch dialect, linalg and IREE's own."""

import re
from collections.abc import Sequence
from pathlib import Path

from iree.compiler import ir

from halyard_compile import compiler, diagnostics, graph
from halyard_compile.errors import CompileError
from halyard_compile.importers import formats, mlir_constants
from halyard_compile.model import Model
from halyard_compile.request import Request
from halyard_compile.weights import Weights, symbol_of

_DAMAGED = "is truncated or damaged, or comes from a newer release than the compiler reads"


def _syntax_error(path: Path, text: str, error: ir.MLIRError) -> CompileError:
    first = error.error_diagnostics[0]
    message = diagnostics.shorten(first.message)
    if dialect := re.match(r"Dialect `(\w+)' not found", first.message):
        message = f'the compiler does not read the dialect "{dialect[1]}"; export to StableHLO'
    position = re.fullmatch(r'loc\("-":(\d+):(\d+)\)', str(first.location))
    if position is None:
        return CompileError(f"{path} is not valid MLIR: {message}")
    line, column = int(position[1]), int(position[2])
    lines = text.split("\n")
    shown = lines[min(line, len(lines)) - 1].rstrip().replace("\t", " ")
    if line >= len(text.rstrip().split("\n")) and text.count("{") > text.count("}"):
        return CompileError(f"{path} is truncated: it ends at line {line}, inside an operation")
    start = max(column - 60, 0)
    return CompileError(
        f"{path}:{line}:{column}: {message}:\n"
        f"{shown[start : start + 100]}\n{' ' * (column - 1 - start)}^"
    )


def _parse(request: Request) -> ir.Module:
    path = request.source
    with path.open("rb") as file:
        is_bytecode = file.read(len(formats.MLIR_BYTECODE)) == formats.MLIR_BYTECODE
    if is_bytecode:
        try:
            return ir.Module.parseFile(str(path))
        except ir.MLIRError as error:
            causes = [diagnostics.shorten(each.message) for each in error.error_diagnostics[:1]]
            raise CompileError(": ".join([f"{path} {_DAMAGED}", *causes])) from None
    text = formats.decode(path.read_bytes()).replace("\r\n", "\n")
    try:
        return ir.Module.parse(text)
    except ir.MLIRError as error:
        raise _syntax_error(path, text, error) from None


def _lower(module: ir.Module, request: Request) -> ir.Module:
    # The compiler's own choice of a type fails on a portable artifact.
    input_type, flags = "stablehlo_xla" if graph.walk(module, "vhlo.func_v1") else "auto", []
    signatures = {
        symbol_of(function): ir.TypeAttr(function.attributes["function_type"]).value
        for function in graph.functions(module)
    }
    if any("!torch." in str(each) for each in signatures.values()):
        operators = graph.walk(module, "torch.operator")
        names = (graph.text_attribute(each, "name") or "" for each in operators)
        input_type = "onnx" if any(name.startswith("onnx.") for name in names) else "torch"
        # Only the entry points with fences can write to an input. The others take plain tensors.
        if not any("!torch.tensor" in str(each) for each in signatures.values()):
            flags.append("--iree-torch-emit-async-entry-points=false")
    try:
        lowered = compiler.lower(module, input_type, request.folder, flags)
    except compiler.CompilerFailedError as error:
        raise diagnostics.explain(
            error, module, lambda part: compiler.lower(part, input_type, request.folder, flags)
        ) from None
    if flags:
        for function in graph.functions(lowered, public=True):
            _keep_unsigned_types(function, signatures[symbol_of(function)])
    return lowered


def _keep_unsigned_types(function: ir.Operation, source: ir.FunctionType) -> None:
    """Declares each unsigned tensor of a torch function, whose lowered type has no sign."""
    lowered = ir.TypeAttr(function.attributes["function_type"]).value
    sides: Sequence[tuple[str, Sequence[ir.Type], Sequence[ir.Type]]] = (
        ("arg_attrs", source.inputs, lowered.inputs),
        ("res_attrs", source.results, lowered.results),
    )
    for key, before, after in sides:
        for index, (old, new) in enumerate(zip(before, after, strict=False)):
            if element := re.search(r",(ui\d+)>$", str(old)):
                kind = ir.RankedTensorType.get(new.shape, ir.Type.parse(element[1]))
                graph.set_declared(function, key, index, "iree.abi.encoding", ir.TypeAttr.get(kind))


def _name_inputs(function: ir.Operation) -> None:
    """JAX gives each argument's name as its location."""
    names = [diagnostics.node_of(each.location) for each in graph.body(function).arguments]
    for index, name in enumerate(names if len(set(names)) == len(names) else []):
        is_named = "iree.abi.name" in graph.declared(function, "arg_attrs", index)
        if name and name.isidentifier() and not is_named:
            graph.set_declared(
                function, "arg_attrs", index, "iree.abi.name", ir.StringAttr.get(name)
            )


def _rename(module: ir.Module, symbol: ir.Operation, name: str) -> None:
    symbols = ir.SymbolTable(module.operation)
    if name in symbols and symbol_of(symbol) != name:
        _rename(module, symbols[name].operation, f"{name}_")
    for each in graph.children(module.body):
        ir.SymbolTable.replace_all_symbol_uses(symbol_of(symbol), name, each)
    ir.SymbolTable.set_symbol_name(symbol, name)


def import_model(request: Request) -> Model:
    source = _parse(request)
    clamps = any(each.name.startswith(("stablehlo.", "vhlo.")) for each in graph.walk(source))
    module = _lower(source, request)
    if "sym_name" in module.operation.attributes:
        del module.operation.attributes["sym_name"]
    exported = {symbol_of(each): each for each in graph.functions(module, public=True)}
    if not exported:
        raise CompileError(f"{request.source} has no public function, so there is nothing to run")
    names = [name for name in exported if not name.endswith("$async")]
    if len(names) == 1:
        for name, function in exported.items():
            _rename(module, function, "main" + name.removeprefix(names[0]))
    for function in exported.values():
        _name_inputs(function)
    model = Model(module, Weights(module), clamps_indices=clamps)
    mlir_constants.move_to_weights(model)
    return model
