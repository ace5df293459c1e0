"""The check against the CPU, the search among recipes, and tuning."""

from dataclasses import replace

import halyard
import ml_dtypes
import networks
import numpy as np
import pytest
from halyard_compile import compiler, recipes
from halyard_compile.check import comparison, inputs
from halyard_compile.errors import CompileError
from stepping import Runner, assert_close, compile_text, described

DENSE = networks.dense()
TEXT = networks.module({"main": DENSE})
# With these the compiler really gives wrong results: it rounds the factors of a multiply to 8 bits.
DEMOTE = "--iree-global-opt-demote-contraction-inputs"
MISCOMPILES = f"{DEMOTE}-type=bf16 {DEMOTE}-operations=all"
PLAIN = """func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = math.exp %x : tensor<4xf32>
  return %y : tensor<4xf32> }"""


def accelerator():
    return described("local-task", kind="other")


def offer(monkeypatch, *flags):
    """The device gets the plain recipe once with each flag. The CPU's recipes stay as they are."""
    choose = recipes.choose

    def chosen(model, request):
        usual = choose(model, request)
        plain = next(each for each in usual if each.name == recipes.PLAIN)
        spoiled = [
            replace(plain, name="spoiled", flags=[*plain.flags, *flag.split()])
            for flag in flags
            if flag
        ]
        return usual if request.device.kind == "cpu" else spoiled + [plain] * (None in flags)

    monkeypatch.setattr(recipes, "choose", chosen)


def test_a_wrong_program_gives_way_to_the_next_recipe(tmp_path, monkeypatch):
    offer(monkeypatch, MISCOMPILES, None)
    outcome, path = compile_text(tmp_path, TEXT, accelerator(), Runner())
    assert (outcome.recipe, outcome.checked, outcome.notes) == ("plain", True, [])
    assert any("spoiled was rejected: result 0 of main" in line for line in outcome.explanation)
    assert_close(halyard.load(path)["main"](*DENSE.inputs), DENSE.expected)


def test_with_no_right_recipe_it_says_where_the_results_part(tmp_path, monkeypatch):
    offer(monkeypatch, MISCOMPILES)
    where = r'result 0 of main differs in \d+ of 630 elements, first at \[\d+, \d+\].*"project"'
    with pytest.raises(CompileError, match=where):
        compile_text(tmp_path, TEXT, accelerator(), Runner())
    assert not (tmp_path / "model.vmfb").exists()


@pytest.mark.parametrize(("kind", "check"), [("cpu", True), ("other", False)])
def test_nothing_runs_for_the_cpu_or_with_the_check_off(tmp_path, kind, check):
    runner = Runner()
    outcome, _ = compile_text(
        tmp_path, PLAIN, described("local-task", kind=kind), runner, check=check
    )
    assert not outcome.checked and not runner.inputs


def test_every_function_is_checked_on_inputs_that_are_not_trivial(tmp_path):
    runner = Runner()
    text = networks.module({"main": networks.language(), "other": DENSE})
    outcome, _ = compile_text(
        tmp_path, text, accelerator(), runner, examples=[np.ones((3, 4), np.int32)]
    )
    [[tokens], [x, _]] = runner.inputs
    assert outcome.checked and tokens.shape == (3, 4) and len(np.unique(tokens)) > 6
    assert x.min() < 0 < x.max()


def test_tuning_keeps_the_fastest_that_is_right(tmp_path, monkeypatch):
    offer(monkeypatch, "--iree-opt-level=O1", MISCOMPILES, None)
    runner, seconds = Runner(), [2.0, 1.0]
    runner.time = lambda *_, **__: seconds.pop(0)
    outcome, _ = compile_text(tmp_path, TEXT, accelerator(), runner, tune=True)
    assert (outcome.recipe, outcome.checked, seconds) == ("plain", True, [])


def failing(monkeypatch, failures):
    """The compiler's first runs on the lowered model fail so. Gives the list of those runs."""
    runs, run = [], compiler.run

    def scripted(module, flags, *arguments):
        if "--iree-input-type=none" in flags and arguments[0].suffix == ".vmfb":
            runs.append(flags)
            if len(runs) <= len(failures):
                raise compiler.CompilerFailedError(*failures[len(runs) - 1])
        run(module, flags, *arguments)

    monkeypatch.setattr(compiler, "run", scripted)
    return runs


@pytest.mark.parametrize("failure", [("", -11), ("", -24), ("error: too large\nhal.executable", 1)])
def test_a_crash_a_hang_or_a_bad_kernel_falls_back(tmp_path, monkeypatch, failure):
    failing(monkeypatch, [failure])
    outcome, path = compile_text(tmp_path, TEXT, described("local-task"))
    assert outcome.recipe == "less-fused"
    assert_close(halyard.load(path)["main"](*DENSE.inputs), DENSE.expected)


def test_an_error_that_no_recipe_mends_ends_the_search(tmp_path, monkeypatch):
    error = "x.mlir:1:1: error: failed to legalize operation 'math.exp'\nhal.executable"
    runs = failing(monkeypatch, [(error, 1)] * 10)
    with pytest.raises(CompileError, match=r"math\.exp"):
        compile_text(tmp_path, TEXT, described("local-task"), portable=False)
    assert len(runs) == 2


def test_the_search_for_inputs_meets_ties_ranges_and_domains():
    def run(arrays):
        past, new, mask, x = arrays
        if mask.shape[1] != past.shape[1] + new.shape[1] or new.max() > 9 or new.min() < 0:
            raise CompileError("refused")
        with np.errstate(invalid="ignore"):
            return [np.log(x)]

    def argument(name, dtype, size):
        return inputs.Argument(name, np.dtype(dtype), (1, None), (None, size))

    arguments = [
        argument("past", "f4", "p"),
        argument("new", "i8", "n"),
        argument("mask", "i8", "total"),
        argument("x", "f4", "n"),
    ]
    guess, [result] = inputs.find(arguments, [], run)
    _, new, mask, _ = guess.arrays()
    assert np.isfinite(result).all() and new.max() > 1 and set(mask.flat) == {0, 1}


@pytest.mark.parametrize(
    ("got", "expected", "differs"),
    [
        ([1.0001, 1e-5, np.nan, -np.inf], [1, 0, np.nan, -np.inf], False),
        ([1.01, 2, 3], [1.0, 2, 3], True),
        ([1, np.nan], [1.0, 2], True),
        ([1.1, -3e38, -3e38, -3e38], [1, -3e38, -3e38, -3e38], True),
        ([2e-9, 1e-9], [1e-9, 1e-9], True),
        ([2**62 + 1], [2**62], True),
        ([1, 2], [[1, 2]], True),
        (np.array([1, 2], ml_dtypes.bfloat16), np.array([1, 3], ml_dtypes.bfloat16), True),
    ],
)
def test_comparing(got, expected, differs):
    difference = comparison.first_difference([np.asarray(got)], [np.asarray(expected)], 5e-4)
    assert (difference is not None) == differs
