"""What crosses the bus of a chip that only multiplies matrices. Other tests check its results."""

import sys

import numpy as np
import pytest
from harness import BUILD
from hub_models import MINILM, RESNET
from models import DRIVER_FOLDERS, source

pytestmark = pytest.mark.all_models

TOKENS = np.arange(1000, 1032)[None]
INPUTS = {
    MINILM: [TOKENS, np.ones_like(TOKENS), np.zeros_like(TOKENS)],
    RESNET: [np.ones((1, 3, 224, 224), np.float32)],
}


@pytest.mark.parametrize("model", INPUTS)
def test_a_call_moves_little_more_than_its_operands(model, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(BUILD / "python")])
    import halyard

    chip = halyard.open_device("matrix-chip", driver_path=DRIVER_FOLDERS)
    main = halyard.load(source(model), chip)["main"]

    def counts_after_a_call():
        np.asarray(main(*INPUTS[model]))
        names = ("uploaded_bytes", "downloaded_bytes", "operand_bytes")
        return np.array([chip.native_handle(name) for name in names])

    first = counts_after_a_call()
    uploaded, downloaded, operands = counts_after_a_call() - first
    print(f"{model}: {uploaded + downloaded} bytes crossed, for {operands} of operands")
    assert 0 < uploaded + downloaded <= 1.2 * operands
