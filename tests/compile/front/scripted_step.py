"""Runs the command over the double of the compile step in scripted/."""

import contextlib
import os
import select
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from harness import HALYARD, PATIENCE, SUCCESS, run

# A model with this script says that it is being compiled, and then waits to be let go.
PAUSE = """
import os
with open("reached", "w") as reached:
    print(os.getpid(), os.getppid(), file=reached)
open("resume").read()
"""
CALL = "--function=main", "--input=2xf32=1,2", "--expected_output=2xf32=2,4"


@pytest.fixture(autouse=True)
def scripted(scratch_folder, tmp_path, monkeypatch):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "compilations").touch()
    monkeypatch.delenv("HALYARD_CACHE_LIMIT", raising=False)
    for name, value in {
        "COMPILATIONS": tmp_path / "compilations",
        "HALYARD_CACHE_DIR": tmp_path / "cache",
        "HALYARD_PYTHON": sys.executable,
        "OPENBLAS_NUM_THREADS": 1,
        "PYTHONPATH": f"{Path(__file__).with_name('scripted')}:{os.environ['PYTHONPATH']}",
        "TMPDIR": tmp_path / "tmp",
    }.items():
        monkeypatch.setenv(name, str(value))


def model(script="", name="model.onnx"):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(script))
    return path


def compilations():
    return len(Path(os.environ["COMPILATIONS"]).read_text().splitlines())


def compiles(*flags, name="model.onnx", says="", **options):
    """Runs the model, which must give the right result. Returns whether that took a compilation."""
    before = compilations()
    process = run(HALYARD, "run", f"--module={name}", *CALL, *flags, **options)
    assert process.returncode == 0 and SUCCESS in process.stdout, process.stderr
    assert says in process.stderr if says else not process.stderr, process.stderr
    return compilations() > before


def entries():
    return sorted(Path("cache/compiled-v1/entries").glob("*/*"))


def leftovers():
    return [*Path("cache/compiled-v1/work").glob("*"), *Path("tmp").iterdir()]


@contextlib.contextmanager
def paused(*command, **options):
    """Gives the process once PAUSE is reached, and the ids of the step's worker and supervisor."""
    for name in "reached", "resume":
        Path(name).unlink(missing_ok=True)
        os.mkfifo(name)
    reached = os.open("reached", os.O_RDONLY | os.O_NONBLOCK)
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    with subprocess.Popen(
        command or [HALYARD, "run", "--module=model.onnx", *CALL], **options
    ) as process:
        try:
            ended = os.pidfd_open(process.pid)
            assert reached in select.select([reached, ended], [], [], PATIENCE)[0]
            yield process, *map(int, os.read(reached, 100).split())
        finally:
            process.kill()
            os.close(reached)
            os.close(ended)


def resume():
    Path("resume").write_text("")


@contextlib.contextmanager
def until_ended(*process_ids):
    """Afterwards, waits for those processes to end."""
    handles = [os.pidfd_open(each) for each in process_ids]
    yield
    for handle in handles:
        assert select.select([handle], [], [], PATIENCE)[0]
        os.close(handle)
