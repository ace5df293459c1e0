"""`halyard new-driver`: what it writes, and what it refuses. tests/packaging builds the result."""

import re
import resource
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import HALYARD, SOURCE, assert_refused, files_here, run, succeeded

TEMPLATE = SOURCE / "plugins/examples/template"


def new_driver(*arguments, **options):
    return run(HALYARD, "new-driver", *arguments, **options)


def contents(folder):
    return {file.name: file.read_text() for file in Path(folder).iterdir()}


def renamed_template(name):
    return {file: text.replace("template", name) for file, text in contents(TEMPLATE).items()}


@pytest.mark.parametrize("name", ["my-npu", "acme_npu", "template_template", "X" * 64])
def test_the_folder_is_the_template_under_that_name(name):
    assert f"cmake -S {name} -B {name}/build" in succeeded(new_driver(name))
    assert files_here() == [name]
    assert contents(name) == renamed_template(name)


@pytest.mark.parametrize("kind", ["library", "riscv"])
def test_each_other_kind_is_its_example_in_under_600_lines(kind):
    succeeded(new_driver("acme", f"--kind={kind}"))
    example = TEMPLATE.with_name(kind)
    written = contents("acme")
    assert set(written) == {*contents(example), "expectations.txt", "pyproject.toml"}
    assert written["driver.c"] == (example / "driver.c").read_text().replace("template", "acme")
    assert sum(file.read_text().count("\n") for file in example.glob("*.[ch]")) < 600


def test_the_template_has_at_most_400_lines_of_c():
    assert 0 < sum(file.read_text().count("\n") for file in TEMPLATE.glob("*.[ch]")) <= 400


def test_the_name_is_never_a_c_identifier():
    for file in TEMPLATE.glob("*.[ch]"):
        assert "template" not in re.sub(r'/\*.*?\*/|".*?"', "", file.read_text(), flags=re.DOTALL)


def test_permissions_follow_the_umask():
    succeeded(new_driver("acme", umask=0o027))
    assert stat.S_IMODE(Path("acme").stat().st_mode) == 0o750
    assert stat.S_IMODE(Path("acme/driver.c").stat().st_mode) == 0o640


@pytest.mark.parametrize(
    "name", ["", "3d", "my npu", "a/b", "../up", ".", "a.b", "acme/", "naïve", "a\nb", '";', "$(x)"]
)
def test_a_name_that_is_no_identifier_is_refused(name):
    assert_refused(new_driver(name), 2, "is not an identifier")
    assert files_here() == []


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        ([], "NAME is required"),
        (["one", "two"], "two"),
        (["--", "-x"], "is not an identifier"),
        (["acme", "--kind=gpu"], "is not library, riscv or kernels"),
        (["X" * 65], "64 characters"),
    ],
)
def test_a_wrong_call_is_refused(arguments, phrase):
    assert_refused(new_driver(*arguments), 2, phrase)
    assert files_here() == []


def test_the_name_of_an_installed_driver_is_refused():
    assert_refused(new_driver("local-task"), 1, "libhalyard_driver_local-task.so")
    assert files_here() == []


def test_nothing_that_exists_is_overwritten():
    Path("full").mkdir()
    Path("full/driver.c").write_text("mine")
    Path("empty").mkdir()
    Path("file").write_text("mine")
    Path("dangling").symlink_to("nowhere")
    before = files_here()
    for name in before:
        assert_refused(new_driver(name), 1, f"'{name}' already exists")
    assert files_here() == before
    assert (contents("full"), contents("empty")) == ({"driver.c": "mine"}, {})
    assert Path("file").read_text() == "mine"


def test_a_write_that_fails_leaves_nothing():
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    assert_refused(new_driver("acme", preexec_fn=limit_files), 1, "'acme'", "File too large")
    assert files_here() == []


def test_one_of_several_at_once_wins():
    with ThreadPoolExecutor(3) as pool:
        statuses = sorted(each.returncode for each in pool.map(new_driver, ["acme"] * 3))
    assert statuses == [0, 1, 1]
    assert files_here() == ["acme"]
    assert contents("acme") == renamed_template("acme")
