"""Reads each kind of source into a Model. An importer's packages load only when it is needed."""

from halyard_compile.model import Model
from halyard_compile.request import Request


def import_model(request: Request) -> Model:
    from halyard_compile.importers import onnx

    return onnx.import_model(request)
