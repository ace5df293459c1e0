"""The cache of compiled models: what makes an entry stale, and what it survives."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import HALYARD, PATIENCE, SUCCESS, assert_refused, run, succeeded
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
    until_ended,
)

READS_WEIGHTS = "outcome.dependencies.append(request.source.parent / 'weights.bin')\n"
MEBIBYTE = 1 << 20


def rewrite_in_disguise(path, data):
    """The file keeps its inode, its size and its time of modification."""
    before = path.stat()
    with path.open("r+b") as file:
        file.write(data)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size


def test_a_hit_starts_no_python_and_the_cache_is_private(monkeypatch):
    wrapper = Path("python").absolute()
    wrapper.write_text(f'#!/bin/sh\necho >>started\nexec {sys.executable} "$@"\n')
    wrapper.chmod(0o755)
    monkeypatch.setenv("HALYARD_PYTHON", str(wrapper))
    model()
    assert compiles(umask=0)
    assert not compiles(
        "--explain", says="recipe scripted, checked against the CPU, from the cache"
    )
    assert Path("started").read_text() == "\n" and not leftovers()
    assert Path("cache/compiled-v1").stat().st_mode & 0o777 == 0o700
    monkeypatch.setenv("HALYARD_PYTHON", sys.executable)
    assert compiles()


def test_a_model_is_known_by_its_bytes_and_those_of_its_weights():
    source = model("#a\n" + READS_WEIGHTS + "#" * MEBIBYTE, "first/model.onnx")
    weights = source.with_name("weights.bin")
    weights.write_bytes(bytes(MEBIBYTE))
    assert compiles(name=source)
    weights.touch()
    source.touch()
    shutil.copytree("first", "a copy")
    assert not compiles(name=source) and not compiles(name="a copy/model.onnx")
    # The two now differ only in their weights, and each keeps an entry.
    rewrite_in_disguise(Path("a copy/weights.bin"), b"1")
    assert compiles(name="a copy/model.onnx")
    assert not compiles(name=source) and not compiles(name="a copy/model.onnx")
    rewrite_in_disguise(source, b"#b")
    assert compiles(name=source)


def test_weights_in_another_folder_tie_an_entry_to_its_source():
    Path("blob").write_text("1")
    source = model("outcome.dependencies.append(__import__('pathlib').Path('blob'))", "a/m.onnx")
    shutil.copytree("a", "b")
    assert compiles(name=source) and not compiles(name=source) and compiles(name="b/m.onnx")


def test_a_hit_does_not_read_large_files_again():
    with model(READS_WEIGHTS).with_name("weights.bin").open("wb") as weights:
        weights.truncate(64 * MEBIBYTE)
    model(READS_WEIGHTS + "#" * 8 * MEBIBYTE)
    assert compiles()
    # A process's count includes the children that it has waited for.
    script = '"$@" >/dev/null && cat /proc/$$/io'
    counts = succeeded(run("sh", "-c", script, "sh", HALYARD, "run", "--module=model.onnx", *CALL))
    assert compilations() == 1 and int(re.search(r"rchar: (\d+)", counts)[1]) < 4 * MEBIBYTE


def test_options_and_the_steps_files_are_part_of_the_key():
    model()
    assert compiles()
    recorded = json.loads((entries()[0] / "record.json").read_text())["dependencies"]
    names = [Path(path).parts[-2:] for path, *_ in recorded]
    assert ("halyard_compile", "recipes.py") in names
    assert any(folder.startswith("numpy-") for folder, _ in names)
    for flag in "--size=n=1", "--size=n=2", "--shape=0=2", "--portable", "--allow_tf32", "--iree-a":
        assert compiles(flag) and not compiles(flag), flag
    assert compiles("--no_cache") and len(entries()) == 7


def test_more_effort_serves_a_request_for_less():
    model("outcome.recipe = 'tuned' if request.tune else 'untuned'")
    assert compiles("--no_check") and compiles() and not compiles("--no_check")
    assert compiles("--tune") and not compiles("--tune")
    assert not compiles("--explain", says="recipe tuned")
    succeeded(run(HALYARD, "compile", "model.onnx", "--tune", "--input=9xf32"))
    assert compilations() == 4


def test_a_check_that_seeded_inputs_could_not_make_is_made_on_examples():
    model("if not request.examples: outcome.checked, outcome.notes = False, ['unchecked']")
    assert "unchecked" in run(HALYARD, "compile", "model.onnx").stderr
    assert compiles() and not compiles()
    assert not succeeded(run(HALYARD, "compile", "model.onnx")) and compilations() == 2


def test_a_damaged_entry_is_compiled_again():
    model()
    assert compiles()
    for name, damage in [
        ("program.vmfb", lambda file: rewrite_in_disguise(file, b"\1" * 300)),
        ("program.vmfb", Path.unlink),
        ("record.json", lambda file: file.write_text(file.read_text().replace("true", "1"))),
        ("record.json", Path.unlink),
    ]:
        (entry,) = entries()
        damage(entry / name)
        assert compiles() and not compiles() and len(entries()) == 1


def test_a_file_that_changes_during_the_compilation_is_not_trusted():
    model(READS_WEIGHTS + "open('weights.bin', 'w').write('new')")
    assert compiles(says="weights.bin changed during the compilation") and not entries()
    model("open(request.source, 'a').write('#')")
    assert compiles(says="model.onnx changed during the compilation") and not entries()


def test_a_link_that_is_moved_during_the_compilation_is_not_trusted():
    for name in ("old", "new"):
        Path(f"{name}.bin").write_text(name)
    Path("weights.bin").unlink(missing_ok=True)
    Path("weights.bin").symlink_to("old.bin")
    relink = "import os; os.remove('weights.bin'); os.symlink('new.bin', 'weights.bin')"
    model(READS_WEIGHTS + relink)
    assert compiles(says="weights.bin changed during the compilation") and not entries()


def test_the_entries_used_longest_ago_go_first(monkeypatch):
    names = [model(f"#{index}", f"{index}.onnx") for index in range(3)]
    assert compiles(name=names[0])
    size = sum(file.stat().st_size for file in entries()[0].iterdir())
    monkeypatch.setenv("HALYARD_CACHE_LIMIT", f"{2.5 * size / 1024}K")
    assert compiles(name=names[1]) and not compiles(name=names[0]) and compiles(name=names[2])
    listed = succeeded(run(HALYARD, "cache"))
    assert "2 programs" in listed and re.findall(r"(\d)\.onnx for ", listed) == ["2", "0"]

    monkeypatch.setenv("HALYARD_CACHE_LIMIT", "1K")
    assert compiles(name=names[1], says="more than the cache's limit") and len(entries()) == 2
    monkeypatch.setenv("HALYARD_CACHE_LIMIT", "lots")
    assert_refused(run(HALYARD, "cache"), 1, "HALYARD_CACHE_LIMIT", "500M")
    monkeypatch.delenv("HALYARD_CACHE_LIMIT")
    Path("cache/mine.txt").touch()
    succeeded(run(HALYARD, "cache", "--clear"))
    assert not entries() and Path("cache/mine.txt").exists()


def test_where_the_cache_is(monkeypatch):
    def folder():
        return succeeded(run(HALYARD, "cache")).partition(": ")[0]

    here = Path.cwd()
    monkeypatch.setenv("HOME", str(here))
    monkeypatch.setenv("XDG_CACHE_HOME", str(here / "xdg"))
    assert folder() == f"{here}/cache"
    monkeypatch.setenv("HALYARD_CACHE_DIR", "")
    assert folder() == f"{here}/xdg/halyard"
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    assert folder() == f"{here}/.cache/halyard"
    monkeypatch.setenv("HOME", str(here / "absent"))
    model()
    assert compiles(says="there is no home folder") and not Path("absent").exists()
    assert not leftovers()


def test_a_cache_that_cannot_be_made_or_trusted_is_passed_over():
    model()
    Path("cache").touch()
    assert compiles(says="not kept for next time")
    Path("cache").unlink()
    assert compiles()
    Path("cache/compiled-v1").chmod(0o777)
    assert compiles(says="other users can write") and not leftovers()


def test_processes_that_want_one_model_compile_it_once():
    model(PAUSE)
    command = [HALYARD, "run", "--module=model.onnx", *CALL]
    with paused() as (first, *_):
        others = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
        succeeded(run(HALYARD, "cache", "--clear"))
        resume()
        for process in first, *others:
            assert SUCCESS in process.communicate(timeout=PATIENCE)[0]
    assert compilations() == 1 and not leftovers()


def test_a_suspended_process_does_not_hold_up_the_others_for_ever():
    model("import os\nif 'PAUSES' in os.environ: exec(" + repr(PAUSE) + ")")
    with paused(env={**os.environ, "PAUSES": "1"}) as (first, *_):
        first.send_signal(signal.SIGSTOP)
        assert compiles() and not compiles()
        first.send_signal(signal.SIGCONT)
        resume()
        assert SUCCESS in first.communicate(timeout=PATIENCE)[0]
    assert not leftovers()


@pytest.mark.parametrize(
    ("number", "flags"),
    [(signal.SIGINT, ()), (signal.SIGKILL, ()), (signal.SIGKILL, ["--no_cache"])],
)
def test_a_stopped_command_leaves_no_process_and_no_file(number, flags):
    compiler = (
        "import subprocess; print(subprocess.Popen(['cat', 'never']).pid, file=open('id', 'w'))"
    )
    os.mkfifo("never")
    model(compiler + PAUSE)
    with paused(HALYARD, "compile", "model.onnx", "-o", "out.vmfb", *flags) as (process, *step):
        assert leftovers()
        with until_ended(*step, int(Path("id").read_text())):
            process.send_signal(number)
        assert process.wait(PATIENCE) == -number
    assert not leftovers() and not entries() and not Path("out.vmfb").exists()


def test_what_is_left_when_all_are_killed_goes_with_the_next_compilation():
    model(PAUSE)
    with paused() as (process, worker, supervisor), until_ended(worker, supervisor, process.pid):
        process.send_signal(signal.SIGSTOP)
        for each in supervisor, worker, process.pid:
            os.kill(each, signal.SIGKILL)
    assert leftovers()
    assert compiles(name=model("", "other.onnx")) and not leftovers()
