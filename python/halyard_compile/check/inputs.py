"""Finds inputs that a function accepts, and that are not trivial.

The guards make a program refuse sizes that break the model's ties, and indices out of range. So
each guess is tried on the CPU, and the first one that is accepted is kept.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.check.comparison import as_numbers
from halyard_compile.errors import CompileError
from halyard_compile.model import Declared, Model
from halyard_compile.request import Array
from halyard_compile.weights import dtype_of

Shapes = tuple[tuple[int, ...], ...]

# The first sizes differ and are odd, which shows confused axes and the edges of tiles.
_FIRST_SIZES = (2, 37, 35, 33)
_EQUAL_SIZES = (8, 32, 64, 1, 224, 4096)
_MOST_ELEMENTS = 1 << 26
_MOST_GUESSES = 24
# The ranges of integers. The first suits a mask and any index, and the second suits a divisor.
_SAFE_RANGES = ((0, 2), (1, 2), (0, 1))
_WIDE_RANGES = ((-100, 250), (0, 250), (1, 8))


@dataclass(frozen=True)
class Argument:
    name: str
    dtype: np.dtype[np.generic]
    shape: tuple[int | None, ...]
    size_names: tuple[str | None, ...]


@dataclass(frozen=True)
class Guess:
    """All that seeded inputs are made from, but for the seed."""

    arguments: Sequence[Argument]
    shapes: Shapes
    ranges: tuple[tuple[int, int], ...]  # for each argument, if it holds integers
    positive: bool = False  # whether floats lie between 0 and 1, as a root or a logarithm needs

    def arrays(self, seed: int = 0) -> list[Array]:
        each = zip(self.arguments, self.shapes, self.ranges, strict=True)
        return [
            _seeded(np.random.default_rng([seed, place]), one.dtype, shape, span, self.positive)
            for place, (one, shape, span) in enumerate(each)
        ]


def _seeded(
    generator: np.random.Generator,
    dtype: np.dtype[np.generic],
    shape: tuple[int, ...],
    span: tuple[int, int],
    positive: bool,
) -> Array:
    def floats() -> Array:
        return generator.uniform(0.1, 0.9, shape) if positive else generator.standard_normal(shape)

    values: Array
    if dtype.kind == "b" or (dtype.kind in "iu" and span == (0, 2)):
        # It may be a mask, and a row with nothing to attend to has no defined result.
        values = np.asarray(generator.random(shape) < 0.7)
        if values.ndim > 0 and values.shape[-1] > 1:
            values[..., 0] = True
    elif dtype.kind in "iu":
        values = generator.integers(
            span[0] if dtype.kind == "i" else max(span[0], 0), span[1], shape
        )
    else:
        values = floats() + 1j * floats() if dtype.kind == "c" else floats()
    return np.asarray(values).astype(dtype)


def arguments_of(model: Model, function: ir.Operation) -> list[Argument]:
    declared = model.inputs if graph.text_attribute(function, "sym_name") == "main" else []
    arguments = []
    for place, value in enumerate(graph.body(function).arguments):
        kind = value.type
        if "arg_attrs" in function.attributes:
            attributes = function.attributes["arg_attrs"][place]
            if "iree.abi.encoding" in attributes:
                kind = ir.TypeAttr(attributes["iree.abi.encoding"]).value
        is_tensor = graph.is_tensor(value)
        element = kind.element_type if is_tensor else kind
        dtype = dtype_of("i64" if isinstance(element, ir.IndexType) else element)
        if dtype is None:
            raise CompileError(f"no input of the type {kind} can be made up")
        shape = tuple(graph.shape(value)) if is_tensor else ()
        source = declared[place] if place < len(declared) else Declared("")
        names = source.size_names or (None,) * len(shape)
        arguments.append(Argument(source.name, dtype, shape, names))
    return arguments


def fit(arguments: Sequence[Argument], arrays: Sequence[Array]) -> bool:
    """Whether the arrays have the arguments' shapes."""
    return len(arguments) == len(arrays) and all(
        len(one.shape) == array.ndim
        and all(wanted in (None, got) for wanted, got in zip(one.shape, array.shape, strict=True))
        for one, array in zip(arguments, arrays, strict=True)
    )


def _guess_shapes(arguments: Sequence[Argument]) -> Iterator[Shapes]:
    """Extents with one name are equal, and so are those with no name on the same axis."""
    axes: dict[str | int, int] = {}
    for one in arguments:
        for axis, extent in enumerate(one.shape):
            if extent is None:
                axes.setdefault(one.size_names[axis] or axis, axis)

    def shapes(sizes: dict[str | int, int]) -> Shapes:
        return tuple(
            tuple(
                sizes[one.size_names[axis] or axis] if extent is None else extent
                for axis, extent in enumerate(one.shape)
            )
            for one in arguments
        )

    yield shapes({key: _FIRST_SIZES[min(axis, 3)] for key, axis in axes.items()})
    for size in _EQUAL_SIZES:
        equal = dict.fromkeys(axes, size)
        yield shapes({key: size if axis else 1 for key, axis in axes.items()})
        yield shapes(equal)
        if size == _EQUAL_SIZES[0]:
            # One may be a sum of two others, as a mask over a cache and the new tokens is.
            for key in axes:
                yield shapes(equal | {key: 2 * size})
                yield shapes(equal | {key: size + 1})


def _count_infinite(results: Sequence[Array]) -> int:
    return sum(int(np.count_nonzero(~np.isfinite(as_numbers(each)))) for each in results)


def find(
    arguments: Sequence[Argument],
    likely_shapes: Sequence[Shapes],
    run: Callable[[Sequence[Array]], list[Array]],
) -> tuple[Guess, list[Array]]:
    """Gives inputs and their results, or raises the function's reason for refusing the first."""
    all_shapes = dict.fromkeys([*likely_shapes, *_guess_shapes(arguments)])
    small = [
        shapes
        for place, shapes in enumerate(all_shapes)
        if place == 0 or sum(np.prod(shape, dtype=float) for shape in shapes) <= _MOST_ELEMENTS
    ]
    integers = [place for place, one in enumerate(arguments) if one.dtype.kind in "iu"]
    guesses = [
        Guess(arguments, shapes, (span,) * len(arguments))
        for shapes in small[:_MOST_GUESSES]
        for span in _SAFE_RANGES[: None if integers and shapes == small[0] else 1]
    ]
    refusals = []
    for guess in guesses:
        try:
            results = run(guess.arrays())
            break
        except CompileError as error:
            refusals.append(error)
    else:
        raise refusals[0]

    def improve(other: Guess, most_infinite: int) -> bool:
        nonlocal guess, results
        with suppress(CompileError):
            if _count_infinite(others := run(other.arrays())) <= most_infinite:
                guess, results = other, others
                return True
        return False

    if infinite := _count_infinite(results):
        improve(replace(guess, positive=True), infinite - 1)
    # Past a few inputs, each further run of the model adds more time than it adds to the check.
    for place in integers[:4]:
        if arguments[place].shape and "mask" not in arguments[place].name.lower():
            for span in _WIDE_RANGES[arguments[place].dtype.itemsize == 8 :]:
                ranges = (*guess.ranges[:place], span, *guess.ranges[place + 1 :])
                if improve(replace(guess, ranges=ranges), _count_infinite(results)):
                    break
    return guess, results
