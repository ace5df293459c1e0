"""ONNX's node tests. The package holds only the code that makes them."""

import importlib
import warnings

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


def _array(value):
    is_proto = isinstance(value, onnx.TensorProto)
    return numpy_helper.to_array(value) if is_proto else numpy.asarray(value)


def arrays(case):
    """The inputs and the expected results of a case that has only tensors."""
    ((inputs, outputs),) = case.data_sets
    return list(map(_array, inputs)), list(map(_array, outputs))


def is_random(case):
    """Whether the expected values are one draw of random numbers, which nothing can repeat."""
    return any(each.op_type.startswith("Random") for each in case.model.graph.node)


def differs_by_rounding(case, results):
    """Whether each result is within one rounding of the largest number that is expected.

    Some cases expect the rounding errors of the program that made them, in place of an exact 0.
    """
    return all(
        (actual.dtype, actual.shape) == (wanted.dtype, wanted.shape)
        and wanted.dtype == numpy.float32
        and numpy.all((actual == 0) | numpy.isclose(actual, wanted, case.rtol, case.atol))
        and abs(actual - wanted)[actual == 0].max(initial=0) <= numpy.spacing(abs(wanted).max())
        for actual, wanted in zip(results, arrays(case)[1], strict=True)
    )


def compare(case, results):
    """Raises AssertionError unless the results have the expected types, shapes and values."""
    expected = arrays(case)[1]
    kinds = [[(each.dtype, each.shape) for each in side] for side in (results, expected)]
    assert kinds[0] == kinds[1], f"the results are {kinds[0]}, and not {kinds[1]}"
    for actual, wanted in zip(results, [] if is_random(case) else expected, strict=False):
        if wanted.dtype.kind in "biu":
            numpy.testing.assert_array_equal(actual, wanted)
        else:
            # ONNX's own runner allows bfloat16 two units in the last place.
            rtol = max(case.rtol, 2**-6) if wanted.dtype.name == "bfloat16" else case.rtol
            numpy.testing.assert_allclose(
                actual.astype(float), wanted.astype(float), rtol=rtol, atol=case.atol
            )
