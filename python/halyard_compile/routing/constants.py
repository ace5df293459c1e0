"""Computes the nodes that depend only on weights, such as the scales of a batch normalization."""

from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from halyard_compile.request import Array
from halyard_compile.routing.nodes import Node, Term
from halyard_compile.routing.polynomials import Size, estimate, product

DTYPES: dict[str, Any] = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    "i1": np.bool_,
    "i8": np.int8,  # as which a boolean is stored
}

_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.negf": np.negative,
    "arith.extf": np.asarray,
    "arith.truncf": np.asarray,
    "arith.select": np.where,
    "math.sqrt": np.sqrt,
    "math.rsqrt": lambda x: 1 / np.sqrt(x),
}


def _function(node: Node) -> Callable[..., Array] | None:
    if node.kind == "concat":
        return lambda *parts: np.concatenate(parts, node.axis)
    if node.kind == "arith.cmpi":
        return {0: np.equal, 1: np.not_equal}.get(node.attributes["predicate"].value)
    return _FUNCTIONS.get(node.kind)


def is_computable(node: Node) -> bool:
    return (
        _function(node) is not None
        and node.element in DTYPES
        and all(map(is_constant, node.inputs))
    )


def is_constant(term: Term) -> bool:
    """Whether `array_of` can give the term. An axis that repeats may have a dynamic extent."""
    sizes = [size for factor in term.factors if factor[1] != 0 for size in factor]
    return (
        term.root.is_constant
        and term.root.element in DTYPES
        and all(isinstance(size, int) for size in (term.offset, *sizes))
        and all(
            isinstance(extent, int) or all(stride == 0 for _, stride in axis)
            for axis in term.axes
            for extent, _ in axis
        )
    )


def fixed(size: Size) -> int:
    assert isinstance(size, int)
    return size


def _compute(node: Node) -> Array:
    dtype = DTYPES[node.element]
    if node.load is not None:
        return node.load()
    if node.kind == "splat":
        return np.full((), node.number, dtype)
    function = _function(node)
    assert function is not None
    with np.errstate(all="ignore"):
        return np.asarray(function(*map(array_of, node.inputs))).astype(dtype)


def array_of(term: Term) -> Array:
    """The elements of a constant term, with one in place of each dynamic extent."""
    whole = _compute(term.root)
    if not whole.flags.c_contiguous:
        whole = np.ascontiguousarray(whole)
    factors = [(n, fixed(stride)) for n, stride in term.factors if isinstance(n, int)]
    last = fixed(term.offset) + sum((n - 1) * stride for n, stride in factors)
    if not 0 <= fixed(term.offset) <= last < estimate(product(term.root.shape)):
        raise IndexError("a view of a constant reaches outside it")
    flat = whole.reshape(-1)[fixed(term.offset) :]
    # NumPy can take strides only of its own types.
    strided = np.lib.stride_tricks.as_strided(
        flat.view(f"u{flat.itemsize}"),
        [n for n, _ in factors],
        [stride * flat.itemsize for _, stride in factors],
        writeable=False,
    )
    shape = [fixed(product(n for n, _ in axis if isinstance(n, int))) for axis in term.axes]
    return strided.reshape(shape).view(flat.dtype)
