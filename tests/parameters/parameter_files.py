"""Writes parameter files with the packages that users write them with."""

import json
from pathlib import Path

import gguf
import safetensors.numpy
from iree.runtime import ParameterIndex


def save_safetensors(path, arrays, metadata=None):
    safetensors.numpy.save_file(arrays, path, metadata)
    return Path(path)


def save_gguf(path, arrays, prepare=lambda writer: None, **options):
    writer = gguf.GGUFWriter(path, "test", **options)
    prepare(writer)
    for name, array in arrays.items():
        writer.add_tensor(name, array)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return Path(path)


def save_irpa(path, arrays, splats=None):
    """A splat is an array of one element, and a size in bytes."""
    index = ParameterIndex()
    for name, array in arrays.items():
        index.add_buffer(name, array)
    for name, (pattern, size) in (splats or {}).items():
        index.add_splat(name, pattern, size)
    index.create_archive_file(str(path))
    return Path(path)


def save_shards(path, arrays):
    """Two shards beside an index, laid out as the transformers package does it."""
    path = Path(path)
    files = {name: f"{path.stem}-{i % 2 + 1}-of-2.safetensors" for i, name in enumerate(arrays)}
    for file in set(files.values()):
        save_safetensors(path.with_name(file), {n: arrays[n] for n in arrays if files[n] == file})
    metadata = {"total_size": sum(array.nbytes for array in arrays.values())}
    path.write_text(json.dumps({"metadata": metadata, "weight_map": files}, indent=2))
    return path


SAVERS = {
    "irpa": save_irpa,
    "safetensors": save_safetensors,
    "gguf": save_gguf,
    "json": save_shards,
}


def save(path, arrays):
    return SAVERS[Path(path).suffix[1:]](path, arrays)
