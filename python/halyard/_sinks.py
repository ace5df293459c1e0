"""Ready debug sinks."""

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

    The numbers count from 0, and traces go on from the last one in the folder. `paths` lists the
    files that it has written.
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
        # A key is any text, and must not choose the folder or outgrow a file's name.
        stem = f"{next(self._serials):06}-" + re.sub(r"[^\w.]+", "_", key)[:50]
        for index, tensor in enumerate(tensors):
            # The format has no bfloat16, and `halyard run` reads two opaque bytes as one.
            dtype = "V2" if tensor._element == _arrays.BFLOAT16 else tensor.dtype
            array = np.frombuffer(_arrays.memory_of(tensor), dtype).reshape(tensor.shape)
            path = self.folder / f"{stem}-{index}.npy"
            try:
                np.save(path, array)
            except BaseException:
                path.unlink(missing_ok=True)
                raise
            self.paths.append(path)
