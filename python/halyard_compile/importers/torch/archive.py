"""Reads a .pt2 file: a zip of a graph in JSON, raw weights and pickled example inputs.

`torch.export.load` copies every weight, runs any code that the file's pickles name, and fails
unless the classes of the model's inputs and results are registered. This reader maps the weights,
and unpickles only tensors and plain containers.
"""

import io
import json
import mmap
import pickle
import struct
import zipfile
from pathlib import Path
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np
import torch
from torch._export.serde.serialize import deserialize_scalar_type

from halyard_compile.errors import CompileError, UnsupportedError
from halyard_compile.request import Array

Json: TypeAlias = Any

_SCHEMA_VERSION = 8
# halyard.compile keeps the user's names for dynamic sizes here, since PyTorch drops them.
_SIZE_NAMES = "extra/halyard_size_names.json"


def dtype_of(code: int) -> torch.dtype:
    return deserialize_scalar_type(code)


def numpy_type(dtype: torch.dtype) -> np.dtype[Any]:
    name = str(dtype).removeprefix("torch.")
    return np.dtype(getattr(ml_dtypes, name, name))


def to_array(tensor: torch.Tensor) -> Array:
    data = tensor.detach().resolve_conj().resolve_neg().contiguous().reshape(-1)
    array: Array = data.view(torch.uint8).numpy() if data.numel() else np.empty(0, np.uint8)
    return array.view(numpy_type(tensor.dtype)).reshape(tuple(tensor.shape))


class Archive:
    def __init__(self, path: Path) -> None:
        self.name = path.name
        self._zip = zipfile.ZipFile(path)
        with path.open("rb") as file:
            self._bytes = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        # Every member is in one folder, whose name is that of the file when it was saved.
        self._members = {each.filename.partition("/")[2]: each for each in self._zip.infolist()}
        self._model = self._model_name()
        self.program: Json = self._json(f"models/{self._model}.json")
        if (version := self.program["schema_version"]["major"]) != _SCHEMA_VERSION:
            raise UnsupportedError(
                f"{self.name} has version {version} of PyTorch's format, and Halyard reads version"
                f" {_SCHEMA_VERSION}; export it again with PyTorch 2.16"
            )
        self.size_names: dict[str, str] = {}
        if _SIZE_NAMES in self._members:
            self.size_names = self._json(_SIZE_NAMES)
        self._payloads = {
            name: (f"data/{kind}/", payload)
            for kind in ("constants", "weights")
            for name, payload in self._config(kind).items()
        }
        self._arrays: dict[str, Array] = {}

    def _model_name(self) -> str:
        names = [
            each.removeprefix("models/").removesuffix(".json")
            for each in self._members
            if each.startswith("models/") and each.endswith(".json")
        ]
        if "model" in names or len(names) == 1:
            return "model" if "model" in names else names[0]
        if names:
            cause = f"holds several programs ({', '.join(names)})"
        elif any(each.startswith("data/aotinductor/") for each in self._members):
            cause = "holds only code from AOTInductor"
        elif "constants.pkl" in self._members:
            cause = "is a TorchScript file"
        elif "data.pkl" in self._members:
            cause = "is a pickle from torch.save"
        else:
            cause = "holds no program that PyTorch 2.9 or later exported"
        raise CompileError(f"{self.name} {cause}; save one model with torch.export.save")

    def _json(self, member: str) -> Json:
        return json.loads(self._zip.read(self._members[member]))

    def _config(self, kind: str) -> Json:
        member = f"data/{kind}/{self._model}_{kind}_config.json"
        if member not in self._members:
            raise UnsupportedError(
                f"{self.name} has pickled weights; export it again with PyTorch 2.9 or later"
            )
        return self._json(member)["config"]

    def _map(self, member: str) -> memoryview:
        entry = self._members[member]
        if entry.compress_type != zipfile.ZIP_STORED:
            return memoryview(self._zip.read(entry))
        # A member's header has 30 bytes, which end with the lengths of two fields that follow it.
        start = entry.header_offset + 30
        start += sum(struct.unpack_from("<HH", self._bytes, start - 4))
        return memoryview(self._bytes)[start : start + entry.file_size]

    def weight(self, name: str) -> Array:
        """A parameter, a buffer or a constant. Tied weights give the same object."""
        folder, payload = self._payloads[name]
        if payload["use_pickle"]:
            raise UnsupportedError(
                f"the weight {name} is a pickled object, such as a quantised tensor, and Halyard"
                " takes only plain tensors"
            )
        meta = payload["tensor_meta"]
        dtype = numpy_type(dtype_of(meta["dtype"]))
        shape = [each["as_int"] for each in meta["sizes"]]
        strides = [each["as_int"] * dtype.itemsize for each in meta["strides"]]
        offset = meta["storage_offset"]["as_int"] * dtype.itemsize
        member = folder + payload["path_name"]
        key = repr((member, dtype, shape, strides, offset))
        if key not in self._arrays:
            data = self._map(member)
            if 0 in shape:
                self._arrays[key] = np.empty(shape, dtype)
            elif len(data) == 0:
                raise CompileError(
                    f"the weight {name} has no data, as on the meta device; load the weights before"
                    " you export the model"
                )
            else:
                # NumPy checks that every element lies inside the member.
                self._arrays[key] = np.ndarray(shape, dtype, data, offset, strides)
        return self._arrays[key]

    def examples(self) -> list[Any] | None:
        """The leaves of the inputs that it was exported with, unless they need code."""
        entry = self._members.get(f"data/sample_inputs/{self._model}.pt")
        if entry is None or entry.file_size == 0:
            return None
        try:
            given = torch.load(io.BytesIO(self._zip.read(entry)), "cpu", weights_only=True)
        except (pickle.UnpicklingError, RuntimeError):
            return None
        return list(torch.utils._pytree.tree_leaves(given))
