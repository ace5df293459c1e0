"""Reads each kind of source into a Model. An importer's packages load only when it is needed."""

import importlib

from halyard_compile.importers import formats
from halyard_compile.model import Model
from halyard_compile.request import Request


def import_model(request: Request) -> Model:
    importer = importlib.import_module(f"{__name__}.{formats.importer_for(request.source)}")
    model: Model = importer.import_model(request)
    return model
