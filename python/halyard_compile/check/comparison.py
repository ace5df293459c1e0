"""Compares a device's results with the CPU's, within what rounding can explain."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from halyard_compile.contents import Contents
from halyard_compile.request import Array

# For each type, the tolerance of one operation and that of the deepest model. Between the two it
# grows as the root of the number of operations. That of f32 starts at the error that Vulkan allows
# a sine, which is far more than rounding.
_TOLERANCES = {
    "f64": (1e-9, 1e-7),
    "f32": (5e-4, 5e-4),
    "f16": (4e-3, 3e-2),
    "bf16": (2e-2, 1e-1),
    "f8": (0.15, 0.3),
}
# Where a model rounds to integers, a value near a tie moves by a whole step.
_QUANTISED = (5e-4, 5e-2)
# Masks add -10,000 or less.
_LEAST_MASK = 5e3


def tolerance_of(contents: Contents, *, tf32: bool = False) -> float:
    """The tolerance of the coarsest type that the model computes with, or 0 for only integers."""
    names = {name.removeprefix("complex<").removesuffix(">") for name in contents.elements}
    names = {"f8" if name.startswith(("f8", "f6", "f4")) else name for name in names}
    bounds = [
        _TOLERANCES[name] for name in names | ({"f16"} if tf32 else set()) if name in _TOLERANCES
    ]
    depth = math.sqrt(max(contents.count("linalg.") - contents.count("linalg.yield"), 1))
    if "i8" in names and contents.count("math.round") and depth > 4:
        bounds.append(_QUANTISED)
        depth *= depth
    return max((min(least * depth, most) for least, most in bounds), default=0.0)


def as_numbers(array: Array) -> Array:
    """The array in a type that NumPy computes with."""
    return array if array.dtype.kind in "biuc" else array.astype(np.float64)


@dataclass(frozen=True)
class Difference:
    result: int
    text: str
    in_integers: bool = False


def _typical_size(values: Array) -> float:
    """The size of the largest values, but for outliers, and the huge ones that a mask leaves."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    unmasked = sizes[sizes < _LEAST_MASK]
    if unmasked.size > sizes.size / 100 and unmasked.max() < _LEAST_MASK / 10:
        sizes = unmasked
    return float(sizes[sizes / 4 <= np.median(sizes)].max()) if sizes.size else 0.0


def _is_wrong(got: Array, expected: Array, tolerance: float) -> Array:
    if expected.dtype.kind in "biu":
        return np.asarray(got.astype(expected.dtype) != expected)
    # A sum's error follows the size of its terms, which a result near zero does not show.
    typical = _typical_size(expected)
    least = np.finfo(np.float32).tiny  # devices may flush denormals
    close = np.isclose(got, expected, tolerance, tolerance * typical + least, equal_nan=True)
    return np.asarray(~close)


def first_difference(
    got: Sequence[Array], expected: Sequence[Array], tolerance: float
) -> Difference | None:
    if len(got) != len(expected):
        return Difference(0, f"there are {len(got)} results, where the CPU has {len(expected)}")
    for result, (ours, theirs) in enumerate(zip(got, expected, strict=True)):
        if ours.shape != theirs.shape:
            text = f"has the shape {list(ours.shape)}, where the CPU's has {list(theirs.shape)}"
            return Difference(result, text)
        ours, theirs = as_numbers(ours), as_numbers(theirs)
        with np.errstate(all="ignore"):
            wrong = _is_wrong(ours, theirs, tolerance)
        if count := np.count_nonzero(wrong):
            index = np.unravel_index(np.argmax(wrong), wrong.shape)
            in_integers = theirs.dtype.kind in "biu"
            values = [format(each[index], "" if in_integers else ".7g") for each in (ours, theirs)]
            text = (
                f"differs in {count} of {wrong.size} elements, first at {list(map(int, index))},"
                f" which is {values[0]} and on the CPU {values[1]}"
            )
            return Difference(result, text, in_integers)
    return None
