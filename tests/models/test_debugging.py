"""The real models under the hazard check and the trace."""

import numpy as np
import pytest
from hub_models import DISTILGPT2, MINILM, RESNET
from models import call
from perfetto_trace import Timeline

TOKENS = np.arange(1000, 1016)[None]
SLOW = pytest.mark.all_models


@pytest.mark.parametrize("device", ["local-task", pytest.param("vulkan", marks=SLOW)])
def test_minilm_has_no_hazard_and_its_kernels_are_in_the_trace(device):
    inputs = [TOKENS, np.ones_like(TOKENS), np.zeros_like(TOKENS)]
    watched = call(MINILM, device, inputs, "--check_hazards", "--trace=t")
    assert watched.tobytes() == call(MINILM, device, inputs).tobytes()
    trace = Timeline("t")
    [scope] = [each for each in trace.slices if each.name.startswith("call ")]
    kernels = [each for each in trace.slices if "command" in each.notes and "matmul" in each.name]
    assert len(kernels) >= 6 * 4  # in each of six layers
    assert all(scope.begin < each.begin < each.end < scope.end for each in kernels)


@SLOW
def test_resnet_has_no_hazard():
    image = np.ones((1, 3, 224, 224), np.float32)
    assert call(RESNET, "local-task", [image], "--check_hazards").shape == (1, 1000)


@SLOW
def test_distilgpt2_has_no_hazard():
    scores = call(DISTILGPT2, "local-task", [TOKENS], "--check_hazards")
    assert scores.shape[-1] == 50257
