"""What arguments may be, for type checkers."""

from collections.abc import Iterable
from typing import Any, Protocol, TypeAlias

import numpy as np
import numpy.typing as npt

from halyard._native import Buffer, Fence, Range, Tensor


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> Any: ...


ArrayLike: TypeAlias = npt.ArrayLike | SupportsDLPack
FenceLike: TypeAlias = Fence | Iterable[Fence]
PatternLike: TypeAlias = int | float | bytes | np.generic
RangeLike: TypeAlias = Buffer | Range | Tensor
