"""Compiles a PyTorch model. Only `halyard.compile` and the backend import this, and so PyTorch."""

import contextlib
import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import torch
from torch.export.graph_signature import ConstantArgument, InputKind, OutputKind
from torch.utils import _pytree as pytree

from halyard import _compile, _program, _signature
from halyard._compile import CompileOptions
from halyard._errors import InvalidArgumentError, UnsupportedError
from halyard._native import Device, Tensor

_NUMBER_TYPES = {torch.SymInt: int, torch.SymFloat: float, torch.SymBool: bool}


def to_input(value: Any) -> Any:
    """What a function takes in place of a tensor of PyTorch. It shares a CPU tensor's memory."""
    if not isinstance(value, torch.Tensor):
        return value
    return value.detach().resolve_conj().resolve_neg().cpu()


def to_torch(result: Tensor, dtype: torch.dtype) -> torch.Tensor:
    """A copy, since a result may share the memory of an input, a weight or another result."""
    tensor = torch.empty(result.shape, dtype=dtype, device="cpu")
    if tensor.numel():
        source = np.asarray(result).reshape(-1).view(np.uint8)
        tensor.view(-1).view(torch.uint8).numpy()[:] = source
    return tensor


def _graphs(module: torch.fx.GraphModule) -> Iterator[torch.fx.Graph]:
    return (each.graph for each in module.modules() if isinstance(each, torch.fx.GraphModule))


def _layout(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return f"{value.dtype}{value.shape}{value.stride()}{value.storage_offset()}"
    return repr(value)


def _digest(exported: torch.export.ExportedProgram, size_names: Mapping[str, str]) -> str:
    """Covers the graph and every byte of the weights, since nothing records a write to `.data`."""
    digest = hashlib.sha256()

    def add(*facts: object) -> None:
        digest.update(repr(facts).encode())

    add(torch.__version__, size_names, exported.range_constraints, exported._guards_code)
    add(exported.graph_signature, exported.module_call_graph[0].signature)
    for graph in _graphs(exported.graph_module):
        for node in graph.nodes:
            layouts = pytree.tree_map(_layout, node.meta.get("val"))
            add(node.name, str(node.target), node.args, node.kwargs, layouts)
    seen: dict[tuple[int, str], str] = {}
    for name, weight in {**exported.state_dict, **exported.constants}.items():
        if type(weight) not in (torch.Tensor, torch.nn.Parameter) or weight.is_meta:
            raise UnsupportedError(f"the weight {name} is not a plain tensor with data")
        first = seen.setdefault((weight.data_ptr(), _layout(weight)), name)
        add(name, first, _layout(weight))
        if first == name and weight.numel():
            dense = to_input(weight).contiguous().flatten()
            digest.update(dense.as_strided(dense.shape, [1]).view(torch.uint8).numpy())
    return digest.hexdigest()


def load_exported(
    exported: torch.export.ExportedProgram,
    name: str,
    device: Device,
    size_names: Mapping[str, str],
    options: CompileOptions,
) -> _program.Program:
    def write(path: Path) -> None:
        extra_files = {"halyard_size_names.json": json.dumps(size_names)}
        with path.open("wb") as file:
            torch.export.save(exported, file, extra_files=extra_files)

    key = _digest(exported, size_names)
    module = _compile.compile_source(f"{name}.pt2", device, key=key, write=write, **options)
    return _program.load(module, device)


class TorchProgram(_program.Program):
    """A program that is also called as its module is, with PyTorch's tensors and containers.

    `program["main"]` takes and gives the leaves of those, and leaves its results on the device.
    """

    def __init__(self, program: _program.Program, exported: torch.export.ExportedProgram) -> None:
        super().__init__(program._loaded, program._callbacks, program.devices)
        signature, call = exported.graph_signature, exported.module_call_graph[0].signature
        self._in_spec, self._out_spec = call.in_spec, call.out_spec
        count = self._in_spec.child(0).num_children
        self._positional = list(call.forward_arg_names or [])[:count]
        self._keywords = list(self._in_spec.child(1).context)
        self._inputs = [s.arg for s in signature.input_specs if s.kind == InputKind.USER_INPUT]
        # For each leaf of the results, the type of a tensor or a number, or else a constant.
        self._results = [
            _kind_of(node.meta["val"]) if isinstance(node, torch.fx.Node) else _kind_of(node)
            for spec, node in zip(
                signature.output_specs, exported.graph.output_node().args[0], strict=True
            )
            if spec.kind == OutputKind.USER_OUTPUT
        ]

    def fork(self) -> "TorchProgram":
        forked = object.__new__(TorchProgram)
        kept = {name: value for name, value in vars(self).items() if name.startswith("_")}
        vars(forked).update({**kept, **vars(super().fork())})
        return forked

    def _leaves(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> list[Any]:
        """An input may come by position or by name, whichever way the example did."""
        names = self._positional + self._keywords
        if len(self._positional) == self._in_spec.child(0).num_children:
            given = _signature.bind("the model", names, args, kwargs)
            args, rest = given[: len(self._positional)], given[len(self._positional) :]
            kwargs = dict(zip(self._keywords, rest, strict=True))
        try:
            return list(self._in_spec.flatten_up_to((tuple(args), dict(kwargs))))
        except ValueError as error:
            raise InvalidArgumentError(
                f"the inputs are not nested as the example's were: {error}"
            ) from None

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        inputs = []
        for argument, leaf in zip(self._inputs, self._leaves(args, kwargs), strict=True):
            if not isinstance(argument, ConstantArgument):
                inputs.append(leaf)
            elif isinstance(leaf, torch.Tensor) or leaf != argument.value:
                raise InvalidArgumentError(
                    f"the model was compiled with {argument.name}={argument.value!r}, so it cannot"
                    " take another value; to vary an input, make it a tensor"
                )
        main = self["main"]
        given = main(*map(to_input, inputs))
        results = iter(() if given is None else given if isinstance(given, tuple) else (given,))
        device = next((each.device for each in inputs if isinstance(each, torch.Tensor)), "cpu")
        leaves = []
        for kind in self._results:
            if isinstance(kind, torch.dtype):
                leaves.append(to_torch(next(results), kind).to(device))
            else:
                leaves.append(kind(next(results)) if isinstance(kind, type) else kind)
        # The other results are the new values of the inputs that have their names.
        if changed := list(results):
            named = dict(zip((each.name for each in main.inputs), inputs, strict=True))
            for result, info in zip(changed, main.results[-len(changed) :], strict=True):
                _overwrite(named[info.name], result)
        return pytree.tree_unflatten(leaves, self._out_spec)


def _kind_of(example: Any) -> Any:
    if isinstance(example, torch.Tensor):
        return example.dtype
    if example is None or isinstance(example, str):
        return example
    return _NUMBER_TYPES.get(type(example), type(example))


def _overwrite(target: Any, result: Tensor) -> None:
    if isinstance(target, torch.Tensor):
        target.detach().copy_(to_torch(result, target.dtype))
    else:
        target[...] = result


@contextlib.contextmanager
def _evaluating(module: torch.nn.Module) -> Iterator[None]:
    """A model's own `train` is not called, since it may do more, such as merge weights."""
    training = [each for each in module.modules() if each.training]
    try:
        for each in training:
            each.training = False
        yield
    finally:
        for each in training:
            each.training = True


def _size_names(exported: torch.export.ExportedProgram, dynamic_shapes: Any) -> dict[str, str]:
    """The user's name for each of PyTorch's symbols, from the inputs that are not nested."""
    nodes = {node.name: node for node in exported.graph.find_nodes(op="placeholder")}
    if isinstance(dynamic_shapes, list | tuple):
        arguments = exported.module_call_graph[0].signature.forward_arg_names or []
        dynamic_shapes = dict(zip(arguments, dynamic_shapes, strict=False))
    names = {}
    for argument, axes in dynamic_shapes.items() if isinstance(dynamic_shapes, dict) else ():
        example = nodes[argument.lower()].meta["val"] if argument.lower() in nodes else None
        if isinstance(example, torch.Tensor) and axes is not None:
            for axis, dim in axes.items() if isinstance(axes, dict) else enumerate(axes):
                if type(dim) is torch.export.Dim and isinstance(example.shape[axis], torch.SymInt):
                    names[str(example.shape[axis])] = dim.__name__
    return names


def compile_model(
    model: Any,
    args: Sequence[Any] | None,
    kwargs: Mapping[str, Any] | None,
    device: Device | str,
    dynamic_shapes: Any,
    **options: Unpack[CompileOptions],
) -> TorchProgram:
    [opened] = _program._to_devices(device)
    name, size_names = type(model).__name__, {}
    if isinstance(model, torch.export.ExportedProgram):
        if dynamic_shapes is not None:
            raise InvalidArgumentError(
                "give dynamic_shapes to torch.export.export, which fixes them"
            )
        exported = model
    elif not isinstance(model, torch.nn.Module):
        raise TypeError(
            f"compile takes a Module or an ExportedProgram, not {name}; for a file, use load"
        )
    elif args is None and kwargs is None:
        raise TypeError("compile needs example inputs for a module, such as compile(module, (x,))")
    else:
        # The export would take one tensor that is given twice for inputs that are always the same.
        given = (args,) if isinstance(args, torch.Tensor) else tuple(args or ())
        given, named = pytree.tree_map_only(
            torch.Tensor, lambda each: each.detach().clone(), (given, dict(kwargs or {}))
        )
        with _evaluating(model), torch.no_grad():
            exported = torch.export.export(model, given, named, dynamic_shapes=dynamic_shapes)
        size_names = _size_names(exported, dynamic_shapes)
    return TorchProgram(load_exported(exported, name, opened, size_names, options), exported)
