"""Compiled programs that take parameters, beside iree-run-module and NumPy."""

import contextlib
import os
import pty
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from harness import BUILD, HALYARD, assert_refused, need_vulkan, run, succeeded
from parameter_files import SAVERS, save, save_gguf, save_irpa

PEER = [Path(sys.executable).parent / "iree-run-module", "--device=local-task"]
DEVICES = ["local-task", "template", "vulkan"]
MODES = ["file", "preload", "mmap"]
RANDOM = np.random.default_rng(3)
MODEL = {
    "layer.0.weight": RANDOM.standard_normal((3, 5), np.float32),
    "codes": RANDOM.integers(-50, 50, 7, np.int8),
    "layer.0.bias": RANDOM.standard_normal(5, np.float32),
    "table": RANDOM.integers(0, 1 << 20, (512, 1024), np.int32),
}
STATE = {"step": np.arange(5, dtype=np.float32), "total": np.full(5, 0.5, np.float32)}
EXPECTED = [
    MODEL["layer.0.weight"] ** 2,
    MODEL["layer.0.bias"] + (STATE["total"] + STATE["step"]),
    MODEL["codes"] * 2,
    MODEL["table"] * 2,
]
BYTES = RANDOM.integers(-128, 128, 20000, np.int8)


def module(name, device="local-task"):
    return f"--module={BUILD}/programs/{name}_{'vulkan' if device == 'vulkan' else 'cpu'}.vmfb"


def ours(name, device="local-task"):
    if device == "vulkan":
        need_vulkan()
    driver = [f"--device={device}", f"--driver_path={BUILD / 'plugins/template'}"]
    return [HALYARD, "run", *driver, module(name, device)]


def assert_gives(command, expected):
    files = [Path(f"result{i}.npy") for i in range(len(expected))]
    succeeded(run(*command, *(f"--output=@{file}" for file in files)))
    for file, array in zip(files, expected, strict=True):
        np.testing.assert_array_equal(np.load(file), array, strict=True)
        file.unlink()


def weights(suffix="safetensors", model=MODEL):
    return [
        f"--parameters=model={save(f'model.{suffix}', model)}",
        f"--parameters={save(f'state.{suffix}', STATE)}",
    ]


@pytest.mark.parametrize("program", ["weights", "gathered"])
@pytest.mark.parametrize("suffix", ["irpa", "safetensors", "gguf"])
def test_the_peer_gives_what_is_expected_of_us(program, suffix):
    # The peer does not know GGUF's integer types, so it gets the same bytes as floats.
    integers = {"codes": np.resize(MODEL["codes"], 8), "table": MODEL["table"]}
    model = MODEL | {name: array.view(np.float32) for name, array in integers.items()}
    assert_gives([*PEER, module(program), *weights(suffix, model)], EXPECTED)


def test_both_ways_to_load_are_compiled():
    assert b"io_parameters.load" in (BUILD / "programs/weights_cpu.vmfb").read_bytes()
    assert b"io_parameters.gather" in (BUILD / "programs/gathered_cpu.vmfb").read_bytes()


@pytest.mark.parametrize("program", ["weights", "gathered"])
@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("mode", MODES)
def test_each_mode_on_each_device(program, device, mode):
    assert_gives([*ours(program, device), *weights("irpa"), f"--parameter_mode={mode}"], EXPECTED)


@pytest.mark.parametrize("suffix", ["safetensors", "gguf", "json"])
@pytest.mark.parametrize("mode", MODES)
def test_formats_that_are_not_aligned_for_kernels(suffix, mode):
    assert_gives([*ours("weights"), *weights(suffix), f"--parameter_mode={mode}"], EXPECTED)


def test_files_may_share_a_scope_as_the_parts_of_a_split_gguf_do():
    save_gguf("model.gguf", MODEL, split_max_tensors=3)
    Path("lr=0.1").mkdir()
    flags = [f"--parameters=model={part}" for part in Path().glob("model-*.gguf")]
    assert len(flags) == 2
    flags.append(f"--parameters=./{save('lr=0.1/state.irpa', STATE)}")
    assert_gives([*ours("weights"), *flags], EXPECTED)


def parts_of(array):
    return [array[5:8], array[19:9020], array[128:192]]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("mode", ["file", "mmap"])
def test_parts_of_a_parameter(device, mode):
    flags = [f"--parameters={save('p.irpa', {'p': BYTES})}", f"--parameter_mode={mode}"]
    assert_gives([*ours("slices", device), *flags, "--function=parts"], parts_of(BYTES))


@pytest.mark.parametrize("device", ["local-task", "vulkan"])
@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32, np.int64, np.complex128])
def test_splats_keep_their_phase(device, dtype):
    pattern = BYTES[: np.dtype(dtype).itemsize]
    expected = np.resize(pattern, 20000)
    flag = f"--parameters={save_irpa('p.irpa', {}, {'p': (pattern.view(dtype), 20000)})}"
    assert_gives([*ours("slices", device), flag, "--function=parts"], parts_of(expected))
    if device == "local-task":
        assert_gives([*ours("slices"), flag, "--function=whole"], [expected])
    if device == "local-task" and len(pattern) <= 4:
        assert_gives([*PEER, module("slices"), flag, "--function=whole"], [expected])


@pytest.mark.parametrize(
    ("device", "suffix"), list(zip([*DEVICES, "local-sync"], SAVERS, strict=True))
)
def test_a_program_writes_to_its_file_only_when_allowed(device, suffix):
    path = save(f"p.{suffix}", {"before": np.ones(3), "p": BYTES})
    before = {file: file.read_bytes() for file in Path().iterdir()}
    command = [*ours("slices", device), f"--parameters={path}", "--function=write"]
    command.append("--input=5xi8=1,2,3,4,5")
    refused = run(*command)
    assert refused.returncode == 1
    assert 'writes to the parameter "p", so it needs the parameter mode update' in refused.stderr
    assert {file: file.read_bytes() for file in before} == before

    succeeded(run(*command, "--parameter_mode=update"))
    old = BYTES.tobytes()
    new = old[:3] + bytes([1, 2, 3, 4, 5]) + old[8:]
    assert all(file.read_bytes() == data.replace(old, new) for file, data in before.items())


def assert_fails(command, *phrases):
    process = run(*command)
    assert process.returncode == 1
    for phrase in phrases:
        assert phrase in process.stderr.splitlines()[0]


def test_a_splat_cannot_be_written():
    path = save_irpa("p.irpa", {}, {"p": (np.ones(1), 64)})
    flags = [f"--parameters={path}", "--parameter_mode=update", "--input=5xi8=1"]
    assert_fails([*ours("slices"), *flags, "--function=write"], '"p", which is a splat')


@pytest.mark.parametrize("program", ["weights", "gathered"])
def test_a_missing_parameter_names_its_scope_and_the_nearest(program):
    model = {name.replace("0.bias", "0.biases"): array for name, array in MODEL.items()}
    model["layer.10.biases"] = np.ones(1)
    assert_fails(
        [*ours(program), *weights(model=model)],
        'the scope "model" has no parameter "layer.0.bias"; '
        'the nearest are "layer.0.biases", "layer.10.biases", "layer.0.weight"',
    )


@pytest.mark.parametrize("program", ["weights", "gathered"])
def test_a_short_parameter_gives_both_sizes(program):
    model = MODEL | {"layer.0.weight": np.ones((3, 5), np.float16)}
    assert_fails(
        [*ours(program), *weights(model=model)],
        'the parameter "layer.0.weight" of the scope "model": '
        "it has 30 bytes (F16 [3, 5]), which is too short for 60 bytes",
    )


def test_scopes_that_are_missing_wrong_or_ambiguous():
    model, state = weights()
    assert_fails(ours("weights"), "the program needs the parameter", "given no parameters")
    assert_fails(
        [*ours("weights"), model.replace("model=", ""), state],
        'of the scope "model", which was given no parameters',
        "model.safetensors has it, but was given for the unnamed scope",
    )
    again = f"--parameters=model={save('again.gguf', {'codes': MODEL['codes']})}"
    assert_fails(
        [*ours("weights"), model, again, state],
        '"codes" of the scope "model" is in both model.safetensors and again.gguf',
    )


def test_wrong_flags():
    assert_refused(run(*ours("weights"), "--parameters=model="), 2, "names no file")
    assert_refused(run(*ours("weights"), "--parameter_mode=map"), 2, "file, preload, mmap or")
    assert_refused(run(*ours("weights"), "--parameters=a=b.gguf"), 1, "b.gguf: No such file")


def on_a_terminal(command):
    """What a command writes to standard error, if that is a terminal."""
    screen, terminal = pty.openpty()
    process = run(*command, stderr=terminal)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):
        while piece := os.read(screen, 4096):
            shown += piece
    os.close(screen)
    assert process.returncode == 0, shown
    return shown.decode()


@pytest.mark.parametrize("mode", ["file", "preload"])
def test_a_long_load_shows_progress_on_a_terminal_only(mode):
    size = 256 << 20
    header = b'{"p":{"dtype":"I8","shape":[%d],"data_offsets":[0,%d]}}' % (size, size)
    with Path("p.safetensors").open("wb") as file:
        file.write(len(header).to_bytes(8, "little") + header)
        file.seek(size - 1, os.SEEK_CUR)
        file.write(b"\7")
    command = [*ours("slices"), "--parameters=p.safetensors", f"--parameter_mode={mode}"]
    command.append("--function=large")
    assert succeeded(run(*command)).endswith("1xi8=7\n")
    erase = re.escape("\r\33[K")
    line = r"loading parameters: \d+ (Mi)?B of 256 MiB"
    assert re.fullmatch(f"({erase}{line})+{erase}", on_a_terminal(command))
