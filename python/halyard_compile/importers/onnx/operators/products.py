"""Matrix products."""

from collections.abc import Sequence

from halyard_compile.errors import CompileError
from halyard_compile.importers.onnx import layout, symbolic, types
from halyard_compile.importers.onnx.algebra import matmul, reduce
from halyard_compile.importers.onnx.layout import (
    add,
    convert,
    multiply,
    transpose,
    widen,
    with_shape,
)
from halyard_compile.importers.onnx.nodes import MICROSOFT, Node, Results, lowers
from halyard_compile.importers.onnx.symbolic import Size
from halyard_compile.importers.onnx.tensors import Tensor, generate, read, reshape
from halyard_compile.importers.onnx.types import FLOAT64


def swap_last(x: Tensor) -> Tensor:
    return layout.move_axis(x, -1, -2) if x.rank > 1 else x


@lowers("MatMul")
def _matmul(node: Node) -> Results:
    return matmul(node[0], node[1])


@lowers("FusedMatMul", domain=MICROSOFT)
def _fused_matmul(node: Node) -> Results:
    operands = []
    for name, x in zip("AB", (node[0], node[1]), strict=True):
        x = layout.move_axis(x, 0, -2) if node.flag(f"transBatch{name}") else x
        operands.append(swap_last(x) if node.flag(f"trans{name}") else x)
    return multiply(matmul(operands[0], operands[1]), node.real("alpha", 1))


@lowers("Gemm")
def _gemm(node: Node) -> Results:
    node.ignore("broadcast")
    a = swap_last(node[0]) if node.flag("transA") else node[0]
    b = swap_last(node[1]) if node.flag("transB") else node[1]
    alpha, beta, c = node.real("alpha", 1), node.real("beta", 1), node.optional(2)
    is_whole = alpha.is_integer() and beta.is_integer()
    dtype = FLOAT64 if types.is_integer(a.dtype) and not is_whole else types.widened(a.dtype)
    result = multiply(convert(matmul(a, b, types.widened(a.dtype)), dtype), alpha)
    if c is not None and beta != 0:
        result = add(result, multiply(convert(c, dtype), beta))
    return convert(result, a.dtype)


def _labels(term: str, rank: int) -> list[str]:
    """The label of each axis. Those of an ellipsis are numbers, which count from its end."""
    before, dots, after = term.partition("...")
    count = rank - len(before) - len(after)
    if count < 0 or (count and not dots):
        raise CompileError(f'the term "{term}" does not fit a tensor with {rank} axes')
    return [*before, *(str(n) for n in reversed(range(count))), *after]


def _arranged(x: Tensor, labels: Sequence[str], *groups: Sequence[str]) -> Tensor:
    """The tensor with one axis for each group of labels."""
    sizes = dict(zip(labels, x.shape, strict=True))
    x = transpose(x, [labels.index(label) for group in groups for label in group])
    return reshape(x, [symbolic.product(sizes[label] for label in group) for group in groups])


def _diagonal(x: Tensor, labels: Sequence[str]) -> tuple[Tensor, list[str]]:
    unique = list(dict.fromkeys(labels))
    if len(unique) == len(labels):
        return x, unique
    x = with_shape(x, [x.shape[labels.index(label)] for label in labels], "a diagonal")
    shape = [x.shape[labels.index(label)] for label in unique]
    return generate(shape, lambda at: read(x, [at[unique.index(n)] for n in labels])), unique


def _summed(x: Tensor, labels: Sequence[str], needed: set[str]) -> tuple[Tensor, list[str]]:
    axes = [axis for axis, label in enumerate(labels) if label not in needed]
    return reduce(x, axes, "add", keep=False), [label for label in labels if label in needed]


@lowers("Einsum")
def _einsum(node: Node) -> Results:
    left, arrow, right = node.text("equation").replace(" ", "").partition("->")
    inputs = [widen(x) for x in node.tensors()]
    terms = [_labels(term, x.rank) for term, x in zip(left.split(","), inputs, strict=True)]
    every = [label for term in terms for label in term]
    if not arrow:
        right = "..." + "".join(sorted(n for n in every if n.isalpha() and every.count(n) == 1))
    spread = len({label for label in every if label.isdigit()}) if "..." in right else 0
    wanted = _labels(right, len(right.replace("...", "")) + spread)
    operands = list(map(_diagonal, inputs, terms))
    sizes: dict[str, Size] = {}
    for x, labels in operands:
        for label, size in zip(labels, x.shape, strict=True):
            (sizes[label],) = layout.broadcast_shape([sizes.get(label, 1)], [size])
    operands = [(layout.expand(x, [sizes[n] for n in labels]), labels) for x, labels in operands]

    a, ours = operands.pop(0)
    while operands:
        b, theirs = operands.pop(0)
        later = {*wanted, *(label for _, labels in operands for label in labels)}
        a, ours = _summed(a, ours, later | set(theirs))
        b, theirs = _summed(b, theirs, later | set(ours))
        batch = [label for label in ours if label in theirs and label in later]
        inner = [label for label in ours if label in theirs and label not in later]
        rows, columns = [n for n in ours if n not in theirs], [n for n in theirs if n not in ours]
        a = matmul(
            _arranged(a, ours, batch, rows, inner), _arranged(b, theirs, batch, inner, columns)
        )
        ours = [*batch, *rows, *columns]
        a = reshape(a, [sizes[label] for label in ours])
    a, ours = _summed(a, ours, set(wanted))
    return convert(transpose(a, [ours.index(label) for label in wanted]), node[0].dtype)
