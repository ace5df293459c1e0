"""The compile step's process: what it is told, what it may do, and how its failures are shown."""

import os
import pty
import re
import select
import signal
import sys
import tomllib
import venv
from pathlib import Path

import pytest
from halyard_compile import packages
from harness import BUILD, HALYARD, PATIENCE, SOURCE, assert_refused, run, succeeded
from scripted_step import (
    CALL,
    PAUSE,
    compilations,
    compiles,
    entries,
    leftovers,
    model,
    paused,
    resume,
    scripted,  # noqa: F401
)

PROGRAM = BUILD / "programs/compile_trials.vmfb"


def compile_command(*flags, **options):
    return run(HALYARD, "compile", "model.onnx", *flags, **options)


def test_the_request_holds_what_the_user_typed():
    name = os.fsdecode(b'-a "b"\n\xff$(c)/caf\xc3\xa9.ONNX')
    model(
        f"""
        assert request.source.samefile({name!r})
        assert request.sizes == {{"a=\\u00e9": 3}}, request.sizes
        assert request.shapes == {{"0": [1, None], "x": []}}, request.shapes
        assert request.flags == ["--a-b=c d", "--iree-e-f", "--g-h"], request.flags
        assert [each.tolist() for each in request.examples] == [[1, 2]]
        assert request.portable and request.allow_tf32 and request.tune and not request.check
        assert request.device.kind == "cpu"
        """,
        name,
    )
    flags = [
        "--size=a=é=3",
        "--shape=0=1x?",
        "--shape=x=",
        "--portable",
        "--allow-tf32",
        "--tune",
        "--no-check",
    ]
    compiler = "--compiler-flag=--a-b=c d", "--iree-e-f", "--compiler_flag", "--g-h"
    assert compiles(*flags, *compiler, name=name)
    assert not compiles(*flags, *compiler, name=name)


def test_prints_and_the_working_folder_do_not_reach_the_step(monkeypatch):
    for module in "json", "numpy", "runpy", "halyard_compile":
        Path(f"{module}.py").write_text("raise SystemExit('the working folder was imported')")
    monkeypatch.setenv("PYTHONPATH", os.environ["PYTHONPATH"] + ":")
    model("""
        import os
        for descriptor in 1, 2:
            os.write(descriptor, b'{"failure": {"code": "internal", "message": "no"}}\\n' * 9999)
        assert os.read(0, 1) == b""
        outcome.notes.append("a note")
        """)
    assert compiles(says="model.onnx: a note", input="not for the step")
    assert not compiles(says="model.onnx: a note")


def test_inputs_from_a_pipe_serve_the_check_and_the_call():
    model("assert request.examples[0].tolist() == [1]")
    flags = "--module=model.onnx", "--function=main", "--input=1xf32=@/dev/stdin"
    process = run(HALYARD, "run", *flags, input=b"\0\0\x80\x3f", text=False)
    assert b"1xf32=2" in succeeded(process)


@pytest.mark.parametrize(
    ("script", "phrase"),
    [
        ("from halyard_compile.errors import *; raise UnsupportedError('no Foo')", ": no Foo\n"),
        ("{}['k']", "KeyError: 'k'"),
        ("import os; os.write(2, b'last words'); os.abort()", "crashed (Aborted):\n  last words"),
        ("import os; os.kill(os.getpid(), 9)", "ran out of memory"),
        ("open('/dev/full', 'wb', 0).write(b'x')", "No space left on device"),
    ],
)
def test_a_failure_is_told_briefly_and_changes_nothing(script, phrase):
    model(script)
    Path("out.vmfb").write_text("old")
    process = compile_command("-o", "out.vmfb")
    assert process.returncode == 1 and process.stderr.startswith("halyard: compiling model.onnx")
    assert phrase in process.stderr and process.stderr.count("\n") <= 2
    assert Path("out.vmfb").read_text() == "old" and not entries() and not leftovers()


def test_a_python_that_cannot_serve_is_named(monkeypatch):
    model()
    monkeypatch.setenv("HALYARD_PYTHON", "absent")
    assert_refused(compile_command(), 1, "HALYARD_PYTHON is absent")
    monkeypatch.setenv("HALYARD_PYTHON", "false")
    assert_refused(compile_command(), 1, "false ended without an answer")
    venv.create("bare env", symlinks=True)
    monkeypatch.setenv("HALYARD_PYTHON", "bare env/bin/python")
    monkeypatch.delenv("PYTHONPATH")
    install = f"'{Path.cwd()}/bare env/bin/python' -m pip install 'iree-base-compiler>=3.12,"
    assert_refused(
        compile_command(), 1, "lacks iree-base-compiler, ml_dtypes, numpy, onnx", install
    )
    assert not leftovers()


def test_the_extras_install_what_the_step_asks_for():
    from halyard_compile import compiler

    project = tomllib.loads((SOURCE / "pyproject.toml").read_text())["project"]
    for extra, included in ("compile", {"compile"}), ("torch", {"compile", "torch"}):
        wanted = [each for each in packages.PACKAGES.values() if each.extra in included]
        assert {each.distribution + each.versions for each in wanted} == {
            *project["dependencies"],
            *project["optional-dependencies"][extra],
        }
    oldest, beyond = compiler.OLDEST, (compiler.NEWEST[0], compiler.NEWEST[1] + 1)
    assert packages.PACKAGES["iree.compiler"].versions == ">={}.{},<{}.{}".format(*oldest, *beyond)


TRIALS = """
import ml_dtypes, numpy as np, pytest
from halyard_compile.errors import CompileError
program = request.output
given = [np.array([1, -2], ml_dtypes.bfloat16), np.zeros((3, 0), bool), np.int64(5),
         np.int64(-2**40), np.float32(0.5)]
for on_cpu in False, True:
    got = runner.run(program, "echo", given, on_cpu=on_cpu)
    for x, y in zip(got, given, strict=True):
        assert (x.dtype, x.shape, x.tolist()) == (y.dtype, y.shape, y.tolist())
assert 0 < runner.time(program, "main", [np.arange(8, dtype="f4")[::2]]) < 60
with pytest.raises(CompileError, match="no function"):
    runner.run(program, "absent", [])
"""


def test_trials_run_apart_and_a_hang_or_a_crash_is_an_error():
    model(
        TRIALS
        + """
with pytest.raises(CompileError, match="did not finish within"):
    runner.run(program, "spin", [np.int32(1)], seconds=0.1)

import subprocess
class Crashing(subprocess.Popen):
    def communicate(self, **options):
        self.send_signal(11)
        return super().communicate(**options)
subprocess.Popen = Crashing
with pytest.raises(CompileError, match=r"crashed .Segmentation fault"):
    runner.run(program, "spin", [np.int32(1)])
"""
    )
    assert compiles("--device=local-task://0?workers=1")


def test_trials_run_in_the_callers_process_if_the_device_does_not_open_again():
    model("runner._facts['uri'] = 'local-task://99'" + TRIALS)
    assert compiles()


def test_progress_shows_on_a_terminal_and_is_erased(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    model("request.progress('pondering')" + PAUSE)
    screen, terminal = pty.openpty()

    def read_until(pattern):
        shown = b""
        while not re.search(pattern, shown):
            assert select.select([screen], [], [], PATIENCE)[0]
            shown += os.read(screen, 4096)

    with paused(stderr=terminal) as (process, *_):
        read_until(rb'compiling "model.onnx", \d+ s: pondering')
        resume()
        assert process.wait(PATIENCE) == 0
        read_until(rb"\r\x1b\[K\Z")


def test_the_output_runs_alone_and_never_replaces_what_was_read(monkeypatch):
    Path("data").write_text("weights")
    Path("link").symlink_to("model.onnx")
    model("""
        outcome.dependencies.append(request.source.parent / "data")
        outcome.explanation.append("all on the CPU")
        if request.weights_file:
            request.weights_file.write_text("apart")
        """)
    source = Path("model.onnx").read_text()
    for target in "model.onnx", "link":
        assert_refused(compile_command("-o", target), 2, "-o would write over")
    assert_refused(compile_command("-o", model("#", "other.onnx")), 1, "other.onnx is a model")
    assert_refused(compile_command("-o", "absent/out.vmfb"), 1, "absent/out.vmfb: No such file")
    assert_refused(compile_command("-o", "."), 1, "is a folder")
    assert_refused(compile_command("-o", "a", "--weights_file=a"), 2, "write over")
    assert_refused(compile_command("--weights_file=a"), 2, "needs -o")
    assert_refused(compile_command("--size=n"), 2, "batch_size=1")
    assert_refused(compile_command("--shape=x=1x-2"), 2, "not a size")
    assert_refused(run(HALYARD, "compile", PROGRAM), 1, "compiled already")
    assert_refused(run(HALYARD, "compile", "tmp"), 1, "it is a folder")
    assert_refused(run(HALYARD, "run", "model.onnx"), 2, "--module=model.onnx")
    assert compilations() == 0
    assert_refused(compile_command("-o", "data"), 1, "compiled from that file")
    writes_data = "--module=model.onnx", *CALL, "--output=@data"
    assert_refused(run(HALYARD, "run", *writes_data), 1, "would write over data, which the model")
    assert (Path("model.onnx").read_text(), Path("data").read_text()) == (source, "weights")

    assert succeeded(compile_command("-o", "out.vmfb", "--explain")).endswith("\nall on the CPU\n")
    for _ in range(2):
        succeeded(compile_command("-o", "small.vmfb", "--weights_file=w.safetensors"))
        assert Path("w.safetensors").read_text() == "apart"
        Path("w.safetensors").unlink()
    assert compilations() == 2
    # What a file holds counts for more than its name.
    monkeypatch.setenv("HALYARD_PYTHON", "absent")
    assert not compiles(name=Path("out.vmfb").rename("compiled.onnx"))


def test_a_saved_description_gives_an_unchecked_file():
    model("assert runner is None and request.device.kind == 'cpu'")
    described = succeeded(run(HALYARD, "devices", "--describe=local-task"))
    Path("device.json").write_text("\ufeff" + described.replace("\n", "\r\n"))
    flags = "--device_description=device.json", "-o", "out.vmfb"
    for _ in range(2):
        process = compile_command(*flags)
        assert process.returncode == 0 and "the file is unchecked" in process.stderr
    assert compilations() == 1
    model("")
    compile_command(*flags)
    assert compiles(), "an unchecked entry must not serve a device that is at hand"
    assert_refused(compile_command(*flags, "--tune"), 2, "needs --device")
    for text in "", "[" * 100_000, described[:-9], "{}":
        Path("device.json").write_text(text)
        assert_refused(compile_command(*flags), 1, "description is not")


def test_bench_and_inspect_take_a_model():
    model()
    assert "@echo(" in succeeded(run(HALYARD, "inspect", "model.onnx"))
    assert "@echo(" in succeeded(
        run(HALYARD, "inspect", "--module=model.onnx", "--device=local-task")
    )
    assert "median" in succeeded(run(HALYARD, "bench", "--module=model.onnx", *CALL, "--calls=1"))
    assert compilations() == 1


def test_python_is_free_during_a_compilation_and_ctrl_c_ends_it():
    model(PAUSE)
    script = """if True:
        import halyard, os, sys, threading
        threading.Thread(target=lambda: print(input(), flush=True)).start()
        try:
            halyard.load("model.onnx")
        except KeyboardInterrupt:
            print("interrupted", os.listdir("cache/compiled-v1/work"))
        """
    with paused(sys.executable, "-c", script, stdin=-1) as (process, worker, _):
        print("another thread", file=process.stdin, flush=True)
        assert process.stdout.readline() == "another thread\n"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=PATIENCE) == ("interrupted []\n", "")
    assert not Path(f"/proc/{worker}").exists()
