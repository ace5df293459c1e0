"""torch.compile with the backend "halyard"."""

import tomllib
from importlib.metadata import EntryPoint

import halyard
import pytest
import torch
from harness import SOURCE
from torch import nn
from torch.testing import assert_close

slow = pytest.mark.all_models


@pytest.fixture(autouse=True)
def entry_point():
    """A build tree is not installed, so this does what PyTorch does with the package's metadata."""
    torch._dynamo.reset()
    if "halyard" not in torch.compiler.list_backends():
        group = "torch_dynamo_backends"
        project = tomllib.loads((SOURCE / "pyproject.toml").read_text())["project"]
        backend = EntryPoint("halyard", project["entry-points"][group]["halyard"], group).load()
        torch._dynamo.register_backend(backend, "halyard")


def test_it_follows_the_weights_and_sizes_and_refuses_a_backward_pass():
    module = nn.Sequential(nn.Linear(8, 16), nn.GELU())
    fast = torch.compile(module, backend="halyard", dynamic=True, options={"device": "local-sync"})
    for rows in (3, 7):
        x = torch.randn(rows, 8)
        assert_close(fast(x), module(x))
        module[0].weight.data.mul_(2)
    with pytest.raises(halyard.UnsupportedError, match="for inference"):
        fast(x).sum().backward()


@slow
def test_views_and_writes_carry_across_a_graph_break():
    def function(x, y):
        row, turned = x[0], (y * torch.tensor([1.0, 2, 3])).t()
        y.add_(1)
        torch._dynamo.graph_break()
        row += 5
        return turned.t().view(-1) + x.sum()

    ours, theirs = ([torch.ones(2, 3), torch.arange(6.0).reshape(2, 3)] for _ in range(2))
    assert_close(torch.compile(function, backend="halyard")(*ours), function(*theirs))
    assert_close(ours, theirs)


@slow
def test_frozen_weights_are_compiled_again_when_they_are_loaded_again():
    def make():
        return nn.Sequential(nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8)).eval()

    module, x = make(), torch.randn(1, 3, 5, 5)
    fast = torch.compile(module, backend="halyard", options={"freeze": True})
    for _ in range(2):
        with torch.no_grad():
            assert_close(fast(x), module(x))
        module.load_state_dict(make().state_dict())


def test_a_wrong_option_is_named():
    with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match="devise"):
        torch.compile(torch.sin, backend="halyard", options={"devise": "vulkan"})(torch.ones(2))
