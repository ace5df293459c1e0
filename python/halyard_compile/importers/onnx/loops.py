"""Branches and loops that run on the host, around the device's work."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from halyard_compile.errors import UnsupportedError
from halyard_compile.importers.onnx import layout, symbolic, tensors
from halyard_compile.importers.onnx.function import LOCATION, Block, current
from halyard_compile.importers.onnx.symbolic import Size
from halyard_compile.importers.onnx.tensors import Tensor, tensor_type, value
from halyard_compile.importers.onnx.types import Type

# The sizes of a tensor that crosses the edge of a region. None is one that is not known outside.
Outline = list[Size | None]


def outline(x: Tensor, serial: int) -> Outline:
    """Only the sizes whose atoms are older than the serial can be seen from outside."""
    return [
        n if all(atom.serial < serial for atom in symbolic.values(n)) else None for n in x.shape
    ]


def common(a: Outline, b: Outline) -> Outline:
    if len(a) != len(b):
        raise UnsupportedError("the count of a value's axes must not depend on the data")
    same = (
        x is not None and y is not None and symbolic.is_same(x, y)
        for x, y in zip(a, b, strict=True)
    )
    return [x if is_same else None for x, is_same in zip(a, same, strict=True)]


def _arrive(name: str, sizes: Outline, dtype: Type) -> Tensor:
    """The tensor that a region takes or gives under that name."""
    writer, shape = current(), []
    for axis, size in enumerate(sizes):
        if size is None:
            held = writer.emit(
                f"tensor.dim {name}, {writer.index(axis)} : {tensor_type(sizes, dtype)}"
            )
            size = symbolic.value(held, "a size from a branch or loop")
        shape.append(size)
    return Tensor(dtype, tuple(shape), name)


def _depart(x: Tensor, sizes: Outline) -> str:
    kind = tensor_type(sizes, x.dtype)
    return value(x) if kind == x.type else current().emit(f"tensor.cast {x.typed} to {kind}")


def _emit(text: str, results: int, *blocks: Block) -> list[str]:
    writer = current()
    if any(block.has_effects for block in blocks):
        name = writer.emit_effect(text, results=results)
    else:
        name = writer.emit(text, results=results)
    return [f"{name}#{index}" for index in range(results)]


def choose(
    condition: Size, branches: Sequence[tuple[Block, list[Tensor]]], serial: int
) -> list[Tensor]:
    """Joins two imported branches, which began after the serial."""
    pairs = list(zip(branches[0][1], branches[1][1], strict=True))
    if any(a.dtype != b.dtype for a, b in pairs):
        raise UnsupportedError("the type of a value must not depend on the data")
    outlines = [common(outline(a, serial), outline(b, serial)) for a, b in pairs]
    dtypes = [a.dtype for a, _ in pairs]
    kinds, regions = ", ".join(map(tensor_type, outlines, dtypes)), []
    for block, results in branches:
        with current().inside(block):
            names = ", ".join(map(_depart, results, outlines))
        regions.append(f"{{\n{block.text(f'scf.yield {names} : {kinds}{LOCATION}')}\n}}")
    text = f"scf.if {current().truth(condition)} -> ({kinds}) {' else '.join(regions)}"
    return list(map(_arrive, _emit(text, len(pairs), *(b for b, _ in branches)), outlines, dtypes))


@dataclass
class Step:
    """What one iteration gives."""

    state: list[Tensor]
    # Each piece is joined, along its axis, to those of the earlier iterations.
    pieces: list[tuple[Tensor, int]] = field(default_factory=list)
    goes_on: Size = 1


Body = Callable[[Size, list[Tensor]], Step]


def _rehearse(state: Sequence[Tensor], body: Body, serial: int) -> tuple[list[Outline], Step]:
    """Imports the body, and drops it, until it is clear which sizes stay as they are."""
    writer, outlines = current(), [outline(x, serial) for x in state]
    while True:
        with writer.inside(writer.new_block()):
            arguments = [
                _arrive(writer.new_name(), o, x.dtype) for o, x in zip(outlines, state, strict=True)
            ]
            step = body(symbolic.value(writer.new_name(), "the iteration"), arguments)
            if [x.dtype for x in step.state] != [x.dtype for x in state]:
                raise UnsupportedError("the values that a loop carries must keep their types")
            loosened = [
                common(o, outline(x, serial)) for o, x in zip(outlines, step.state, strict=True)
            ]
        if loosened == outlines:
            return outlines, step
        outlines = loosened


def repeat(count: Size, state: Sequence[Tensor], body: Body) -> list[Tensor]:
    """Runs the body up to `count` times. Gives the last state, and then the joined pieces."""
    writer, serial = current(), symbolic.next_serial()
    outlines, trial = _rehearse(state, body, serial)
    starts, is_placed = list(state), []
    for piece, axis in trial.pieces:
        sizes = outline(piece, serial)
        # Where the whole size is not known at the start, each iteration copies what came before.
        is_placed.append(trial.goes_on == 1 and None not in sizes)
        shape = [0 if size is None else size for size in sizes]
        shape[axis] = shape[axis] * count if is_placed[-1] else 0
        sizes[axis] = shape[axis] if is_placed[-1] else None
        if None in sizes[:axis] + sizes[axis + 1 :]:
            raise UnsupportedError(
                "the shape of what a loop collects must be known before it starts"
            )
        starts.append(tensors.empty(shape, piece.dtype))
        outlines.append(sizes)
    if not starts:
        return []
    dtypes, names = [x.dtype for x in starts], [writer.new_name() for _ in starts]
    kinds = ", ".join(map(tensor_type, outlines, dtypes))
    initial = ", ".join(
        f"{n} = {v}" for n, v in zip(names, map(_depart, starts, outlines), strict=True)
    )

    block, counter = writer.new_block(), writer.new_name()
    with writer.inside(block):
        index = symbolic.value(counter, "the iteration")
        symbolic.assume_not_negative(count - 1 - index)
        arguments = list(map(_arrive, names, outlines, dtypes))
        step = body(index, arguments[: len(state)])
        results = list(step.state)
        for whole, (piece, axis), placed in zip(
            arguments[len(state) :], step.pieces, is_placed, strict=True
        ):
            offsets = layout.replaced([0] * piece.rank, axis, index * piece.shape[axis])
            results.append(
                layout.insert(piece, whole, offsets)
                if placed
                else layout.concatenate([whole, piece], axis)
            )
        yielded = ", ".join(map(_depart, results, outlines))
        following = writer.index(index + 1)
        goes_on = writer.truth(symbolic.minimum(step.goes_on, symbolic.less(index + 1, count)))

    zero = writer.index(0)
    if trial.goes_on == 1:
        text = f"scf.for {counter} = {zero} to {writer.index(count)} step {writer.index(1)}"
        text += f" iter_args({initial}) -> ({kinds}) {{\n"
        text += block.text(f"scf.yield {yielded} : {kinds}{LOCATION}") + "\n}"
        final = _emit(text, len(starts), block)
    else:
        flag = writer.new_name()
        parameters = ", ".join(
            f"{n}: {tensor_type(o, t)}" for n, o, t in zip(names, outlines, dtypes, strict=True)
        )
        begins = writer.truth(symbolic.less(0, count))
        text = f"scf.while ({flag} = {begins}, {counter} = {zero}, {initial})"
        text += f" : (i1, index, {kinds}) -> (index, {kinds}) {{\n"
        text += f"scf.condition({flag}) {counter}, {', '.join(names)} : index, {kinds}{LOCATION}\n"
        text += f"}} do {{\n^bb0({counter}: index, {parameters}):\n"
        ending = f"scf.yield {goes_on}, {following}, {yielded} : i1, index, {kinds}{LOCATION}"
        final = _emit(f"{text}{block.text(ending)}\n}}", len(starts) + 1, block)[1:]
    return list(map(_arrive, final, outlines, dtypes))
