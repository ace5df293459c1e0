"""A project in C alone builds the example against an installed tree that was moved."""

import os
import re
import shutil
from pathlib import Path

import pytest
from harness import BUILD, CMAKE, SOURCE, missing, run, succeeded

SCALED = "1 20 300\n"


@pytest.fixture
def program():
    shutil.copy(SOURCE / "examples/call_from_c.c", ".")
    file = BUILD / "programs/python_scale.vmfb"
    if not file.exists():
        missing("the Python package, whose tests compile the example's program")
    return file


def halyard_libraries(binary):
    return re.findall(r"NEEDED.*\[(libhalyard.*)\]", succeeded(run("readelf", "-d", binary)))


def test_with_cmake(prefix, program):
    Path("CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.25)
        project(app LANGUAGES C)
        find_package(Halyard 0.2 REQUIRED)
        add_executable(app call_from_c.c)
        target_link_libraries(app PRIVATE Halyard::c)""")
    succeeded(run(CMAKE, "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}"))
    succeeded(run(CMAKE, "--build", "build"))
    assert succeeded(run("build/app", "local-task", program)) == SCALED
    # So it needs no rebuild when the C++ libraries' sonames change.
    assert halyard_libraries("build/app") == ["libhalyard_c.so.1"]


def test_with_pkg_config(prefix, program):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(next(prefix.rglob("pkgconfig")))}
    script = """
        eval "cc -std=c11 -pedantic-errors call_from_c.c $(pkg-config --cflags --libs halyard-c)"
        eval "export LD_LIBRARY_PATH=$(pkg-config --variable=libdir halyard-c)"
        ./a.out local-task "$1" """
    assert succeeded(run("sh", "-ec", script, "sh", program, env=environment)) == SCALED


def test_a_binary_for_the_cxx_api_of_0_1_cannot_load_these_libraries(prefix):
    for name in ("libhalyard", "libhalyard_runtime"):
        (library,) = prefix.rglob(f"{name}.so")
        (soname,) = re.findall(r"SONAME.*\[(.*)\]", succeeded(run("readelf", "-d", library)))
        assert soname != f"{name}.so.0" and not library.with_name(f"{name}.so.0").exists()
