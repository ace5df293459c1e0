"""ONNX's node tests, as a folder for each case. The package holds only the code that makes them."""

import importlib
import json
import warnings
from pathlib import Path

import numpy
import onnx
from onnx import numpy_helper
from onnx.backend.test.case import node


def generate(modules=()):
    """The cases that these modules of onnx.backend.test.case.node define, or else all."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # some cases overflow or divide by zero on purpose
        if not modules:
            return node.collect_testcases(None)
        for module in modules:
            importlib.import_module(f"{node.__name__}.{module}")
    return node._NodeTestCases


def as_tensor(value):
    """None for what no flag can express: a sequence, an absent value, or strings."""
    if isinstance(value, numpy.ndarray | numpy.generic):
        value = numpy_helper.from_array(numpy.asarray(value))
    if isinstance(value, onnx.TensorProto) and value.data_type != onnx.TensorProto.STRING:
        return value
    return None


def save(case, parent):
    """A case whose values are not all tensors of numbers gets a folder with no model."""
    folder = parent / case.name
    folder.mkdir(parents=True, exist_ok=True)
    ((inputs, outputs),) = case.data_sets
    tensors = {f"input_{i}": as_tensor(value) for i, value in enumerate(inputs)}
    tensors |= {f"output_{i}": as_tensor(value) for i, value in enumerate(outputs)}
    if all(tensor is not None for tensor in tensors.values()):
        for name, tensor in tensors.items():
            onnx.save_tensor(tensor, folder / f"{name}.pb")
        (folder / "tolerance.json").write_text(json.dumps({"rtol": case.rtol, "atol": case.atol}))
        onnx.save(case.model, folder / "model.onnx")
    return folder


def tensors(folder: Path, kind):
    """The case's tensors of a kind, "input" or "output", in order."""
    count = len(list(folder.glob(f"{kind}_*.pb")))
    return [onnx.load_tensor(folder / f"{kind}_{i}.pb") for i in range(count)]


def tolerance(folder):
    return json.loads((folder / "tolerance.json").read_text())
