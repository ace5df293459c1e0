"""Models on a chip that only multiplies matrices, with the rest of them on the CPU."""

import os
from concurrent.futures import ThreadPoolExecutor

import cases
import halyard
import numpy as np
import onnxruntime
import pytest
from graphs import Graph

DRIVERS = f"{os.environ['HALYARD_TEST_BUILD']}/tests/drivers"
WIDTH, ROWS = 64, 96


def open_chip(options=""):
    return halyard.open_device(f"matrix-chip{options}", driver_path=[DRIVERS])


def counters(chip):
    names = ("uploaded_bytes", "downloaded_bytes", "multiplies")
    return np.array([chip.native_handle(name) for name in names])


def save(folder, *builds):
    graph = Graph()
    for build in builds:
        graph.add_case(build)
    graph.save(folder / "model.onnx")
    return graph, folder / "model.onnx"


def layers(g):
    x = g.input("l", WIDTH)
    hidden = (x @ g.weight(WIDTH, WIDTH)).Relu()
    y = (hidden @ g.weight(WIDTH, WIDTH)) @ g.weight(WIDTH, WIDTH)
    return y, y @ g.weight(WIDTH, 2)


def attention_and_convolution(g):
    queries, keys, values = (g.input("b", 2, 40, 32) for _ in range(3))
    image = g.input("b", 8, 12, 12).Conv(g.weight(32, 8, 3, 3), g.weight(32), pads=[1] * 4)
    return cases.attend(queries, keys, values), image.Relu()


def assert_right(results, source, inputs):
    expected = onnxruntime.InferenceSession(source).run(None, inputs)
    for ours, theirs in zip(results, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=2e-4, atol=2e-4)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    graph, source = save(tmp_path_factory.mktemp("layers"), layers)
    return source, graph.sample(l=ROWS)


def test_weights_cross_once_and_then_only_operands(model):
    (source, inputs), chip = model, open_chip()
    main = halyard.load(source, chip)["main"]
    operand, weight = ROWS * WIDTH * 4, WIDTH * WIDTH * 4
    for weights in (3, 0):
        before = counters(chip)
        assert_right(main(*inputs.values()), source, inputs)
        # The third product finds its input on the chip, and the narrow one stays on the CPU.
        assert list(counters(chip) - before) == [2 * operand + weights * weight, 3 * operand, 3]


def test_forks_run_at_once_and_share_the_weights(model):
    (source, inputs), chip = model, open_chip()
    program = halyard.load(source, chip)
    with ThreadPoolExecutor(4) as pool:
        calls = [pool.submit(program.fork()["main"], *inputs.values()) for _ in range(4)]
    for call in calls:
        assert_right(call.result(), source, inputs)
    assert counters(chip)[0] == (4 * 2 * ROWS + 3 * WIDTH) * WIDTH * 4


def test_an_input_may_be_on_the_chip_or_empty(model):
    (source, inputs), chip = model, open_chip()
    main = halyard.load(source, chip)["main"]
    assert_right(main(chip.tensor(inputs["x0"])), source, inputs)
    assert np.asarray(main(np.zeros((0, WIDTH), np.float32))[0]).shape == (0, WIDTH)


@pytest.mark.parametrize("options", ["", "?plain=1", "?panels=8&max_extent=100"])
def test_attention_and_convolution_go_by_way_of_the_multiply(tmp_path, options):
    graph, source = save(tmp_path, attention_and_convolution)
    chip, inputs = open_chip(options), graph.sample(b=2)
    assert_right(halyard.load(source, chip)["main"](*inputs.values()), source, inputs)
    assert counters(chip)[2] >= 3


def test_a_chip_that_multiplies_wrongly_is_not_used(tmp_path, capfd):
    graph, source = save(tmp_path, lambda g: g.input(ROWS, 70) @ g.weight(70, WIDTH))
    chip, inputs = open_chip("?wrong=1"), graph.sample()
    assert_right([halyard.load(source, chip)["main"](*inputs.values())], source, inputs)
    assert "the device's own operations are not used" in capfd.readouterr().err
