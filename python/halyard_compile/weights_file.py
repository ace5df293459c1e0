"""Weights that stay outside the program: the file for them, and the program's record of them."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.errors import CompileError, UnsupportedError
from halyard_compile.request import Array
from halyard_compile.weights import SCOPE, Weights, bytes_of, dtype_of, tensor_type

# The runtime reads this attribute of the program, in runtime/parameters/weight_record.cpp.
_RECORD, _RECORD_VERSION = "halyard.weights", 1
# Kernels use a weight where it lies in a mapped file only at a multiple of this.
_ALIGNMENT = 64

_STORED_TYPES = {
    "i1": "BOOL",
    "complex<f32>": "C64",
    "f8E4M3FN": "F8_E4M3",
    "f8E4M3FNUZ": "F8_E4M3FNUZ",
    "f8E5M2": "F8_E5M2",
    "f8E5M2FNUZ": "F8_E5M2FNUZ",
    **{name: name.upper() for name in ("i8", "i16", "i32", "i64", "f16", "bf16", "f32", "f64")},
}
_STRING = r'"(?:[^"\\]|\\.)*"'
_PARAMETER = re.compile(rf"#\w+\.parameter\.named<(?:({_STRING})::)?({_STRING})>")


@dataclass(frozen=True)
class Parameter:
    """A weight that a program reads whole from a file."""

    scope: str
    name: str
    element: str
    shape: tuple[int, ...]


def parameters_of(module: ir.Module) -> list[Parameter]:
    """Leaves out the model's own weights, and a global that is only a part of a parameter."""
    found = []
    for operation in graph.children(module.body):
        if operation.name != "util.global" or "initial_value" not in operation.attributes:
            continue
        value = operation.attributes["initial_value"]
        kind = ir.TypeAttr(operation.attributes["type"]).value
        if isinstance(value, ir.DenseElementsAttr | ir.DenseResourceElementsAttr):
            continue
        if isinstance(kind, ir.RankedTensorType) and (named := _PARAMETER.match(str(value))):
            scope, name = (str(ir.Attribute.parse(text or '""').value) for text in named.groups())
            found.append(Parameter(scope, name, str(kind.element_type), tuple(kind.shape)))
    return [each for each in found if each.scope != SCOPE]


def record(module: ir.Module) -> None:
    """Records each parameter's type and shape in the program, so that a wrong file is refused."""
    # Elements that are narrower than a byte are stored as bytes, in a shape that is not known here.
    rows = [
        {"scope": each.scope, "name": each.name, "type": each.element, "shape": each.shape}
        for each in parameters_of(module)
        if dtype_of(each.element) is not None
    ]
    if rows:
        attributes = module.operation.attributes
        old = attributes["iree.reflection"] if "iree.reflection" in attributes else []  # noqa: SIM401
        entries = {old[index].name: old[index].attr for index in range(len(old))}
        text = json.dumps({"version": _RECORD_VERSION, "weights": rows}, separators=(",", ":"))
        attributes["iree.reflection"] = ir.DictAttr.get(
            entries | {_RECORD: ir.StringAttr.get(text)}
        )


def check_name(path: Path) -> None:
    if path.suffix in (".irpa", ".gguf"):
        raise CompileError(f"weights are written as .safetensors, so do not name them {path.name}")


def write(path: Path, arrays: Mapping[str, Array], make: Callable[[str], Array]) -> None:
    """Writes a .safetensors file, making one weight at a time. `arrays` gives types and shapes."""
    # The format allows no gaps, so the weights that keep the alignment come first.
    names = sorted(arrays, key=lambda name: arrays[name].nbytes % _ALIGNMENT != 0)
    header, offset = {}, 0
    for name in names:
        array = arrays[name]
        element = str(tensor_type(array).element_type)
        if element not in _STORED_TYPES:
            raise UnsupportedError(f"a .safetensors file cannot hold {name}, which is {element}")
        span = [offset, offset + array.nbytes]
        header[name] = {"dtype": _STORED_TYPES[element], "shape": array.shape, "data_offsets": span}
        offset += array.nbytes
    text = json.dumps(header).encode()
    text += b" " * (-(len(text) + 8) % _ALIGNMENT)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for name in names:
            file.write(bytes_of(make(name)).data)


def move_out(weights: Weights, path: Path) -> None:
    """Writes the weights to a file, and makes them parameters of the unnamed scope."""
    write(path, weights.arrays, weights.array)
    for symbol, operation in weights.globals().items():
        kind = tensor_type(weights.arrays[symbol])
        text = f'#flow.parameter.named<"{symbol}"> : {kind}'
        operation.attributes["initial_value"] = ir.Attribute.parse(text)
