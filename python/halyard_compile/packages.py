"""The outside packages that the compile step needs, and how a user installs them."""

import shlex
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from halyard_compile.errors import CompileError


class Package(NamedTuple):
    distribution: str
    versions: str
    extra: str  # the extra of halyard-hal that installs it


# By the module that each provides. A test compares these with pyproject.toml.
PACKAGES = {
    "iree.compiler": Package("iree-base-compiler", ">=3.12,<3.15", "compile"),
    "ml_dtypes": Package("ml_dtypes", ">=0.5", "compile"),
    "numpy": Package("numpy", ">=2.1", "compile"),
    "onnx": Package("onnx", ">=1.19", "compile"),
    "torch": Package("torch", ">=2.9", "torch"),
}
_ALWAYS_NEEDED = ("iree.compiler", "ml_dtypes", "numpy")
_NEEDED_FOR_SUFFIX = {".onnx": "onnx", ".pt2": "torch"}


def _is_installed(module: str) -> bool:
    try:
        return module in sys.modules or find_spec(module) is not None
    except ModuleNotFoundError:
        return False


def _metadata_files(distribution: str) -> list[Path]:
    pattern = f"{distribution.replace('-', '_')}-*.dist-info/METADATA"
    return [file for folder in sys.path for file in Path(folder).glob(pattern)]


def _install_command(missing: list[Package], needed: list[Package]) -> str:
    def requirements(packages: list[Package]) -> str:
        return shlex.join(each.distribution + each.versions for each in packages)

    python = shlex.quote(sys.executable)
    marker = Path(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED")
    if sys.prefix == sys.base_prefix and marker.exists():
        # Here pip refuses to change the system's own Python.
        folder = "~/.local/share/halyard/venv"
        return (
            f"{python} -m venv {folder} && {folder}/bin/pip install {requirements(needed)}"
            f" && export HALYARD_PYTHON={folder}/bin/python"
        )
    wanted = requirements(missing)
    if _metadata_files("halyard-hal"):
        extra = "torch" if any(each.extra == "torch" for each in missing) else "compile"
        wanted = f"'halyard-hal[{extra}]'"
    if _is_installed("pip"):
        return f"{python} -m pip install {wanted}"
    return f"{python} -m ensurepip && {python} -m pip install {wanted}"


def explain_missing(error: ModuleNotFoundError, source: Path) -> CompileError | None:
    """An error that lists all that this source lacks, or None if none of that is missing."""
    wanted = {*_ALWAYS_NEEDED, _NEEDED_FOR_SUFFIX.get(source.suffix.lower()), error.name}
    needed = {module: package for module, package in PACKAGES.items() if module in wanted}
    missing = [package for module, package in needed.items() if not _is_installed(module)]
    if not missing:
        return None
    names = ", ".join(each.distribution for each in missing)
    return CompileError(
        f"{sys.executable} lacks {names}; install {'them' if missing[1:] else 'it'} with:"
        f" {_install_command(missing, list(needed.values()))}",
        "unavailable",
    )


def files_in_use() -> list[Path]:
    """The files that change when this package does, or one that has been imported."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    for module, package in PACKAGES.items():
        if module in sys.modules:
            files += _metadata_files(package.distribution)
    return files
