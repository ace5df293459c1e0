"""Reduces every scatter to the one form that the backend runs: whole rows, at indices in range."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from halyard._jax import internals

_ROWS = lax.ScatterDimensionNumbers(
    update_window_dims=(1,), inserted_window_dims=(0,), scatter_dims_to_operand_dims=(0,)
)

_COMBINE: dict[internals.Primitive, Any] = {
    lax.scatter_p: lambda _, new: new,
    lax.scatter_add_p: jnp.add,
    lax.scatter_sub_p: jnp.subtract,
    lax.scatter_mul_p: jnp.multiply,
    lax.scatter_min_p: jnp.minimum,
    lax.scatter_max_p: jnp.maximum,
}
SCATTERS = tuple(_COMBINE)


def scatter(
    primitive: internals.Primitive, operand: Array, indices: Array, updates: Array, **params: Any
) -> Array:
    if jnp.issubdtype(operand.dtype, jax.dtypes.prng_key):
        return _scatter_keys(primitive, operand, indices, updates, params)
    if updates.size == 0:
        return operand

    numbers = params["dimension_numbers"]
    absent = (*numbers.inserted_window_dims, *numbers.operand_batching_dims)
    sizes = (updates.shape[axis] for axis in numbers.update_window_dims)
    window = [1 if axis in absent else next(sizes) for axis in range(operand.ndim)]
    count = math.prod(indices.shape[:-1])
    batch = [axis for axis in range(updates.ndim) if axis not in numbers.update_window_dims]
    updates = updates.transpose(*batch, *numbers.update_window_dims).reshape(count, *window)

    starts, inside = _starts(operand.shape, window, indices, numbers)
    if params["mode"] == lax.GatherScatterMode.CLIP:
        inside = None
    applies = primitive is lax.scatter_p and params["update_jaxpr"] is not None
    if count > 1 or applies:
        return _scatter_rows(primitive, operand, starts, inside, updates, params)

    # One window is a slice, which the backend can update in place.
    at = [
        starts[axis].reshape(()) if axis in starts else np.int32(0) for axis in range(len(window))
    ]
    old = lax.dynamic_slice(operand, at, window, allow_negative_indices=False)
    new = _COMBINE[primitive](old, updates.reshape(window))
    if inside is not None:
        new = lax.select(inside.reshape(()), new, old)
    return lax.dynamic_update_slice(operand, new, at, allow_negative_indices=False)


def _scatter_keys(
    primitive: internals.Primitive,
    operand: Array,
    indices: Array,
    updates: Array,
    params: dict[str, Any],
) -> Array:
    words = jax.random.key_data(updates)
    numbers = params["dimension_numbers"]
    window_axes = (*numbers.update_window_dims, *range(updates.ndim, words.ndim))
    params = {**params, "dimension_numbers": numbers._replace(update_window_dims=window_axes)}
    result = scatter(primitive, jax.random.key_data(operand), indices, words, **params)
    keys: Array = jax.random.wrap_key_data(result, impl=jax.random.key_impl(operand))
    return keys


def _starts(
    shape: tuple[int, ...], window: list[int], indices: Array, numbers: lax.ScatterDimensionNumbers
) -> tuple[dict[int, Array], Array | None]:
    """Each window's clamped start on the axes that have one, and whether it needed no clamping."""
    batch = indices.shape[:-1]
    indices = indices.reshape(math.prod(batch), indices.shape[-1])
    starts = {}
    inside = None
    for column, axis in enumerate(numbers.scatter_dims_to_operand_dims):
        index = lax.index_in_dim(indices, column, axis=1, keepdims=False)
        # Clamping comes before narrowing, or a huge index could wrap into range.
        largest = jnp.iinfo(index.dtype).max  # type: ignore[no-untyped-call]
        last = min(shape[axis] - window[axis], largest)
        clamped = lax.clamp(np.array(0, index.dtype), index, np.array(last, index.dtype))
        inside = clamped == index if inside is None else inside & (clamped == index)
        starts[axis] = clamped.astype(np.int32)
    pairs = zip(numbers.operand_batching_dims, numbers.scatter_indices_batching_dims, strict=True)
    for axis, source in pairs:
        starts[axis] = lax.broadcasted_iota(np.int32, batch, source).reshape(-1)
    return starts, inside


def _scatter_rows(
    primitive: internals.Primitive,
    operand: Array,
    starts: dict[int, Array],
    inside: Array | None,
    updates: Array,
    params: dict[str, Any],
) -> Array:
    """`updates` holds one window of the operand's rank for each start."""
    count, *window = updates.shape
    whole = [axis for axis, size in enumerate(window) if size == operand.shape[axis]]
    partial = [axis for axis in range(operand.ndim) if axis not in whole]
    order = [*partial, *whole]
    width = math.prod(window[axis] for axis in whole)
    height = operand.size // width
    if height > np.iinfo(np.int32).max:
        raise NotImplementedError(f"a scatter into {height} rows needs indices beyond 32 bits")

    spans = (count, *(window[axis] for axis in partial if window[axis] > 1))
    terms = []
    stride, span = height, 0
    for axis in partial:
        stride //= operand.shape[axis]
        parts = [lax.broadcast_in_dim(starts[axis], spans, (0,))] if axis in starts else []
        if window[axis] > 1:
            span += 1
            parts.append(lax.broadcasted_iota(np.int32, spans, span))
        terms += [part if stride == 1 else part * stride for part in parts]
    rows = (sum(terms[1:], terms[0]) if terms else jnp.zeros(spans, np.int32)).reshape(count, -1)

    table = operand.transpose(order).reshape(height, width)
    updates = updates.transpose(0, *(axis + 1 for axis in order)).reshape(count, -1)
    if inside is not None and primitive in (lax.scatter_add_p, lax.scatter_sub_p):
        # Only adding -0 and subtracting +0 keep the sign of a zero.
        zero = complex(-0.0, -0.0) if jnp.iscomplexobj(operand) else -0.0
        neutral = np.array(zero if primitive is lax.scatter_add_p else 0).astype(operand.dtype)
        updates = jnp.where(inside[:, None], updates, neutral)
    elif inside is not None:
        table = lax.pad(table, np.zeros((), table.dtype), ((0, 1, 0), (0, 0, 0)))
        rows = jnp.where(inside[:, None], rows, height)

    form = {
        "dimension_numbers": _ROWS,
        "mode": lax.GatherScatterMode.PROMISE_IN_BOUNDS,
        # Clamping and the extra row break both promises.
        "indices_are_sorted": False,
        "unique_indices": False,
    }
    table = internals.native(primitive).bind(
        table,
        rows.reshape(-1, 1),
        updates.reshape(-1, width),
        **(internals.without_sharding(params) | form),
    )
    moved: Array = table[:height].reshape([operand.shape[axis] for axis in order])
    return moved.transpose([order.index(axis) for axis in range(operand.ndim)])
