"""Model files as users have them, and what is said of those that cannot be compiled."""

import halyard
import numpy as np
import onnx
import pytest
from halyard_compile.description import DeviceDescription, Target
from halyard_compile.errors import CompileError
from halyard_compile.importers.onnx import import_model
from halyard_compile.request import Request
from iree.compiler import ir

CPU = Target("llvm-cpu", {})
WEIGHTS = np.arange(200, dtype=np.float32).reshape(50, 4)


def parse(graph, opset=17):
    return onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}, "own": 1]> g {graph}'
    )


def imported(path, **options):
    """The model, and its text."""
    request = Request(path, path, DeviceDescription("cpu", "cpu", CPU, CPU), path.parent, **options)
    with ir.Context(), ir.Location.unknown():
        model = import_model(request)
        return model, str(model.module)


def refusal(path, data=None):
    if data is not None:
        path.write_bytes(data)
    with pytest.raises(CompileError) as caught:
        imported(path)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def with_external_data(folder, location="the data.bin"):
    """Its weights are listed as an input too, and it declares a wrong shape for its result."""
    model = parse(
        "(int64[n] i, float[n, 4] x, float[50, 4] w) => (float[7] y)"
        " { r = Gather(w, i) y = Add(r, x) }"
    )
    weights = model.graph.initializer.add(
        name="w", data_type=1, dims=WEIGHTS.shape, data_location=1
    )
    for key, value in (("location", location), ("offset", "3")):
        weights.external_data.add(key=key, value=value)
    model.graph.node[0].name = 'look "up" %v1\\\n'
    folder.mkdir(exist_ok=True)
    (folder / "the data.bin").write_bytes(b"pad" + WEIGHTS.tobytes())
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    return folder / "model.onnx"


def test_a_model_in_a_hub_cache_runs_and_checks_its_call(tmp_path):
    with_external_data(tmp_path / "blobs")
    (tmp_path / "snapshot").mkdir()
    for name in ("model.onnx", "the data.bin"):
        (tmp_path / "snapshot" / name).symlink_to(f"../blobs/{name}")
    source = tmp_path / "snapshot/model.onnx"
    assert imported(source)[0].dependencies == [source.with_name("the data.bin")]
    main, x = halyard.load(source, cache=False)["main"], np.ones((2, 4), np.float32)
    assert [each.name for each in (*main.inputs, *main.results)] == ["i", "x", "y"]
    np.testing.assert_array_equal(main(x=x, i=np.array([-1, 3])), WEIGHTS[[-1, 3]] + 1)
    with pytest.raises(halyard.Error, match="axis 0 of x must equal axis 0 of i"):
        main(np.array([1, 2, 3]), x)
    for index in (50, -51):
        with pytest.raises(halyard.Error, match="Gather node look"):
            np.asarray(main(np.array([0, index]), x))


def test_given_sizes_are_fixed_before_the_import(tmp_path):
    assert "?" not in imported(with_external_data(tmp_path), sizes={"n": 2})[1]


def test_external_data_must_be_whole_and_in_the_folder(tmp_path):
    with_external_data(tmp_path / "other")
    (tmp_path / "own").mkdir()
    (tmp_path / "own/link").symlink_to("../other/the data.bin")
    for location in ("../other/the data.bin", str(tmp_path / "other/the data.bin"), "link"):
        assert "lies outside its folder" in refusal(with_external_data(tmp_path / "own", location))
    assert "absent, which is missing" in refusal(with_external_data(tmp_path / "own", "absent"))
    (tmp_path / "own/short").write_bytes(bytes(802))
    assert "truncated: it has 802 bytes" in refusal(with_external_data(tmp_path / "own", "short"))


def test_a_file_cut_anywhere_gets_one_sentence(tmp_path):
    data = parse("(float[2] x) => (float[2] y) { y = Relu(x) }").SerializeToString()
    for length in range(data.rindex(b"B\x04\n\x00") + 1):
        assert refusal(tmp_path / "cut.onnx", data[:length]).endswith("is truncated or damaged")


@pytest.mark.parametrize(
    ("node", "message"),
    [
        ("own.Magic(x)", "Magic node y: the operator own.Magic is not supported"),
        ("Relu<alpha=2.0>(x)", "Relu node y: its attribute alpha is not supported"),
        ("Cast<to=8>(x)", "Cast node y: the type string is not supported"),
        (
            "MatMul(x, x)",
            "MatMul node y: the inner sizes of the matrices must be equal, but 3 is not 2",
        ),
        ("Softmax<axis=2>(x)", "Softmax node y: the axis 2 is out of range for 2 axes"),
        ("Add(x, z)", 'Add node y: the model uses the value "z" before anything gives it'),
    ],
)
def test_a_refusal_names_the_node(node, message, tmp_path):
    model = parse(f"(float[2, 3] x) => (float[] y) {{ y = {node} }}")
    assert (
        refusal(tmp_path / "m.onnx", model.SerializeToString()) == f"cannot compile the {message}"
    )


def test_unused_nodes_and_their_order_do_not_matter(tmp_path):
    onnx.save(
        parse("(float[2] x) => (float[] y) { y = Neg(a) b = own.Magic(x) a = Abs(x) }"),
        tmp_path / "m.onnx",
    )
    text = imported(tmp_path / "m.onnx")[1]
    assert text.index("math.absf") < text.index("arith.negf")


def test_arithmetic_on_shapes_leaves_no_trace(tmp_path):
    graph = """(float[b, s, 12] x) => (float[] y) <int64[2] heads = {-1, 4}> {
        lead = Shape<end=2>(x) split = Concat<axis=0>(lead, heads) h = Reshape(x, split)
        whole = Shape(x) back = Reshape(h, whole) y = Add(back, x) }"""
    onnx.save(parse(graph), tmp_path / "m.onnx")
    text = imported(tmp_path / "m.onnx")[1]
    assert text.count("linalg.generic") == 1 and "shape" not in text and "assert" not in text


def test_random_numbers_have_their_distribution_and_change_with_each_call(tmp_path):
    graph = """(float[n] x) => (float[] a, float[] b) {
        a = RandomNormalLike<mean=1.0, scale=2.0>(x) b = RandomUniformLike<low=-1.0>(x) }"""
    onnx.save(parse(graph), tmp_path / "m.onnx")
    main = halyard.load(tmp_path / "m.onnx", cache=False)["main"]
    draws = np.array([np.asarray(y) for _ in range(2) for y in main(np.zeros(40000, np.float32))])
    np.testing.assert_allclose(draws.mean(1), [1, 0] * 2, atol=0.04)
    np.testing.assert_allclose(draws.std(1), [2, 3**-0.5] * 2, atol=0.04)
    np.testing.assert_allclose(np.corrcoef(draws), np.eye(4), atol=0.03)
