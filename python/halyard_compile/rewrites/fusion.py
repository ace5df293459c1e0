"""Keeps operations in kernels of their own, where the compiler gets their combination wrong."""

from iree.compiler import ir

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


def separate_strided_slices(model: Model, _: DeviceDescription) -> None:
    """Copies a slice with steps that is looked up or reduced. Fused, the two do not compile."""
    for operation in graph.walk(model.module, "tensor.extract_slice"):
        steps, sizes = (
            list(ir.DenseI64ArrayAttr(operation.attributes[name]))
            for name in ("static_strides", "static_sizes")
        )
        takes_a_column = sizes[-1:] == [1] and graph.shape(operation.operands[0])[-1] != 1
        if (takes_a_column or any(step != 1 for step in steps)) and _is_looked_up_or_reduced(
            operation.result
        ):
            tensors.keep_in_memory(operation.result)


def _is_looked_up_or_reduced(value: ir.Value) -> bool:
    reshapes = ("tensor.cast", "tensor.collapse_shape", "tensor.expand_shape")
    return any(
        user.name == "tensor.extract"
        or (user.name == "linalg.generic" and "reduction" in str(user.attributes["iterator_types"]))
        or (user.name in reshapes and _is_looked_up_or_reduced(user.result))
        for user in graph.users(value)
    )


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
