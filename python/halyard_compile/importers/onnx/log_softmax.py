"""Finds a LogSoftmax that is spelled out, whose own steps would round a result near 0 to 0."""

from collections.abc import Sequence

import onnx


def fuse(nodes: Sequence[onnx.NodeProto], opset: int) -> list[onnx.NodeProto]:
    """Replaces the last step of each. The others stay, for whatever else reads them."""
    producers = {name: node for node in nodes for name in node.output if node.domain == ""}

    def source(node: onnx.NodeProto | None, position: int, operator: str) -> onnx.NodeProto | None:
        name = node.input[position] if node and position < len(node.input) else ""
        found = producers.get(name)
        return found if found and found.op_type == operator else None

    def only_axis(reduction: onnx.NodeProto) -> int | None:
        attributes = {each.name: each for each in reduction.attribute}
        if any(each.ref_attr_name for each in reduction.attribute):
            return None
        axes = list(attributes["axes"].ints) if "axes" in attributes else []
        if (constant := source(reduction, 1, "Constant")) and constant.attribute:
            tensor = constant.attribute[0].t
            is_inline = tensor.data_type and tensor.data_location != onnx.TensorProto.EXTERNAL
            axes = onnx.numpy_helper.to_array(tensor).ravel().tolist() if is_inline else []
        keeps = "keepdims" not in attributes or attributes["keepdims"].i == 1
        return axes[0] if keeps and len(axes) == 1 else None

    def fused(node: onnx.NodeProto) -> onnx.NodeProto:
        shifted = source(node, 0, "Sub") if node.op_type == "Sub" and not node.domain else None
        largest = source(shifted, 1, "ReduceMax")
        total = source(source(node, 1, "Log"), 0, "ReduceSum")
        if not (shifted and largest and total) or largest.input[:1] != shifted.input[:1]:
            return node
        axis = only_axis(total)
        if source(source(total, 0, "Exp"), 0, "Sub") is not shifted or axis is None:
            return node
        if axis != only_axis(largest):
            return node
        return onnx.helper.make_node(
            "LogSoftmax", shifted.input[:1], node.output, node.name, axis=axis
        )

    # In earlier operator sets, LogSoftmax covers all the axes from the given one.
    return [fused(node) if opset >= 13 else node for node in nodes]
