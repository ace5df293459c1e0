"""Builds one ONNX graph of many small cases, since each start of the compiler is slow."""

import numpy as np
import onnx
from onnx import helper, numpy_helper


class Value:
    def __init__(self, graph, name):
        self.graph, self.name = graph, name

    def __getattr__(self, operator):
        """`x.Relu()` adds a node whose first input is x."""
        return lambda *others, **attributes: self.graph.node(operator, self, *others, **attributes)

    def __add__(self, other):
        return self.Add(other)

    def __sub__(self, other):
        return self.Sub(other)

    def __mul__(self, other):
        return self.Mul(other)

    def __truediv__(self, other):
        return self.Div(other)

    def __matmul__(self, other):
        return self.MatMul(other)

    def transposed(self, *order):
        return self.Transpose(perm=order)


class Graph:
    """Names each node and result after the case that is being added."""

    def __init__(self):
        self.case = ""
        self.nodes, self.weights, self.results = [], [], []
        self.inputs = {}  # each one's shape and type
        self._random = np.random.default_rng(5)

    def input(self, *shape, dtype=np.float32):
        name = f"x{len(self.inputs)}"
        self.inputs[name] = (shape, np.dtype(dtype))
        return Value(self, name)

    def weight(self, *shape, dtype=np.float32):
        return self.constant((self._random.standard_normal(shape) / 3).astype(dtype))

    def constant(self, value):
        array = np.asarray(value, np.float32 if isinstance(value, float) else None)
        self.weights.append(numpy_helper.from_array(array, f"w{len(self.weights)}"))
        return Value(self, self.weights[-1].name)

    def node(self, operator, *inputs, **attributes):
        names = [(each if isinstance(each, Value) else self.constant(each)).name for each in inputs]
        name = f"{self.case}.{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [name], name, **attributes))
        return Value(self, name)

    def add_case(self, build):
        self.case = build.__name__
        results = build(self)
        self.results += [n.name for n in (results if isinstance(results, tuple) else [results])]

    def save(self, path):
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(dtype), shape)
            for name, (shape, dtype) in self.inputs.items()
        ]
        results = [
            helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)
            for name in self.results
        ]
        graph = helper.make_graph(self.nodes, "cases", inputs, results, self.weights)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
        onnx.save(onnx.shape_inference.infer_shapes(model, data_prop=True), path)

    def sample(self, **sizes):
        random, arrays = np.random.default_rng(7), {}
        for name, (shape, dtype) in self.inputs.items():
            normal = random.standard_normal([sizes.get(extent, extent) for extent in shape])
            if dtype == np.bool_:
                arrays[name] = normal > -0.5
            else:
                arrays[name] = (np.abs(normal) * 3 if dtype.kind == "i" else normal).astype(dtype)
        return arrays
