"""What was written for each release in frozen/, on today's build.

The plugins are built with that release's C headers, and the C++ client with today's headers.
"""

import os
import re
import sys
from pathlib import Path

import pytest
from harness import BUILD, HALYARD, SOURCE, missing, run, succeeded

BASELINES = sorted(file.parent for file in Path(__file__).parent.glob("frozen/*/client.cpp"))
TODAY = [f"-I{SOURCE}/core/include", f"-I{SOURCE}/runtime/include"]
PLUGINS = {
    "libhalyard_driver_template.so": ["driver.c", "model.c"],
    "libhalyard_layer_tally.so": ["tally_layer.c"],
    "sample_imports.so": ["sample_imports.c"],
    "sample_module.so": ["sample_module.c"],
    "saxpy.so": ["saxpy.c"],
}
FOR_CPU = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=generic",
]
RIGHT = "all results are right\n"


@pytest.fixture(scope="module", params=BASELINES, ids=lambda folder: folder.name)
def baseline(request):
    return request.param


@pytest.fixture(scope="module")
def plugins(baseline, tmp_path_factory):
    """A folder that holds the plugins, built with the frozen headers alone."""
    folder = tmp_path_factory.mktemp("frozen")
    for library, sources in PLUGINS.items():
        flags = ["-shared", "-fPIC", "-pthread", f"-I{baseline}/include", "-o", folder / library]
        succeeded(run("gcc", *flags, *sources, cwd=baseline / "plugins"))
    return folder


@pytest.fixture(scope="module")
def workplace(baseline, plugins):
    """The same folder, with the compiled programs too."""
    compiler = Path(sys.executable).with_name("iree-compile")
    if not compiler.exists():
        missing("iree-compile")
    for source in baseline.glob("programs/*.mlir"):
        succeeded(run(compiler, source, *FOR_CPU, "-o", plugins / f"{source.stem}.vmfb"))
    return plugins


def test_the_driver_conforms(plugins):
    if not (BUILD / "bin/halyard_conformance").exists():
        missing("the conformance suite")
    report = succeeded(run(HALYARD, "conform", "--device=template", f"--driver_path={plugins}"))
    assert re.search(r"\b[1-9]\d\d+ passed", report), report


def test_the_cxx_client_runs_after_a_rebuild(baseline, workplace):
    lib = BUILD / "lib"
    link = [f"-L{lib}", "-Xlinker", f"-rpath={lib}", "-lhalyard_runtime", "-lhalyard"]
    flags = ["-std=c++20", "-pthread", *TODAY, "-o", workplace / "client"]
    succeeded(run("g++", *flags, baseline / "client.cpp", *link))
    assert succeeded(run(workplace / "client", cwd=workplace)) == RIGHT


def test_the_python_client_runs(baseline, workplace):
    if not list(BUILD.glob("python/halyard/_native*.so")):
        missing("the Python package")
    environment = {**os.environ, "PYTHONPATH": str(BUILD / "python"), "PYTHONOPTIMIZE": ""}
    client = run(sys.executable, "-B", baseline / "client.py", cwd=workplace, env=environment)
    assert succeeded(client) == RIGHT


def test_the_plugins_compile_with_todays_headers(baseline):
    # C only warns of a function whose type no longer suits its place in a table.
    sources = baseline.glob("plugins/*.c")
    succeeded(run("gcc", "-Werror", "-fsyntax-only", *TODAY, *sources))
