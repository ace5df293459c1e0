"""Models through the Python package and the C API."""

from pathlib import Path

import halyard
import numpy as np
import pytest
from halyard._compile import compile_source
from harness import BUILD, SOURCE, run, succeeded
from scripted_step import compilations, leftovers, model, scripted  # noqa: F401

ASKED_FOR = """
assert request.sizes == {"n": 2} and request.shapes == {"0": [2, None]}
assert request.flags == ["--a"] and [each.tolist() for each in request.examples] == [[1, 2]]
assert request.tune and request.portable and request.allow_tf32 and not request.check
"""


def test_load_passes_its_options_on():
    x, told = np.float32([1, 2]), []
    options = {"sizes": {"n": np.int64(2)}, "shapes": {0: (2, None)}, "flags": ["--a"]}
    switches = {"tune": True, "portable": True, "allow_tf32": True, "check": False}
    model(ASKED_FOR)
    for _ in range(2):
        program = halyard.load(
            "model.onnx", examples=[x], explain=told.append, **options, **switches
        )
        assert program["main"](x).tolist() == [2, 4]
    assert told == ["recipe scripted, not checked", "recipe scripted, not checked, from the cache"]


def test_load_refuses_what_it_cannot_use():
    compiled = BUILD / "programs/compile_trials.vmfb"
    with pytest.raises(halyard.NotFoundError, match=r"compiling absent\.onnx"):
        halyard.load("absent.onnx")
    with pytest.raises(halyard.InvalidArgumentError, match="tune says how to compile"):
        halyard.load(compiled, tune=True)
    for path in compiled, model():
        with pytest.raises(TypeError, match="tuned"):
            halyard.load(path, tuned=True)
    with pytest.raises(halyard.InvalidArgumentError, match="cannot be -1"):
        halyard.load("model.onnx", sizes={"n": -1})
    with pytest.raises(TypeError, match="a list or a tuple"):
        halyard.load("model.onnx", examples=np.zeros((2, 2)))
    model("from halyard_compile.errors import *; raise UnsupportedError('no Foo')")
    with pytest.raises(halyard.UnsupportedError, match="no Foo"):
        halyard.load("model.onnx")


def test_a_model_with_a_key_is_written_only_if_it_is_not_cached():
    device, written = halyard.open_device("local-task"), []

    def write(path):
        written.append(path.name)
        path.write_text("outcome.dependencies.append(request.source)")

    for key in "a", "a", "b":
        compile_source("net.pt2", device, key=key, write=write)
    assert written == ["net.pt2"] * 2 and compilations() == 2
    with pytest.raises(ZeroDivisionError):
        compile_source("net.pt2", device, key="c", write=lambda path: 1 / 0)
    assert not leftovers()


def test_the_c_api_compiles_with_options_and_opens_a_model():
    libraries = BUILD / "lib"
    source = Path(__file__).with_name("compile_from_c.c")
    flags = f"-I{SOURCE}/capi/include", f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lhalyard_c"
    succeeded(run("cc", "-std=c11", "-Wall", "-Werror", source, *flags))
    assert succeeded(run("./a.out", model(ASKED_FOR), model("", "plain.onnx"))) == "main main\n"
    assert compilations() == 2
