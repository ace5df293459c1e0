"""Lowers traced operators to linalg on tensors.

The compiler's own importer and lowering take convolutions, pooling, scans, and whatever
else has no entry here. The entries replace lowerings of the compiler that give other results than
PyTorch (for NaNs, unsigned integers, half precision and mixed types), that compute in f64, or that
lose the relations between dynamic sizes.
"""

from typing import Any

from halyard_compile.importers.torch.lowering import (
    indexing,
    layers,
    movement,
    pointwise,
    reductions,
)
from halyard_compile.importers.torch.lowering.builder import Lowering

_LOWERINGS = {
    **indexing.LOWERINGS,
    **layers.LOWERINGS,
    **movement.LOWERINGS,
    **pointwise.LOWERINGS,
    **reductions.LOWERINGS,
}


def find(operator: Any) -> Lowering | None:
    """An entry is for one overload, such as "aten.max.dim", or for all, such as "aten.add"."""
    return _LOWERINGS.get(str(operator)) or _LOWERINGS.get(str(operator.overloadpacket))


def covers(operator: Any) -> bool:
    return find(operator) is not None or str(operator) == "aten.as_strided.default"
