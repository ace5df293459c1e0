"""Tells a source's format by its contents, and says what a file that is no source is."""

import codecs
import re
import zipfile
from pathlib import Path
from typing import Literal

from halyard_compile.errors import CompileError

MLIR_BYTECODE = b"ML\xefR"
_HEAD_BYTES = 1 << 16

_GIVE_SOURCE = "give an ONNX, .pt2 or MLIR file"
_EXPORT = "load it in PyTorch, and save the result of torch.export.export with torch.export.save"
_ONLY_WEIGHTS = "which holds only weights; export the model to ONNX or to a .pt2 file"
_TF2ONNX = "convert it to ONNX, for example with tf2onnx"
_CHECKPOINT = f"a PyTorch checkpoint, not an exported program; {_EXPORT}"
_SAVED_MODEL = f"a TensorFlow SavedModel; {_TF2ONNX}"

# Each pattern matches at the start of a file.
_FOREIGN_BYTES = (
    (rb"GGUF", f"a GGUF file, {_ONLY_WEIGHTS}"),
    (rb"IRPA", f"a parameter archive, {_ONLY_WEIGHTS}"),
    (rb'....\0\0\0\0\{\s*["}]', f"a safetensors file, {_ONLY_WEIGHTS}"),
    (rb"....TFL3", f"a TensorFlow Lite model; {_TF2ONNX}"),
    (rb"....ORTM", "in ONNX Runtime's own format; give the .onnx file that it was made from"),
    (rb"....ET\d\d", "an ExecuTorch program; give the .pt2 file that it was made from"),
    (rb"\x89HDF", f"an HDF5 file, as Keras saves; {_TF2ONNX}"),
    (rb"\x93NUMPY", f"a NumPy array, not a model; {_GIVE_SOURCE}"),
    (rb"\x80[\x02-\x05]", f"a Python pickle, such as a PyTorch checkpoint; {_EXPORT}"),
    (rb"\x1f\x8b|BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd|.{257}ustar", "an archive; unpack it first"),
    (rb"\x89PNG|\xff\xd8\xff", f"a picture, not a model; {_GIVE_SOURCE}"),
    (rb"\x7fELF", f"a native library or program, not a model; {_GIVE_SOURCE}"),
)
_FOREIGN_TEXT = (
    (
        r"version https://git-lfs",
        'a Git LFS pointer, not the model; fetch that with "git lfs pull"',
    ),
    (r"/annex/objects/", 'a git-annex pointer, not the model; fetch that with "git annex get"'),
    (
        r"(?i)<(!doctype html|html|head|body)",
        "a web page, not a model; download the file itself, and not the page that shows it",
    ),
    (r"<[?\w]", f"an XML file, not a model that Halyard reads; {_GIVE_SOURCE}"),
    (r'\{\s*["}]', f"a JSON file, not a model; {_GIVE_SOURCE}"),
    (r"HloModule\b", "XLA's HLO text; save StableHLO, as JAX's \"lower(...).as_text()\" gives it"),
)
# Each pattern matches the name of a member of a zip file. The first match counts.
_FOREIGN_MEMBERS = (
    (r"constants\.pkl", f"a TorchScript module, not an exported program; {_EXPORT}"),
    (r"data\.pkl", _CHECKPOINT),
    (r"model\.weights\.h5", f"a Keras model; {_TF2ONNX}"),
    (r"module\.fb", "a program that is compiled already; run it as it is"),
    (r".*\.npy", f"an archive of NumPy arrays, not a model; {_GIVE_SOURCE}"),
)
_MLIR_WORDS = re.compile(r'\b(func|util)\.func\b|^\s*("?builtin\.)?module\b', re.MULTILINE)


def decode(data: bytes) -> str:
    """Text in UTF-8, or in the UTF-16 that Windows' shells write."""
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return data.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")


def _refusal(path: Path, what: str) -> CompileError:
    return CompileError(f"{path} is {what}")


def _describe_folder(path: Path) -> str:
    if (path / "saved_model.pb").exists():
        return _SAVED_MODEL
    for pattern in ("*.onnx", "*.pt2", "*.mlir", "onnx/model.onnx", "*/*.onnx"):
        if found := min(path.glob(pattern), default=None):
            return f"a folder; give the model's file, such as {found}"
    if (path / "config.json").exists():
        return "a folder with a model's settings but no graph; export the model to ONNX or .pt2"
    return f"a folder; {_GIVE_SOURCE}"


def _require_exported_program(path: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            names = {name.rpartition("/")[2] for name in archive.namelist()}
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        raise _refusal(path, "truncated or damaged; download or save it again") from None
    if names & {"archive_format", "serialized_exported_program.json"}:
        return
    for pattern, what in _FOREIGN_MEMBERS:
        if any(re.fullmatch(pattern, name) for name in names):
            raise _refusal(path, what)
    raise _refusal(path, "a zip archive, not a model; unpack it first")


def _read_head(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(_HEAD_BYTES)
    except IsADirectoryError:
        raise _refusal(path, _describe_folder(path)) from None
    except FileNotFoundError:
        raise CompileError(f"{path} does not exist", "not_found") from None
    except OSError as error:
        raise CompileError(f"cannot read {path}: {error.strerror}", "unavailable") from None


def importer_for(path: Path) -> Literal["mlir", "onnx", "torch"]:
    """The contents decide. The name counts only where they do not show the format."""
    head = _read_head(path)
    suffix = path.suffix.lower()
    if head.startswith(MLIR_BYTECODE):
        return "mlir"
    if head.startswith(b"PK"):
        _require_exported_program(path)
        return "torch"
    for start, what in _FOREIGN_BYTES:
        if re.match(start, head, re.DOTALL):
            raise _refusal(path, what)
    # Both of these are protobufs that start with a version. A SavedModel's is 1, and ONNX's is
    # at least 3.
    if head.startswith(b"\x08\x01\x12"):
        raise _refusal(path, _SAVED_MODEL)
    if head.startswith(b"\x08"):
        return "onnx"

    text = decode(head).lstrip()
    if not text.strip("\0") and len(head) < _HEAD_BYTES:
        raise _refusal(path, "empty; download or save it again")
    for pattern, what in _FOREIGN_TEXT:
        if re.match(pattern, text):
            raise _refusal(path, what)
    if "\0" not in text and suffix != ".py" and (suffix == ".mlir" or _MLIR_WORDS.search(text)):
        return "mlir"
    if suffix in (".onnx", ".onnxtxt", ".onnxtext"):
        return "onnx"
    if suffix == ".pb":
        raise _refusal(path, f"not ONNX; if it is a TensorFlow graph, {_TF2ONNX}")
    raise _refusal(path, f"damaged, or in no format that Halyard reads; {_GIVE_SOURCE}")
