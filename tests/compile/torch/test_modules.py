"""halyard.compile and .pt2 files: inputs, results, state, sizes, the cache and errors."""

import collections
import copy
import io
import json
import os
import pickle
import sys
import zipfile
from pathlib import Path

import halyard
import numpy as np
import pytest
import torch
from harness import HALYARD, run, succeeded
from torch import nn
from torch.export import Dim
from torch.testing import assert_close

slow = pytest.mark.all_models
Scores = collections.namedtuple("Scores", ["logits", "extras"])
torch.utils._pytree._register_namedtuple(Scores, serialized_type_name="test.Scores")


class Calling(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Everything(nn.Module):
    """It has tied weights, state, dropout, nested inputs and results, and changes an input."""

    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(500, 128)
        self.head = nn.Linear(128, 500, bias=False)
        self.head.weight = self.table.weight
        self.dropout = nn.Dropout()
        self.register_buffer("calls", torch.tensor([10.0, 20.0]))

    def forward(self, tokens, pair, scale, *, tally):
        self.calls += 1
        tally[0] += pair["a"].sum()
        hidden = self.dropout(self.table(tokens)) * scale + pair["b"][0][:, None]
        return Scores(
            self.head(hidden), {"calls": self.calls * 1, "none": None, "n": tokens.shape[0]}
        )


def everything_inputs(n):
    return torch.arange(n), {"a": torch.ones(2 * n), "b": [torch.randn(n)]}, 0.5


@pytest.fixture(scope="module")
def everything():
    torch.manual_seed(0)
    module, n = Everything(), Dim("length", max=16)
    shapes = {"tokens": [n], "pair": {"a": [2 * n], "b": [[n]]}, "scale": None, "tally": None}
    given = {"tally": torch.zeros(2)}
    return module, halyard.compile(module, everything_inputs(4), given, dynamic_shapes=shapes)


def test_it_is_called_as_the_module_is_after_eval(everything):
    module, program = everything
    assert module.training and module.dropout.training and module.calls.tolist() == [10, 20]
    reference, program = copy.deepcopy(module).eval(), program.fork()
    tallies = torch.zeros(2), torch.zeros(2)
    for n in (1, 16, 3):
        given = everything_inputs(n)
        found, expected = program(*given, tally=tallies[0]), reference(*given, tally=tallies[1])
        assert type(found) is Scores and found.extras.pop("none") is expected.extras.pop("none")
        assert_close(found, expected, atol=1e-3, rtol=1e-4)
    assert tallies[0].tolist() == [40, 0] and found.extras["calls"].tolist() == [13, 23]


def test_its_function_names_the_leaves(everything):
    main = everything[1]["main"]
    assert [each.name for each in main.inputs] == ["tokens", "pair.a", "pair.b.0", "tally"]
    assert [each.name for each in main.results] == ["logits", "extras.calls", "extras.n", "tally"]
    assert not main.stateless


def test_a_refused_call_leaves_the_state(everything):
    program = everything[1].fork()
    tokens, pair, scale = everything_inputs(4)
    for given, phrase in [
        (everything_inputs(17), "at most 16.*length"),
        ((tokens[:3], pair, scale), "length"),
        ((tokens, {**pair, "a": torch.ones(7)}, scale), r"2\*length"),
        ((tokens, pair, 0.25), "compiled with scale=0.5"),
        ((tokens, [pair], scale), "not nested as"),
    ]:
        with pytest.raises(halyard.Error, match=phrase):
            program(*given, tally=torch.zeros(2))
    assert program(tokens, pair, scale, tally=torch.zeros(2)).extras["calls"].tolist() == [11, 21]


def test_importing_halyard_does_not_import_pytorch():
    succeeded(run(sys.executable, "-c", "import halyard, sys; assert 'torch' not in sys.modules"))


@slow
def test_the_cache_misses_only_when_the_weights_or_the_code_change(monkeypatch, tmp_path):
    monkeypatch.setenv("HALYARD_CACHE_DIR", str(tmp_path))
    saves, save = [], torch.export.save
    monkeypatch.setattr(torch.export, "save", lambda *a, **k: saves.append(save(*a, **k)))
    module, x = nn.Sequential(nn.Linear(16, 16), Calling(torch.relu)), torch.randn(2, 16)

    def compilations():
        assert_close(halyard.compile(module, (x,))(x), module(x))
        return len(saves)

    assert [compilations(), compilations()] == [1, 1]
    module[0].weight.data[7, 7] += 1
    assert compilations() == 2
    module[1].function = lambda x: x.clamp(min=0.5)
    assert compilations() == 3


@slow
def test_branches_loops_and_a_condition_on_sizes():
    def model(x):
        y = torch.cond(x.sum() > 0, torch.sin, lambda x: x * 2, (x,))
        _, y = torch.while_loop(
            lambda i, y: i < 3, lambda i, y: (i + 1, y + 1), (x.new_zeros(()), y)
        )
        with torch.no_grad():
            return y + 1 if x.shape[0] % 2 == 0 else y

    program = halyard.compile(Calling(model), (torch.ones(4),), dynamic_shapes=[[Dim.DYNAMIC]])
    assert_close(program(torch.ones(6)), torch.ones(6).sin() + 4)
    assert_close(program(-torch.ones(2)), torch.full([2], 2.0))
    with pytest.raises(halyard.Error, match="needs"):
        program(torch.ones(5))


@slow
def test_usual_layers_in_bfloat16_and_with_batch_norms():
    torch.manual_seed(0)
    norm = nn.BatchNorm2d(8)
    norm(torch.randn(4, 8, 3, 3) * 3 + 1)

    class Layers(nn.Module):
        def __init__(self):
            super().__init__()
            self.image = nn.Sequential(nn.Conv2d(3, 8, 3), norm, nn.ReLU6(), nn.Flatten(2))
            self.recurrent = nn.LSTM(4, 4, batch_first=True)
            self.encoder = nn.TransformerEncoderLayer(4, 2, 16, batch_first=True)
            self.narrow = nn.Linear(4, 32).bfloat16()

        def forward(self, x):
            y = self.encoder(self.recurrent(self.image(x))[0])
            return y, self.narrow(x[0, 0].bfloat16())

    module, x = Layers().eval(), torch.randn(2, 3, 4, 4)
    found, expected = halyard.compile(module, (x,))(x), module(x)
    assert_close(found[0], expected[0], atol=1e-4, rtol=1e-4)
    assert_close(found[1], expected[1])


@slow
@pytest.mark.parametrize(
    ("function", "phrases"),
    [
        (lambda x: torch.linalg.eigvalsh(x), ["linalg_eig", "test_modules.py:"]),
        (lambda x: nn.functional.dropout(x, training=True), ["aten.dropout", "eval()"]),
    ],
)
def test_an_operator_that_cannot_be_compiled_is_named(function, phrases):
    with pytest.raises(halyard.UnsupportedError) as caught:
        halyard.compile(Calling(function), (torch.eye(3),))
    assert all(each in str(caught.value) for each in phrases) and len(str(caught.value)) < 500


class Touch:
    """Unpickling it makes a file."""

    def __reduce__(self):
        return os.mkdir, (str(Path("unpickled").absolute()),)


def saved(module, *arguments, change=lambda name, data: data, **options):
    file = io.BytesIO()
    torch.export.save(torch.export.export(module, arguments, **options), file)
    with zipfile.ZipFile(file) as source, zipfile.ZipFile("a model.pt2", "w") as target:
        for name in source.namelist():
            target.writestr(name, change(name, source.read(name)))
    return "a model.pt2"


@slow
def test_a_file_runs_with_a_fixed_size_and_none_of_its_pickled_code():
    class Tied(nn.Sequential):
        def __init__(self):
            super().__init__(nn.Linear(512, 512), nn.Linear(512, 512))
            self[1].weight = self[0].weight

    module, x = Tied(), torch.randn(3, 512)
    path = saved(
        module,
        torch.randn(2, 512),
        dynamic_shapes=[{0: Dim("n")}],
        change=lambda name, data: pickle.dumps(Touch(), 2) if name.endswith(".pt") else data,
    )
    environment = {**os.environ, "HALYARD_PYTHON": sys.executable}
    command = [HALYARD, "compile", path, "--shape=0=3x512", "--portable", "--output=out.vmfb"]
    assert run(*command, env=environment).returncode == 0
    assert not Path("unpickled").exists()
    assert Path("out.vmfb").stat().st_size < 1.2 * module[0].weight.nbytes
    main = halyard.load("out.vmfb")["main"]
    assert main.inputs[0].shape == (3, 512)
    np.testing.assert_allclose(main(x.numpy()), module(x).detach(), atol=1e-4)


@slow
def test_a_file_can_call_only_operators():
    def change(name, data):
        if not name.endswith("models/model.json"):
            return data
        program = json.loads(data)
        program["graph_module"]["graph"]["nodes"][0]["target"] = "torch.os.getpid"
        return json.dumps(program)

    with pytest.raises(halyard.UnsupportedError, match=r"torch\.os\.getpid"):
        halyard.load(saved(nn.ReLU(), torch.ones(2), change=change))


def test_an_integer_division_by_zero_is_an_error():
    program = halyard.compile(Calling(lambda x: 6 // x), (torch.arange(1, 4),))
    assert program(torch.tensor([1, -4, 3])).tolist() == [6, -2, 2]
    with pytest.raises(halyard.Error, match=r"divisor.* is zero"):
        program(torch.tensor([1, 0, 3]))
