"""Each case of operator_cases.py beside eager PyTorch. A family is one compilation."""

import inspect
import itertools

import halyard
import pytest
import torch
from operator_cases import FAMILIES, FIXED, inputs


class Family(torch.nn.Module):
    def __init__(self, cases):
        super().__init__()
        self.cases = cases

    def forward(self, given):
        return {
            name: case(*(given[each] for each in inspect.signature(case).parameters))
            for name, case in self.cases.items()
        }


def compare(found, expected):
    leaves = torch.utils._pytree.tree_leaves
    for one, other in zip(leaves(found), leaves(expected), strict=True):
        tolerance = {"rtol": 2e-5, "atol": 2e-5} if other.dtype == torch.float32 else {}
        torch.testing.assert_close(one, other, equal_nan=True, **tolerance)


# CI has time for only these.
IN_CI = {("pointwise", "fixed"), ("movement", "dynamic")}


@pytest.mark.parametrize(
    ("family", "sizes"),
    [
        pytest.param(*pair, marks=() if pair in IN_CI else pytest.mark.all_models)
        for pair in itertools.product(FAMILIES, ("fixed", "dynamic"))
    ],
)
def test_it_matches_eager_pytorch(family, sizes, subtests):
    module = Family(FAMILIES[family])
    first = torch.export.Dim.DYNAMIC if sizes == "dynamic" else None
    shapes = {name: None if name in FIXED else {0: first} for name in inputs()}
    program = halyard.compile(module, (inputs(),), dynamic_shapes=[shapes])
    for n in (5, 3, 19) if sizes == "dynamic" else (5,):
        found, expected = program(inputs(n)), module(inputs(n))
        for case in module.cases:
            with subtests.test(case, n=n):
                compare(found[case], expected[case])
