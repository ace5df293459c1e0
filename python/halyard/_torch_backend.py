"""The backend of `torch.compile(module, backend="halyard")`, which PyTorch finds by an entry point.

PyTorch's AOTAutograd makes each graph free of mutations and aliases, and restores those around a
call. The weights arrive as inputs.
"""

import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch.export import graph_signature as specs
from torch.fx.experimental.symbolic_shapes import free_symbols
from torch.utils import _pytree as pytree

from halyard import _compile, _program, _torch
from halyard._compile import CompileOptions
from halyard._errors import UnsupportedError
from halyard._native import Device, open_device

_ARGUMENTS = {
    torch.SymInt: specs.SymIntArgument,
    torch.SymFloat: specs.SymFloatArgument,
    torch.SymBool: specs.SymBoolArgument,
}

# The graphs of a model share their device, and so its threads and memory.
_device_of = functools.cache(open_device)


def _argument(value: Any) -> Any:
    example = value.meta["val"] if isinstance(value, torch.fx.Node) else value
    if isinstance(example, torch.Tensor):
        return specs.TensorArgument(value.name)
    if type(example) in _ARGUMENTS:
        return _ARGUMENTS[type(example)](value.name)
    return specs.ConstantArgument(getattr(value, "name", ""), example)


def _as_exported(module: torch.fx.GraphModule, frozen: Mapping[int, torch.Tensor]) -> Any:
    """The graph as a program whose constants are its own and the inputs at those positions."""
    graph, copies = torch.fx.Graph(), {}
    inputs = module.graph.find_nodes(op="placeholder")
    constants = {inputs[index]: tensor.detach() for index, tensor in frozen.items()}
    for node in module.graph.find_nodes(op="get_attr"):
        if isinstance(value := getattr(module, node.target), torch.Tensor):
            constants[node] = value
    input_specs, symbols = [], set()
    for node in [*constants, *(each for each in inputs if each not in constants)]:
        copies[node] = copy = graph.placeholder(node.name)
        copy.meta["val"] = node.meta["val"]
        symbols.update(free_symbols(node.meta["val"]))
        kind = specs.InputKind.CONSTANT_TENSOR if node in constants else specs.InputKind.USER_INPUT
        target = node.name if node in constants else None
        input_specs.append(specs.InputSpec(kind, _argument(copy), target))
    results = graph.graph_copy(module.graph, copies)
    results = tuple(
        each.meta["val"]
        if isinstance(each, torch.fx.Node) and isinstance(_argument(each), specs.ConstantArgument)
        else each
        for each in results
    )
    graph.output(results)
    # PyTorch cannot save the classes that its own tracing records there.
    for node in graph.nodes:
        node.meta.pop("nn_module_stack", None)
    output_specs = [
        specs.OutputSpec(specs.OutputKind.USER_OUTPUT, _argument(each), None) for each in results
    ]
    count = len(inputs) - len(frozen)
    in_spec, out_spec = map(pytree.tree_structure, [((0,) * count, {}), [0] * len(results)])
    call = torch.export.ModuleCallSignature([], [], in_spec, out_spec)
    # PyTorch checks the sizes before each call, so they need no ranges here.
    unlimited = torch.utils._sympy.value_ranges.ValueRanges.unknown_int()
    exported = torch.export.ExportedProgram(
        module,
        graph,
        specs.ExportGraphSignature(input_specs, output_specs),
        {},
        dict.fromkeys(sorted(symbols, key=str), unlimited),
        [torch.export.ModuleCallEntry("", call)],
        constants={node.name: tensor for node, tensor in constants.items()},
    )
    exported._guards_code = []
    return exported


class _CompiledGraph:
    """Compiles at its first call, and again whenever a frozen weight has changed."""

    _boxed_call = True

    def __init__(
        self,
        module: torch.fx.GraphModule,
        frozen: Sequence[int],
        device: Device,
        options: CompileOptions,
    ) -> None:
        self._module, self._frozen, self._device, self._options = module, frozen, device, options
        self._lock = threading.Lock()
        self._program: _torch.TorchProgram | None = None
        self._versions: list[tuple[int, int]] = []
        self._storages: list[Any] = []  # keeps the addresses in `_versions` from being reused

    def __call__(self, inputs: list[Any]) -> Any:
        weights = {index: inputs[index] for index in self._frozen}
        versions = [(each.data_ptr(), each._version) for each in weights.values()]
        with self._lock:
            if self._program is None or versions != self._versions:
                exported = _as_exported(self._module, weights)
                loaded = _torch.load_exported(exported, "graph", self._device, {}, self._options)
                self._program, self._versions = _torch.TorchProgram(loaded, exported), versions
                self._storages = [each.untyped_storage() for each in weights.values()]
            program = self._program
        results = program(*(each for index, each in enumerate(inputs) if index not in weights))
        examples = self._module.graph.output_node().args[0]
        return [_laid_out_like(*pair) for pair in zip(results, examples, strict=True)]


def _laid_out_like(result: Any, node: Any) -> Any:
    """The code after a graph relies on the strides that PyTorch's own operators give."""
    if not isinstance(result, torch.Tensor):
        return result
    example = node.meta["val"]
    strides = [n if isinstance(n, int) else n.node.hint or 0 for n in example.stride()]
    order = sorted(range(result.dim()), key=lambda axis: -strides[axis])
    if order == sorted(order) or 0 in strides:
        return result.to(example.device)
    laid_out = torch.empty_permuted(result.shape, order, dtype=result.dtype, device=example.device)
    return laid_out.copy_(result)


class _NoGradient(torch.autograd.Function):  # type: ignore[misc]
    """Makes a backward pass fail, where it would otherwise leave out the compiled part."""

    @staticmethod
    def forward(context: Any, run: Callable[..., Any], *inputs: Any) -> Any:
        # Autograd would forbid later writes to a result that is a view of an input.
        return tuple(each.detach() if torch.is_tensor(each) else each for each in run(*inputs))

    @staticmethod
    def backward(context: Any, *gradients: Any) -> Any:
        raise UnsupportedError(
            'the backend "halyard" is for inference, and computes no gradients; train without it'
        )


def backend(
    module: torch.fx.GraphModule,
    examples: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Callable[..., Any]:
    """`options` has `device`, `freeze`, and those of `halyard.load` that say how to compile."""
    given: Any = {"tune": True} if (mode or "").startswith("max-autotune") else {}
    given.update(options or {})
    device, freezes = given.pop("device", "local-task"), given.pop("freeze", False)
    _compile._check_names(given)
    [opened] = _program._to_devices(_device_of(device) if isinstance(device, str) else device)

    def compile_graph(graph: torch.fx.GraphModule, _: Any) -> _CompiledGraph:
        facts = torch._guards.TracingContext.get().fw_metadata
        weights = facts.static_input_indices if freezes else []
        frozen = [index for index in weights if not facts.input_info[index].mutates_data]
        return _CompiledGraph(graph, frozen, opened, given)

    with torch.no_grad():
        compiled = aot_autograd(fw_compiler=compile_graph)(module, examples)

    def run(*inputs: Any) -> Any:
        if torch.is_grad_enabled() and any(getattr(each, "requires_grad", 0) for each in inputs):
            return _NoGradient.apply(compiled, *inputs)
        return compiled(*inputs)

    return run
