"""The .deb and the .tar.gz that CPack makes."""

import shutil
import sys
from pathlib import Path

import pytest
from harness import BUILD, CMAKE, SUCCESS, missing, run, succeeded


def pack(generator, pattern):
    configuration = BUILD / "CPackConfig.cmake"
    packed = run(CMAKE.with_name("cpack"), "--config", configuration, "-G", generator, "-B", ".")
    assert packed.returncode == 0 and "Warning" not in packed.stderr, packed.stderr
    (archive,) = Path().glob(pattern)
    return archive


def check_model(command):
    """The python3 on PATH compiles it, with the tree's own Python files."""
    pytest.importorskip("iree.compiler")
    onnx = pytest.importorskip("onnx")
    graph = "negate (float[N] x) => (float[N] y) { y = Neg(x) }"
    onnx.save(
        onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph}'), "m.onnx"
    )
    environment = {"PATH": str(Path(sys.executable).parent), "HALYARD_CACHE_DIR": "cache"}
    call = "--module=m.onnx", "--input=2xf32=1,-2", "--expected_output=2xf32=-1,2"
    assert SUCCESS in succeeded(run(command, "run", *call, env=environment))


def check_tree(root, prefix):
    """It has all that an install has, and the suite and an ONNX model run from it."""

    def listing(folder):
        return {
            file.relative_to(folder)
            for file in folder.rglob("*")
            if "__pycache__" not in file.parts
        }

    assert listing(root) == listing(prefix)
    printed = succeeded(
        run(root / "bin/halyard", "conform", "--device=local-task", "--filter=*Indirect*")
    )
    assert " passed, 0 failed, " in printed and not printed.splitlines()[-1].startswith("0 passed")
    check_model(root / "bin/halyard")


def test_the_tarball_runs_where_it_is_unpacked(prefix):
    archive = pack("TGZ", "halyard-*.tar.gz")
    succeeded(run("tar", "-xf", archive))
    check_tree(Path(archive.name.removesuffix(".tar.gz")), prefix)


def test_the_deb_names_what_it_needs(prefix):
    if not shutil.which("dpkg-shlibdeps"):
        missing("dpkg-shlibdeps")
    archive = pack("DEB", "halyard_*.deb")
    depends = succeeded(run("dpkg-deb", "--field", archive, "Depends")).strip()
    for package in ("libc6", "libstdc++6", "libhwloc", "liburing", "libfmt"):
        assert package in depends
    # A backend is opened at run time, and may be absent.
    for package in ("halyard", "vulkan", "cuda", "nvidia"):
        assert package not in depends
    # A package that links one of the libraries learns from these lines what to depend on.
    provided = succeeded(run("dpkg-deb", "--info", archive, "shlibs")).splitlines()
    for line in provided:
        name, version, _ = line.split(maxsplit=2)
        assert list(prefix.glob(f"lib*/{name}.so.{version}")), line
        assert ("<<" in line) == (name != "libhalyard_c")
    assert len(provided) == 3
    succeeded(run("dpkg-deb", "--extract", archive, "unpacked"))
    check_tree(Path("unpacked/usr"), prefix)
    assert "python3" in succeeded(run("dpkg-deb", "--field", archive, "Recommends"))
