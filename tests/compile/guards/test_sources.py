"""Telling formats apart, importing MLIR, and the words for what cannot be compiled."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pytest
from halyard_compile import diagnostics, graph, importers
from halyard_compile.compiler import CompilerFailedError
from halyard_compile.errors import CompileError
from halyard_compile.importers import formats
from halyard_compile.request import Request
from iree.compiler import ir

TABLE = np.arange(64, dtype=np.float32)
SCALE = f"""module @jit_scale {{
func.func @scale(%x: tensor<64xf32> loc("x")) -> tensor<64xf32> {{
  %w = stablehlo.constant dense<{TABLE.tolist()}> : tensor<64xf32>
  %y = stablehlo.multiply %x, %w : tensor<64xf32>
  return %y : tensor<64xf32>
}}
}}
"""


@pytest.fixture(autouse=True)
def context():
    with ir.Context(), ir.Location.unknown():
        yield


def zipped(*names):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as archive:
        for name in names:
            archive.writestr(name, "")
    return data.getvalue()


def imported(data, name="my model.mlir"):
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return importers.import_model(Request(Path(name), Path("out"), None, Path()))


def refusal(data, name="my model.mlir"):
    with pytest.raises(CompileError) as caught:
        imported(data, name)
    return str(caught.value)


@pytest.mark.parametrize(
    ("data", "phrase"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\xef\xbb\xbf\n<!DOCTYPE html><html>", "a web page"),
        (b"GGUF\3\0\0\0", "only weights"),
        (b'\x08\0\0\0\0\0\0\0{"a":{}}', "safetensors"),
        (b"\x1c\0\0\0TFL3", "TensorFlow Lite"),
        (b"\x08\x01\x12\x80", "SavedModel"),
        (zipped("m/data.pkl"), "PyTorch checkpoint"),
        (zipped("m/data.pkl", "m/constants.pkl"), "TorchScript"),
        (zipped("m/archive_format")[:40], "truncated"),
        (b"ML\xefR\x0dMLIR", "truncated"),
        (SCALE[:200].encode(), "truncated"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_foreign_file_gets_one_sentence_whatever_its_name(data, phrase):
    message = refusal(data, "model.onnx")
    assert message.startswith("model.onnx is ") and phrase in message and "\n" not in message


def test_contents_choose_the_importer():
    for data, importer in ((b"\x08\x09\x12", "onnx"), (zipped("m/archive_format"), "torch")):
        Path("model.bin").write_bytes(data)
        assert formats.importer_for(Path("model.bin")) == importer


def test_a_folder_points_to_the_model_in_it():
    Path("hub/onnx").mkdir(parents=True)
    Path("hub/onnx/model.onnx").touch()
    with pytest.raises(CompileError, match=r"is a folder.*hub/onnx/model\.onnx"):
        formats.importer_for(Path("hub"))


def as_bytecode(text):
    data = io.BytesIO()
    ir.Module.parse(text).operation.write_bytecode(data)
    return data.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "bytecode"])
def test_the_only_function_is_main_and_its_constants_are_weights(encoding):
    text = SCALE.replace("\n", "\r\n")
    model = imported(as_bytecode(text) if encoding == "bytecode" else text.encode(encoding))
    (function,) = graph.functions(model.module)
    assert graph.text_attribute(function, "sym_name") == "main"
    assert "sym_name" not in model.module.operation.attributes
    assert graph.declared(function, "arg_attrs", 0)["iree.abi.name"].value == "x"
    np.testing.assert_array_equal(list(model.weights.arrays.values()), [TABLE])


def test_resources_move_out_while_state_and_parameters_stay():
    model = imported(f"""
util.global private mutable @state = dense<{TABLE.tolist()}> : tensor<64xf32>
util.global private @outside = #flow.parameter.named<"model"::"w"> : tensor<64xf32>
util.global private @inside = dense_resource<blob> : tensor<64xf32>
util.func public @first() -> (tensor<64xf32>, tensor<64xf32>) {{
  %a = util.global.load @outside : tensor<64xf32>
  %b = util.global.load @inside : tensor<64xf32>
  util.return %a, %b : tensor<64xf32>, tensor<64xf32>
}}
util.func public @second() -> tensor<64xf32> {{
  %a = util.global.load @state : tensor<64xf32>
  util.return %a : tensor<64xf32>
}}
{{-# dialect_resources: {{builtin: {{blob: "0x04000000{TABLE.tobytes().hex()}"}}}} #-}}""")
    names = {graph.text_attribute(each, "sym_name") for each in graph.children(model.module.body)}
    assert names == {"state", "outside", "weight.inside", "first", "second"}
    np.testing.assert_array_equal(model.weights.arrays["weight.inside"], TABLE)


def test_the_torch_dialect_gets_a_plain_signature_that_keeps_unsigned_types():
    model = imported("""
func.func @forward(%x: !torch.vtensor<[?],ui8>) -> !torch.vtensor<[?],ui8> {
  return %x : !torch.vtensor<[?],ui8>
}""")
    (function,) = graph.functions(model.module)
    assert "tensor<?xui8>" in str(graph.declared(function, "res_attrs", 0)["iree.abi.encoding"])


def test_a_portable_artifact_is_read():
    kind = "!vhlo.tensor_v1<2x!vhlo.f32_v1>"
    model = imported(
        as_bytecode(f"""
vhlo.func_v1 @f(%a: {kind}) -> ({kind}) {{
  "vhlo.return_v1"(%a) : ({kind}) -> ()
}} {{arg_attrs = #vhlo.array_v1<[]>, res_attrs = #vhlo.array_v1<[]>,
    sym_visibility = #vhlo.string_v1<"public">}}""")
    )
    (function,) = graph.functions(model.module)
    assert graph.text_attribute(function, "sym_name") == "main" and model.clamps_indices


def test_a_syntax_error_shows_its_position():
    first, shown, mark = refusal(SCALE.replace("%x, %w", "%x, %v")).splitlines()
    assert first.startswith("my model.mlir:4:") and shown[mark.index("^") :].startswith("%v")


@pytest.mark.parametrize(
    ("location", "words"), [("", "at line 3"), (' loc("solver/é")', 'in node "solver/é"')]
)
def test_an_operator_that_cannot_be_compiled_is_named(location, words):
    message = refusal(f"""
func.func @main(%x: tensor<4x4xf32>) -> tensor<4x4xf32> {{
  %y = stablehlo.custom_call @nothing(%x) : (tensor<4x4xf32>) -> tensor<4x4xf32>{location}
  return %y : tensor<4x4xf32>
}}""")
    assert message.startswith(f"cannot compile stablehlo.custom_call {words}: ")
    assert len(message.splitlines()) == 2 and len(message) < 400


def test_the_node_of_a_crash_is_found_by_compiling_parts():
    steps = "".join(
        f'%{n + 1} = math.{"tan" if n == 5 else "exp"} %{n} : tensor<4xf32> loc("n{n}")\n'
        for n in range(9)
    )
    module = ir.Module.parse(
        f"func.func @main(%0: tensor<4xf32>) -> tensor<4xf32> {{{steps} return %9: tensor<4xf32>}}"
    )
    crash = CompilerFailedError("Stack dump:\n" * 1000, -11)

    def crash_on_tan(part):
        part.operation.verify()
        if graph.walk(part, "math.tan"):
            raise crash

    assert str(diagnostics.explain(crash, module, crash_on_tan)) == (
        'cannot compile math.tan in node "n5": the compiler crashed (Segmentation fault)'
    )
