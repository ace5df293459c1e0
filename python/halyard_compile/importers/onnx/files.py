"""Reads a model's file, and the tensors in it or beside it."""

import math
import os
from pathlib import Path

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

from halyard_compile.errors import CompileError
from halyard_compile.importers.onnx import types
from halyard_compile.request import Array

_LARGEST_MESSAGE = 2**31 - 1


def read_model(path: Path) -> onnx.ModelProto:
    model = onnx.ModelProto()
    if path.stat().st_size > _LARGEST_MESSAGE:
        raise CompileError(
            f"{path} is over ONNX's limit of 2 GiB; save it with its weights as external data"
        )
    try:
        model.ParseFromString(path.read_bytes())
    except (DecodeError, UnicodeDecodeError):
        model.Clear()
    # The list of operator sets comes after the graph, so a file that ends between them lacks it.
    if not model.graph.output or not model.opset_import:
        raise CompileError(f"{path} is not an ONNX model, or is truncated or damaged")
    return model


class TensorReader:
    """Gives the elements of a model's tensors. External data is mapped, and not copied."""

    def __init__(self, source: Path) -> None:
        self._source = source
        self.mapped: dict[Path, Array] = {}

    def read(self, tensor: onnx.TensorProto) -> Array:
        dtype = types.from_onnx(tensor.data_type)
        try:
            if min(tensor.dims, default=0) < 0:
                raise ValueError
            if tensor.data_location != onnx.TensorProto.EXTERNAL:
                return onnx.numpy_helper.to_array(tensor)
            entries = {entry.key: entry.value for entry in tensor.external_data}
            data = self._file(entries.get("location", ""))
            offset = int(entries.get("offset", 0))
            length = int(entries.get("length", 0)) or math.prod(tensor.dims) * dtype.itemsize
            if offset < 0 or length < 0:
                raise ValueError
            if offset + length > data.size and ("length" in entries or not types.is_narrow(dtype)):
                raise CompileError(
                    f"the model's external data {self._source.parent / entries['location']} is"
                    f" truncated: it has {data.size} bytes, and needs at least {offset + length}"
                )
            data = data[offset : offset + length]
            if types.is_narrow(dtype):
                packed = onnx.TensorProto(
                    data_type=tensor.data_type, dims=tensor.dims, raw_data=data.tobytes()
                )
                return onnx.numpy_helper.to_array(packed)
            return data.view(dtype).reshape(tuple(tensor.dims))
        except ValueError:
            raise CompileError(
                f'the data of the tensor "{tensor.name}" does not fit its shape'
                f" {list(tensor.dims)}, so {self._source} is damaged"
            ) from None

    def read_sparse(self, tensor: onnx.SparseTensorProto) -> Array:
        values, indices = self.read(tensor.values), self.read(tensor.indices)
        array = np.zeros(tuple(tensor.dims), values.dtype)
        if indices.ndim == 1:
            array.flat[indices] = values
        else:
            array[tuple(indices.T)] = values
        return array

    def _file(self, location: str) -> Array:
        path = self._source.absolute().parent / location
        if path in self.mapped:
            return self.mapped[path]
        # A hub's cache links both the model and its data to one other folder.
        folders = self._source.parent.resolve(), self._source.resolve().parent
        is_relative = not os.path.normpath(location).startswith(("/", "../"))
        if not is_relative or not any(map(path.resolve().is_relative_to, folders)):
            raise CompileError(
                f'the external data "{location}" of {self._source} lies outside its folder;'
                " copy it there, and name it by a relative path"
            )
        if not path.is_file():
            raise CompileError(
                f"{self._source} keeps its weights in {path}, which is missing", "not_found"
            )
        is_empty = path.stat().st_size == 0
        data = np.zeros(0, np.uint8) if is_empty else np.asarray(np.memmap(path, np.uint8, "r"))
        return self.mapped.setdefault(path, data)
