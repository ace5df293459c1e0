"""Ready debug sinks."""

import contextlib
import itertools
import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from halyard import _arrays
from halyard._native import Tensor


def print_trace(key: str, tensors: Sequence[Tensor]) -> None:
    """The default debug sink. It prints to sys.stderr, under NumPy's print options."""
    if sys.stderr is not None:
        sys.stderr.write("\n".join([f"=== {key} ===", *map(repr, tensors), ""]))


class NpySink:
    """A debug sink that saves each tensor of each trace in a folder, as TRACE-KEY-TENSOR.npy.

    The numbers count from 0, and traces go on from the last one in the folder. Sinks in any
    processes may share a folder: a trace whose name is taken gets the next free number.
    `paths` lists the files that it has written.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.paths: list[Path] = []
        names = (re.match(r"([0-9]{6,})-", path.name) for path in self.folder.glob("*.npy"))
        self._serials = itertools.count(
            max((int(name[1]) for name in names if name), default=-1) + 1
        )

    def __call__(self, key: str, tensors: Sequence[Tensor]) -> None:
        arrays = [_to_savable(tensor) for tensor in tensors]
        # A key is any text, and must not choose the folder or outgrow a file's name.
        name = re.sub(r"[^\w.]+", "_", key)[:50]
        for serial in self._serials:
            paths = [self.folder / f"{serial:06}-{name}-{i}.npy" for i in range(len(arrays))]
            if _save_new(paths, arrays):
                self.paths += paths
                return


def _to_savable(tensor: Tensor) -> _arrays.Array:
    # The format lacks the types of ml_dtypes, and `halyard run` reads opaque bytes as any of them.
    element = tensor._element
    dtype = f"V{_arrays.bytes_of(element)}" if element in _arrays.ML_DTYPES else tensor.dtype
    return np.frombuffer(_arrays.memory_of(tensor), dtype).reshape(tensor.shape)


def _save_new(paths: Sequence[Path], arrays: Sequence[_arrays.Array]) -> bool:
    """Saves all of the arrays or none. False if one of the files exists."""
    with contextlib.ExitStack() as undo:
        for path, array in zip(paths, arrays, strict=True):
            try:
                file = path.open("xb")
            except FileExistsError:
                return False
            undo.callback(path.unlink, missing_ok=True)
            with file:
                np.save(file, array)
        undo.pop_all()
    return True
