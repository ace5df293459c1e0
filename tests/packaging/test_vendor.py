"""A vendor's first day, and an application's, with only a package that was installed and moved."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import BUILD, CMAKE, KERNELS, SOURCE, missing, need_examples, run, succeeded


def build(folder, *options):
    succeeded(run(CMAKE, "-S", folder, "-B", f"{folder}/build", *options))
    succeeded(run(CMAKE, "--build", f"{folder}/build"))


def devices(prefix, *flags):
    drivers = json.loads(succeeded(run(prefix / "bin/halyard", "devices", "--json", *flags)))
    return [device["uri"] for driver in drivers["drivers"] for device in driver["devices"]]


def test_the_printed_commands_build_a_driver_that_passes_conformance(prefix):
    printed = succeeded(run(prefix / "bin/halyard", "new-driver", "my-npu"))
    commands = re.findall(r"^  (.+)$", printed, re.MULTILINE)
    assert [command.split()[0] for command in commands] == ["cmake", "cmake", "ctest"]
    for command in commands:
        succeeded(run("sh", "-c", command))
    log = Path("my-npu/build/Testing/Temporary/LastTest.log").read_text()
    assert int(re.search(r"^(\d+) passed, 0 failed, \d+ skipped$", log, re.MULTILINE)[1]) >= 200
    assert Path(re.search(r"The guide is (.+)", printed)[1]).is_file()

    plugin = "my-npu/build/libhalyard_driver_my-npu.so"
    exported = succeeded(run("nm", "--dynamic", "--defined-only", "--format=just-symbols", plugin))
    assert exported == "halyard_driver_entry\n"
    assert "libhalyard" not in succeeded(run("readelf", "--dynamic", plugin))


def test_the_ctest_entry_fails_for_a_wrong_driver(prefix):
    succeeded(run(prefix / "bin/halyard", "new-driver", "acme"))
    source, project = Path("acme/driver.c"), Path("acme/CMakeLists.txt")
    source.write_text(source.read_text().replace(" + span.offset", ""))
    project.write_text(
        project.read_text().replace("test_driver(acme", "test_driver(acme --filter=*Fill*")
    )
    build("acme", f"-DCMAKE_PREFIX_PATH={prefix}")
    tested = run(CMAKE.with_name("ctest"), "--test-dir", "acme/build", "--output-on-failure")
    assert tested.returncode != 0 and "rule: " in tested.stdout


def test_a_forgotten_sdk_fails_to_link(prefix):
    succeeded(run(prefix / "bin/halyard", "new-driver", "acme"))
    project = Path("acme/CMakeLists.txt")
    project.write_text(project.read_text().replace("driver.c model.c", "driver.c"))
    succeeded(run(CMAKE, "-S", "acme", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}"))
    built = run(CMAKE, "--build", "build")
    assert built.returncode != 0 and "hw_open" in built.stdout + built.stderr


def test_a_command_that_is_declared_but_not_encoded_is_an_error(prefix):
    succeeded(run(prefix / "bin/halyard", "new-driver", "acme"))
    source = Path("acme/driver.c")
    updates = ".update_alignment = 1, .max_update_length = 4096, .fill_alignment"
    source.write_text(source.read_text().replace(".fill_alignment", updates))
    build("acme", f"-DCMAKE_PREFIX_PATH={prefix}")
    flags = ["--device=acme", "--driver_path=acme/build", "--rule=update-exact"]
    tested = run(prefix / "bin/halyard", "conform", *flags)
    assert tested.returncode == 1 and "encode has no case for kind 2" in tested.stdout


# Words of C, of the template, of CMake, and of the package.
@pytest.mark.parametrize("name", ["int", "submit", "OFF", "Halyard"])
def test_an_awkward_name_gives_a_driver_that_installs(prefix, name):
    succeeded(run(prefix / "bin/halyard", "new-driver", name))
    build(
        name, f"-DCMAKE_PREFIX_PATH={prefix}", "-DCMAKE_BUILD_TYPE=Debug", "-DCMAKE_DEBUG_POSTFIX=d"
    )
    shutil.copytree(prefix, "copy", symlinks=True)
    succeeded(run(CMAKE, "--install", f"{name}/build", "--prefix", "copy"))
    assert f"{name}://0" in devices(Path("copy"))


def test_pkg_config_builds_a_driver_and_an_application(prefix):
    need_examples()
    environment = {**os.environ, "PKG_CONFIG_PATH": str(next(prefix.rglob("pkgconfig")))}
    succeeded(run(prefix / "bin/halyard", "new-driver", "acme"))
    script = """
        eval "cc -shared -fPIC acme/*.c $(pkg-config --cflags halyard) -o libhalyard_driver_acme.so"
        eval "c++ -std=c++20 first_program.cpp $(pkg-config --cflags --libs halyard) -o first"
        eval "export LD_LIBRARY_PATH=$(pkg-config --variable=libdir halyard)"
        HALYARD_DRIVER_PATH=. ./first acme "$1" """
    shutil.copy(SOURCE / "examples/first_program.cpp", ".")
    kernel = KERNELS / "saxpy.so"
    printed = succeeded(run("sh", "-ec", script, "sh", kernel, env=environment))
    assert printed == succeeded(run(BUILD / "bin/first_program", "local-task", kernel))


def test_pkg_config_links_the_program_that_calls_a_model(prefix):
    environment = {**os.environ, "PKG_CONFIG_PATH": str(next(prefix.rglob("pkgconfig")))}
    program = BUILD / "programs/python_scale.vmfb"
    if not program.exists():
        missing("IREE's compiler and the Python package")
    script = """
        eval "c++ -std=c++20 call_program.cpp $(pkg-config --cflags --libs halyard) -o call"
        eval "export LD_LIBRARY_PATH=$(pkg-config --variable=libdir halyard)"
        ./call local-task "$1" """
    shutil.copy(SOURCE / "examples/call_program.cpp", ".")
    assert succeeded(run("sh", "-ec", script, "sh", program, env=environment)) == "1 200 30000\n"


def test_the_cmake_package_builds_an_application(prefix):
    Path("app").mkdir()
    Path("app/CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.25)
        project(app LANGUAGES CXX)
        find_package(Halyard 99 QUIET)
        if(Halyard_FOUND)
          message(FATAL_ERROR "any version is accepted")
        endif()
        find_package(Halyard 0.1 REQUIRED)
        add_executable(app app.cpp)
        target_link_libraries(app PRIVATE Halyard::halyard)""")
    Path("app/app.cpp").write_text("""
        #include <cstdio>
        #include <halyard/halyard.hpp>
        int main() { std::puts(halyard::open_device()->info().uri.c_str()); }""")
    build("app", f"-DCMAKE_PREFIX_PATH={prefix}")
    assert succeeded(run("app/build/app")) == "local-task://0\n"
    assert re.search(
        r"NEEDED.*\[libhalyard\.so\.\d+\]", succeeded(run("readelf", "-d", "app/build/app"))
    )


def test_no_installed_file_names_the_source_or_the_build(prefix):
    files = [file for file in prefix.rglob("*") if file.suffix in (".cmake", ".pc")]
    assert files
    for file in files:
        assert str(SOURCE) not in file.read_text() and str(BUILD) not in file.read_text(), file


def test_the_manual_is_whole_and_links_only_to_itself(prefix):
    manual = prefix / "share/doc/halyard"
    for page in SOURCE.glob("docs/*.md"):
        for link in re.findall(r"\]\(([\w./-]+[./][\w-]*)[#)]", (manual / page.name).read_text()):
            assert (manual / link).exists(), f"{page.name} links to {link}"
    assert (manual / "porting.md").read_text() == (SOURCE / "docs/porting.md").read_text()
