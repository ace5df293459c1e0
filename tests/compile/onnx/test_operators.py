"""Compares operators with ONNX Runtime's. A group of cases is one model, to spare compilations."""

import os
import re

import halyard
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from operator_cases import GROUPS

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import onnxruntime

KINDS = {"f": "float", "i": "int", "u": "uint"}


def build(opset, inputs, text):
    """A case as a model, and its inputs."""
    random, feeds, infos, constants = np.random.default_rng(0), {}, [], []
    for name, how, kind, bits, shape, low, high in re.findall(
        r"(\w+)([:=])(\w)(\d+)\[(.*?)\](?::(\S+):(\S+))?", inputs
    ):
        sizes = shape.split(",")
        array = random.uniform(
            float(low or -1), float(high or 1), [int(n.rstrip("?")) for n in sizes]
        )
        array = (array if kind == "f" else np.floor(array)).astype(KINDS[kind] + bits)
        if how == "=":
            constants.append(numpy_helper.from_array(array, name))
        else:
            feeds[name] = array
            element = helper.np_dtype_to_tensor_dtype(array.dtype)
            infos.append(
                helper.make_tensor_value_info(
                    name, element, [None if "?" in n else int(n) for n in sizes]
                )
            )
    nodes = onnx.parser.parse_graph(f"g () => () {{ {text} }}").node
    results = [
        onnx.ValueInfoProto(name=y) for node in nodes for y in node.output if y.startswith("y")
    ]
    imports = [helper.make_opsetid("", opset), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph(nodes, "case", infos, results, constants)
    return helper.make_model(graph, opset_imports=imports, ir_version=10), feeds


def expected_of(model, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)


def merged(models):
    """One model that calls each of those as a function, which keeps its own operator set."""
    whole = helper.make_model(helper.make_graph([], "cases", [], []))
    for number, model in enumerate(models):
        graph, name = model.graph, f"case{number}"
        inputs, outputs = [x.name for x in graph.input], [x.name for x in graph.output]
        nodes = [helper.make_node("Constant", [], [x.name], value=x) for x in graph.initializer]
        whole.functions.append(
            helper.make_function(
                "test", name, inputs, outputs, [*nodes, *graph.node], model.opset_import
            )
        )
        outer = onnx.compose.add_prefix_graph(graph, f"{name}.")
        whole.graph.input.extend(outer.input)
        whole.graph.output.extend(outer.output)
        inputs, outputs = [x.name for x in outer.input], [x.name for x in outer.output]
        whole.graph.node.append(helper.make_node(name, inputs, outputs, domain="test"))
    return whole


@pytest.mark.parametrize("group", GROUPS)
def test_the_results_are_those_of_onnx_runtime(group, tmp_path):
    cases = {name: build(*case) for name, case in GROUPS[group].items()}
    onnx.save(merged(model for model, _ in cases.values()), tmp_path / "cases.onnx")
    program = halyard.load(tmp_path / "cases.onnx", cache=False)
    results = iter(program["main"](*(x for _, feeds in cases.values() for x in feeds.values())))
    for name, case in cases.items():
        for number, expected in enumerate(expected_of(*case)):
            limit = {"float32": 2e-5, "float64": 1e-13}.get(expected.dtype.name, 0)
            np.testing.assert_allclose(
                np.asarray(next(results)),
                expected,
                limit,
                limit,
                err_msg=f"{name}, {number}",
                strict=True,
            )
