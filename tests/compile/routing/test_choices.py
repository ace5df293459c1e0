"""What routing decides, which needs no compiler."""

from dataclasses import replace

import cases
import devices
import pytest
from graphs import Graph
from halyard_compile import graph, importers, routing
from halyard_compile.request import Request
from iree.compiler import ir


@pytest.fixture(autouse=True)
def context():
    with ir.Context(), ir.Location.unknown():
        yield


@pytest.fixture
def route(tmp_path):
    def apply(build, device=None, **options):
        cases_graph = Graph()
        cases_graph.add_case(build)
        cases_graph.save(source := tmp_path / "case.onnx")
        request = Request(source, tmp_path, device or devices.local_task(), tmp_path, **options)
        model = importers.import_model(request)
        routing.apply(model, request)
        model.weights.remove_unused()
        assert model.module.operation.verify()
        return model

    return apply


def without(kind, key, name):
    """local-task, with a name taken from one list of the offers of a kind."""
    offers = [
        {**offer, key: [each for each in offer[key] if each != name]}
        if offer["kind"] == kind
        else offer
        for offer in devices.local_task().operations
    ]
    return replace(devices.local_task(), operations=offers)


def test_portable_program_has_no_operation(route):
    model = route(cases.feed_forward, portable=True)
    assert not model.routed
    assert not graph.walk(model.module, "flow.dispatch")
    assert "portable" in model.explanation[-1]


@pytest.mark.parametrize("allowed", [False, True])
def test_tf32_needs_permission(route, allowed):
    device = devices.only_matmul(["dense"], ["tf32"])
    model = route(cases.half_weights, device, allow_tf32=allowed)
    assert devices.operations(model.explanation) == ["matmul (tf32)" if allowed else "matmul"]


def test_tied_embedding_is_held_once(route):
    def tied(g):
        return cases.tied_embedding(g, words=16000)

    (panels,) = route(tied).weights.arrays.values()
    assert panels.shape == (1000, 20, 16, 1)


def test_weight_that_a_kernel_reads_is_not_repacked(route):
    def shared(g):
        weight = g.weight(20, 30)
        return g.input("l", 20) @ weight, g.input(20, 30) * weight

    model = route(shared)
    assert model.routed
    assert [array.shape for array in model.weights.arrays.values()] == [(20, 30)]


def test_half_weights_stay_as_stored(route):
    def wide(g):
        return g.input("l", 600) @ g.weight(600, 500, dtype="float16").Cast(to=1)

    assert [array.itemsize for array in route(wide).weights.arrays.values()] == [2]


@pytest.mark.parametrize(
    ("build", "lack", "expected"),
    [
        (cases.causal_by_constant, ("attention", "variants", "causal"), ["attention (mask)"]),
        (cases.grouped_heads, ("attention", "variants", "grouped"), ["attention"]),
        (cases.transposed_and_scaled, ("matmul", "activations", "gelu_tanh"), ["matmul (bias)"]),
        (cases.batches_of_slices, ("matmul", "variants", "scaled"), ["matmul (batched)"]),
    ],
)
def test_uses_only_what_is_offered(route, build, lack, expected):
    assert devices.operations(route(build, without(*lack)).explanation) == expected


def test_nothing_is_transposed_between_convolutions(route):
    model = route(cases.channels_last_between)
    loops = graph.walk(model.module, "linalg.generic", "linalg.transpose")
    copies = [each for each in loops if len(graph.children(graph.body(each))) == 1]
    assert len(copies) == 2  # of the input and of the result
