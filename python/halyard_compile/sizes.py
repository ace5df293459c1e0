"""Applies the sizes and shapes that the user fixes to the shapes of a model's inputs."""

from collections.abc import Iterable, Sequence
from typing import TypeAlias

from halyard_compile.errors import CompileError
from halyard_compile.model import Declared
from halyard_compile.request import Request

Shape: TypeAlias = Sequence[int | None]


def _listed(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    return ", ".join(unique[:12]) + (f" and {len(unique) - 12} more" if len(unique) > 12 else "")


def _position(key: str, inputs: Sequence[Declared]) -> int:
    names = [each.name for each in inputs]
    if key in names:
        return names.index(key)
    digits = key.removeprefix("input")
    if digits.isdecimal() and int(digits) < len(names):
        return int(digits)
    known = f"its inputs are {_listed(names)}" if names else "it has no inputs"
    raise CompileError(f'the model has no input "{key}"; {known}')


def check_size_names(request: Request, known: Sequence[str]) -> None:
    for name in request.sizes:
        if name not in known:
            hint = f"it has {_listed(known)}" if known else "it names none, so give input shapes"
            raise CompileError(f'the model has no dynamic size "{name}"; {hint}')


def fixed_shapes(
    request: Request, inputs: Sequence[Declared], shapes: Sequence[Shape]
) -> list[list[int | None]]:
    """The shapes with the user's extents in them. Axes that share a name are fixed together."""
    check_size_names(request, [name for each in inputs for name in each.size_names if name])
    fixed = [list(shape) for shape in shapes]
    named = {name: (size, f"the size {name}") for name, size in request.sizes.items()}

    def fix(index: int, axis: int, size: int, origin: str) -> None:
        if size < 0:
            raise CompileError(f"{origin} is given as {size}, but a size cannot be negative")
        if fixed[index][axis] not in (None, size):
            raise CompileError(
                f"{origin} is given as {size}, but axis {axis} of {inputs[index].name}"
                f" is {fixed[index][axis]}"
            )
        fixed[index][axis] = size

    for key, shape in request.shapes.items():
        index = _position(key, inputs)
        name, size_names = inputs[index].name, inputs[index].size_names
        if len(shape) != len(fixed[index]):
            raise CompileError(
                f"{name} has rank {len(fixed[index])}, but its given shape has rank {len(shape)}"
            )
        for axis, size in enumerate(shape):
            if size is not None:
                fix(index, axis, size, f"axis {axis} in the shape of {name}")
                if size_names and (size_name := size_names[axis]):
                    named.setdefault(size_name, (size, f"{size_name}, in the shape of {name},"))
    for index, each in enumerate(inputs):
        for axis, size_name in enumerate(each.size_names):
            if size_name is not None and size_name in named:
                fix(index, axis, *named[size_name])
    return fixed
