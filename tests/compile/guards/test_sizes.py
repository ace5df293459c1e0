"""Sizes that the user fixes or the source names, and what the guards leave in a module."""

from pathlib import Path

import pytest
from halyard_compile import graph, guards
from halyard_compile.errors import CompileError
from halyard_compile.model import Declared, Model
from halyard_compile.request import Request
from halyard_compile.weights import Weights
from iree.compiler import ir

ADD = """
func.func @main(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> tensor<?x?xf32> {
  %sum = arith.addf %a, %b : tensor<?x?xf32>
  return %sum : tensor<?x?xf32>
}"""
EXTENTS = """
func.func @main(%a: tensor<?x?xf32>, %b: tensor<?x?xf32>) -> (index, index) {
  %c0 = arith.constant 0 : index
  %m = tensor.dim %a, %c0 : tensor<?x?xf32>
  %n = tensor.dim %b, %c0 : tensor<?x?xf32>
  return %m, %n : index, index
}"""


@pytest.fixture(autouse=True)
def context():
    with ir.Context(), ir.Location.unknown():
        yield


def guarded(text, names=((), ()), ranges=None, **fixed):
    module = ir.Module.parse(text)
    inputs = [Declared(name, size_names=each) for name, each in zip("ab", names, strict=True)]
    model = Model(module, Weights(module), inputs, size_ranges=ranges or {})
    guards.apply(model, Request(Path(), Path(), None, Path(), **fixed))
    return graph.functions(module)[0].clone()  # which outlives the module


def messages(function):
    checks = graph.walk(function, "util.status.check_ok")
    return [graph.text_attribute(each, "message") for each in checks]


def test_fixed_sizes_reach_each_axis_of_that_name_and_the_results():
    names = (("batch", "length"), ("batch", "length"))
    function = guarded(ADD, names, sizes={"batch": 2}, shapes={"1": [None, 3]})
    assert str(function.attributes["function_type"]).count("tensor<2x3xf32>") == 3
    assert messages(function) == []


@pytest.mark.parametrize(
    ("fixed", "message"),
    [
        ({"sizes": {"bach": 1}}, 'no dynamic size "bach"; it has batch'),
        ({"shapes": {"c": [1, 1]}}, 'no input "c"; its inputs are a, b'),
        ({"shapes": {"a": [1]}}, "a has rank 2, but its given shape has rank 1"),
        ({"sizes": {"batch": 1}, "shapes": {"b": [2, 2]}}, "given as 1, but axis 0 of b is 2"),
        ({"shapes": {"a": [1, 2], "b": [1, 3]}}, "the fixed sizes do not suit the model"),
    ],
)
def test_fixed_sizes_that_are_wrong_are_refused(fixed, message):
    with pytest.raises(CompileError, match=message):
        guarded(ADD, (("batch", None), ("batch", None)), **fixed)


def test_axes_with_one_name_are_checked_and_become_one_value():
    function = guarded(EXTENTS, (("n", "?"), ("n", "?")))
    assert messages(function) == [
        'axis 0 of b must equal axis 0 of a, since the model gives both the size "n"'
    ]
    first, second = graph.walk(function, "func.return")[0].operands
    assert first == second


def test_exported_ranges_and_expressions_are_checked():
    names = (("n", None), ("2*n + 1", None))
    assert [
        each.partition(",")[0] for each in messages(guarded(EXTENTS, names, {"n": (3, 8)}))
    ] == [
        "axis 0 of a must be at least 3",
        "axis 0 of a must be at most 8",
        "axis 0 of b must equal 2 times axis 0 of a plus 1",
    ]
    assert messages(guarded(EXTENTS, names)) == []


def test_an_index_that_is_provably_good_costs_nothing():
    function = guarded("""
func.func @main(%a: tensor<256xf32>, %b: tensor<4xi8>) -> tensor<4xf32> {
  %empty = tensor.empty() : tensor<4xf32>
  %c = linalg.generic {
      indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]
  } ins(%b : tensor<4xi8>) outs(%empty : tensor<4xf32>) {
  ^bb0(%byte: i8, %out: f32):
    %i = arith.index_castui %byte : i8 to index
    %x = tensor.extract %a[%i] : tensor<256xf32>
    linalg.yield %x : f32
  } -> tensor<4xf32>
  return %c : tensor<4xf32>
}""")
    assert messages(function) == [] and not graph.walk(function, "arith.minsi")
