"""Writes parameter files with the packages that users write them with."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import safetensors.numpy
from iree.runtime import ParameterIndex  # type: ignore[import-untyped]
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]


def save_safetensors(
    path: str | Path, arrays: Arrays, metadata: dict[str, str] | None = None
) -> Path:
    safetensors.numpy.save_file(arrays, path, metadata)
    return Path(path)


def save_gguf(
    path: str | Path,
    arrays: Arrays,
    prepare: Callable[[gguf.GGUFWriter], None] = lambda writer: None,
    **options: Any,
) -> Path:
    writer = gguf.GGUFWriter(path, "test", **options)
    prepare(writer)
    for name, array in arrays.items():
        writer.add_tensor(name, array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return Path(path)


def save_irpa(
    path: str | Path, arrays: Arrays, splats: dict[str, tuple[NDArray[Any], int]] | None = None
) -> Path:
    """A splat is an array of one element, and a size in bytes."""
    index = ParameterIndex()
    for name, array in arrays.items():
        index.add_buffer(name, array)
    for name, (pattern, size) in (splats or {}).items():
        index.add_splat(name, pattern, size)
    index.create_archive_file(str(path))
    return Path(path)


def save_shards(path: str | Path, arrays: Arrays) -> Path:
    """Two shards beside an index, laid out as the transformers package does it."""
    path = Path(path)
    files = {name: f"{path.stem}-{i % 2 + 1}-of-2.safetensors" for i, name in enumerate(arrays)}
    for file in set(files.values()):
        save_safetensors(path.with_name(file), {n: arrays[n] for n in arrays if files[n] == file})
    metadata = {"total_size": sum(array.nbytes for array in arrays.values())}
    path.write_text(json.dumps({"metadata": metadata, "weight_map": files}, indent=2))
    return path


SAVERS: dict[str, Callable[[str | Path, Arrays], Path]] = {
    "irpa": save_irpa,
    "safetensors": save_safetensors,
    "gguf": save_gguf,
    "json": save_shards,
}


def save(path: str | Path, arrays: Arrays) -> Path:
    return SAVERS[Path(path).suffix[1:]](path, arrays)
