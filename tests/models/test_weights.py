"""Each model's own model.safetensors, beside the safetensors package."""

import numpy as np
import pytest
import safetensors
from harness import BUILD, missing
from hub_models import DISTILGPT2, RESNET
from models import download

# The repository with MiniLM's ONNX file has no model.safetensors. It was made from this one.
MINILM_ORIGINAL = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture
def halyard(monkeypatch):
    if not list(BUILD.glob("python/halyard/_native*.so")):
        missing("the Python package")
    monkeypatch.syspath_prepend(BUILD / "python")
    import halyard

    return halyard


@pytest.mark.parametrize(
    "model", [MINILM_ORIGINAL, RESNET, pytest.param(DISTILGPT2, marks=pytest.mark.all_models)]
)
def test_every_entry_has_the_same_bytes(halyard, model):
    file = download(model, "model.safetensors")
    expected = dict(safetensors.deserialize(file.read_bytes()))
    assert len(expected) > 50
    for mode in ("file", "preload", "mmap"):
        parameters = halyard.Parameters.open(file, mode)
        assert parameters.keys() == expected.keys()
        for name, entry in expected.items():
            found = parameters[name]
            assert (found.type, list(found.shape)) == (entry["dtype"], entry["shape"]), name
            same = np.asarray(found).tobytes() == entry["data"]  # too long for pytest to compare
            assert same, (name, mode)
