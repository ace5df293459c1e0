"""Keeps operations in kernels of their own, where the compiler gets their combination wrong."""

from halyard_compile import graph
from halyard_compile.description import DeviceDescription
from halyard_compile.model import Model
from halyard_compile.rewrites import tensors


def prevent(model: Model, _: DeviceDescription) -> None:
    """One kernel for each operation. It is slow, and the last thing to try."""
    for operation in graph.walk(model.module):
        is_computed = operation.name.startswith(("linalg.", "iree_linalg_ext."))
        if is_computed and operation.name != "linalg.fill":
            for result in filter(graph.is_tensor, operation.results):
                tensors.keep_in_memory(result)


def separate_selections(model: Model, _: DeviceDescription) -> None:
    """Keeps apart the reductions that choose a place in each window.

    The gradient of a max-pool starts with one. On Vulkan the compiler joins it to the operation
    that spreads the gradient, and the two together have given wrong results.
    """
    for operation in graph.walk(model.module, "linalg.generic"):
        if len(operation.results) > 1 and any(
            "+" in index for index in tensors.maps_of(operation)[0]
        ):
            for result in operation.results:
                if graph.users(result):
                    tensors.keep_in_memory(result)
