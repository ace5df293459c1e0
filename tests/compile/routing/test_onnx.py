"""Routed programs beside ONNX Runtime."""

import cases
import devices
import halyard
import numpy as np
import onnxruntime
import pytest
from graphs import Graph

SIZES = [{"b": 2, "l": 7, "h": 5}, {"b": 1, "l": 1, "h": 2}, {"b": 3, "l": 41, "h": 9}]


class Compiled:
    def __init__(self, folder, device, builds):
        graph = Graph()
        for build in builds:
            graph.add_case(build)
        graph.save(source := folder / "cases.onnx")
        path, self.explanation = devices.compile_for(device, source)
        main = halyard.load(path, "local-task")["main"]
        peer = onnxruntime.InferenceSession(source)
        self.results = []
        for sizes in SIZES:
            inputs = graph.sample(**sizes)
            ours = map(np.asarray, main(*inputs.values()))
            self.results += zip(graph.results, ours, peer.run(None, inputs), strict=True)

    def check(self, build):
        found = [each for each in self.results if each[0].startswith(f"{build.__name__}.")]
        assert found
        for _, ours, theirs in found:
            np.testing.assert_allclose(ours, theirs, rtol=2e-4, atol=5e-5, strict=True)

    def operations(self, build):
        return devices.operations(self.explanation, rf"\b{build.__name__}\.")


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    return Compiled(tmp_path_factory.mktemp("all"), devices.local_task(), cases.EXPECTED)


@pytest.mark.parametrize("build", cases.EXPECTED, ids=lambda build: build.__name__)
def test_routes_and_keeps_the_result(everything, build):
    everything.check(build)
    assert everything.operations(build) == cases.EXPECTED[build]


def test_explains_what_stays_compiled(everything):
    lines = [line for line in everything.explanation if "too_small" in line]
    assert len(lines) == 1
    assert lines[0].endswith("is compiled, since it is too small to pay for a dispatch")


def test_matrix_multiply_serves_for_convolution_and_attention(tmp_path):
    counts = {cases.self_attention: 4, cases.convolutions: 3, cases.weight_on_the_left: 1}
    compiled = Compiled(tmp_path, devices.only_matmul(["dense"], ["batched"]), counts)
    for build, count in counts.items():
        compiled.check(build)
        assert len(compiled.operations(build)) == count


def test_product_is_split_for_device_with_limits(tmp_path):
    counts = {cases.half_weights: 1, cases.grouped_heads: 2, cases.feed_forward: 0}
    compiled = Compiled(tmp_path, devices.only_matmul(["rows"], max_extent=20), counts)
    for build, count in counts.items():
        compiled.check(build)
        assert len(compiled.operations(build)) == count
    assert any("longer than the device's limit of 20" in line for line in compiled.explanation)
