"""Writes the two inputs of f16.mlir and their product into a folder."""

import sys
from pathlib import Path

import numpy as np


def main(folder: Path) -> None:
    # Every partial sum is a whole number under 2048, so f16 holds it exactly in any order.
    left, right = np.random.default_rng(1).integers(-3, 4, size=(2, 128, 128))
    for name, array in {"left": left, "right": right, "product": left @ right}.items():
        np.save(folder / f"kit_f16_{name}.npy", array.astype(np.float16))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
