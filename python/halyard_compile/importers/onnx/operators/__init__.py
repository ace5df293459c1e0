"""The lowering of each operator. Importing a module adds its lowerings to the table."""

from halyard_compile.importers.onnx.nodes import LOWERINGS, Lowering
from halyard_compile.importers.onnx.operators import (  # noqa: F401
    attention,
    control,
    convolution,
    detection,
    elementwise,
    indexing,
    normalization,
    pooling,
    products,
    quantization,
    random,
    recurrent,
    reductions,
    resampling,
    sequences,
    shapes,
    signal,
)


def find(domain: str, operator: str) -> Lowering | None:
    return LOWERINGS.get((domain, operator))
