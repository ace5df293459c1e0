"""Calls the operators of a .pt2 file's graph in order, so that a tracer can record their parts."""

import functools
import math
import operator
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._export.serde import serialize
from torch._functorch import predispatch
from torch.fx.experimental.proxy_tensor import get_proxy_mode

from halyard_compile.errors import CompileError, UnsupportedError
from halyard_compile.importers.torch import whole_operators
from halyard_compile.importers.torch.archive import Json, dtype_of
from halyard_compile.importers.torch.interface import only_item

_KEYWORD = 2  # an argument's kind

# Apart from operators, a graph can call only these.
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    f"{function.__module__}.{function.__name__}": function
    for function in (
        *serialize._SYM_OPS,
        *(math.ceil, math.floor, operator.getitem, torch.sym_sum),
        *(each for each in vars(predispatch).values() if callable(each)),
    )
    if hasattr(function, "__name__")
}
_FUNCTIONS["torch._sym_sqrt"] = torch.sym_sqrt


@dataclass(frozen=True)
class Origin:
    """The node of the exported graph that an operation came from."""

    operator: str
    node: str
    file: str | None
    line: int

    def __str__(self) -> str:
        place = f" at {self.file}:{self.line}" if self.file else ""
        return f"{self.operator} node {self.node}{place}"


def _origin(node: Json) -> Origin:
    frames = re.findall(r'File "(.+)", line (\d+)', node["metadata"].get("stack_trace", ""))
    # The innermost frame of the model says more than the layer of PyTorch that it calls.
    own = [frame for frame in frames if "/site-packages/torch/" not in frame[0]] or frames
    file, line = own[-1] if own else (None, 0)
    name = node["target"].removeprefix("torch.ops.").removesuffix(".default")
    return Origin(name, node.get("name") or "with no name", file, int(line))


def _mark_new_nodes(origin: Origin) -> None:
    if (mode := get_proxy_mode()) is not None:
        for node in reversed(mode.tracer.graph.nodes):
            if "origin" in node.meta or node.op == "placeholder":
                break
            node.meta["origin"] = origin


def _with_autocast(device: str, dtype: Any, enabled: bool, _: Any, body: Any, *inputs: Any) -> Any:
    # The trace is on the CPU, whichever device the model was exported on.
    with torch.autocast("cpu", dtype, enabled):
        return body(*inputs)


_REPLACEMENTS: dict[str, Callable[..., Any]] = {
    # The condition stays with the trace's sizes, and the program checks it from there.
    "aten._assert_scalar": lambda self, assert_msg: torch._check(self),
    "aten._assert_tensor_metadata": lambda *_, **__: None,
    "higher_order.wrap_with_autocast": _with_autocast,
    "higher_order.wrap_with_set_grad_enabled": lambda _, body, *inputs: body(*inputs),
}


def _function(target: str, origin: Origin) -> Any:
    if origin.operator in _REPLACEMENTS:
        return _REPLACEMENTS[origin.operator]
    if target in _FUNCTIONS:
        return _FUNCTIONS[target]
    if target.startswith("torch.ops."):
        found = torch.ops
        for part in target.split(".")[2:]:
            found = getattr(found, part, None)
        if isinstance(found, torch._ops.OperatorBase):
            return found
    raise UnsupportedError(
        f"cannot compile the {origin}: it is not one of PyTorch's own operators; decompose it into"
        " those with run_decompositions before you save the model"
    )


class _Frame:
    """The values of one run of a graph, by name."""

    def __init__(self, values: dict[str, Any]) -> None:
        self.values = values

    def named(self, item: Json) -> Any:
        """A tensor or a dynamic number, or the constant in its place."""
        if "name" in item:
            return self.values[item["name"]]
        return self.values[item["as_name"]] if "as_name" in item else self.argument(item)

    def argument(self, argument: Json) -> Any:
        kind, value = only_item(argument)
        match kind.removeprefix("as_"):
            case "none":
                return None
            case "tensor" | "optional_tensor" | "sym_int" | "sym_bool" | "sym_float":
                return self.named(value)
            case "tensors" | "optional_tensors" | "sym_ints" | "sym_bools" | "sym_floats":
                return [self.named(each) for each in value]
            case "float":
                return float(value)  # Infinities and NaN are written as text.
            case "floats":
                return [float(each) for each in value]
            case "complex":
                return complex(float(value["real"]), float(value["imag"]))
            case "int" | "ints" | "int_lists" | "bool" | "bools" | "string" | "strings":
                return value
            case "scalar_type":
                return dtype_of(value)
            case "memory_format":
                return serialize._SERIALIZE_TO_TORCH_MEMORY_FORMAT[value]
            case "layout":
                return serialize._SERIALIZE_TO_TORCH_LAYOUT[value]
            case "device":
                return torch.device("cpu")
            case "graph":
                return functools.partial(_run_inner, value["graph"])
        raise NotImplementedError(f"it has an argument of the kind {kind}")

    def store(self, output: Json, result: Any) -> None:
        kind, value = only_item(output)
        if isinstance(value, list):
            for item, each in zip(value, result, strict=True):
                self.store({kind: item}, each)
        elif isinstance(value, dict) and (name := value.get("name") or value.get("as_name")):
            self.values[name] = result

    def call(self, node: Json, origin: Origin) -> None:
        function = _function(node["target"], origin)
        has_schema = isinstance(function, torch._ops.OpOverload)
        positional, named = [], {}
        for each in node["inputs"]:
            value = self.argument(each["arg"])
            if each.get("kind") == _KEYWORD and each["name"]:
                named[each["name"]] = value
            else:
                positional.append(value)
        if has_schema:
            named.pop("pin_memory", None)
            function = whole_operators.keeping_whole(function)
        result = function(*positional, **named)
        outputs = node["outputs"]
        is_list = len(outputs) == 1 and isinstance(only_item(outputs[0])[1], list)
        is_tuple = isinstance(result, tuple | list) and not is_list
        for output, each in zip(outputs, result if is_tuple else [result], strict=False):
            self.store(output, each)


def _check_strides(graph: Json, node: Json, frame: _Frame) -> None:
    """The operator's own strides mean the same only if its operand lies as it did at the export."""
    name = node["inputs"][0]["arg"]["as_tensor"]["name"]
    x, then = frame.values[name], graph["tensor_values"][name]
    sizes = zip([*x.shape, 2], [*then["strides"], then["storage_offset"]], strict=True)
    for now, (extent, stride) in zip([*x.stride(), x.storage_offset()], sizes, strict=True):
        if isinstance(now, int) and stride.get("as_int", now) != now and extent != 1:
            raise NotImplementedError("it depends on how PyTorch lays out its operand")


def run(graph: Json, inputs: dict[str, Any]) -> list[Any]:
    frame = _Frame(dict(inputs))
    for node in graph["nodes"]:
        origin = _origin(node)
        try:
            if origin.operator.startswith("aten.as_strided"):
                _check_strides(graph, node, frame)
            frame.call(node, origin)
        except CompileError:
            raise
        except Exception as error:  # PyTorch raises many kinds.
            cause = (str(error).strip() or type(error).__name__).splitlines()[0][:300]
            raise UnsupportedError(f"cannot compile the {origin}: {cause}") from error
        _mark_new_nodes(origin)
    return [frame.argument(each) for each in graph["outputs"]]


def _run_inner(graph: Json, *inputs: Sequence[Any]) -> Any:
    """Runs the body of a branch, a loop or a `with` block."""
    frame = _Frame({})
    for declared, given in zip(graph["inputs"], inputs, strict=True):
        frame.store(declared, given)
    results = run(graph, frame.values)
    return results[0] if graph.get("is_single_tensor_return") else tuple(results)
