"""The minimum and maximum of integers, whose sign the compiler leaves out of a collective."""

import os

import pytest
from jobs import ended_well, python_job

SIGNS = """
    signs, by_hand = load("collective_signs"), load("collectives_by_hand")
    def values(width, count=4):
        # A row for each rank. They differ in the top bit only in the last two columns.
        both = np.tile(np.array([[1, -2], [2, -1]]), count // 2)
        both[:, -2:] = [[-5, 3], [7, -9]]
        return both.astype(f"int{width}").view(f"uint{width}")
    def refusal(function, argument):
        try:
            np.asarray(function(argument))
        except halyard.Error as error:
            return str(error)
"""


def test_a_declared_sign_gives_the_right_answer():
    script = """
    for width in (8, 16, 32, 64):
        unsigned = values(width)
        signed = unsigned.view(f"int{width}")
        for name, both in (f"least_ui{width}", unsigned), (f"least_i{width}", signed):
            assert np.array_equal(getattr(signs, name)(both[rank]), both.min(axis=0)), name
        part = getattr(signs, f"part_ui{width}")(unsigned[rank])
        assert np.array_equal(part, unsigned.max(axis=0).reshape(2, 2)[rank]), width
    """
    ended_well(python_job(2, SIGNS + script))


def test_an_unknown_sign_fails_on_every_rank_only_where_it_matters():
    script = """
    for width in (8, 16, 32, 64):
        either = getattr(signs, f"either_{width}")
        both = values(width, 6000).view(f"int{width}")
        # Rank 0's own part of the result is not in doubt.
        assert "HALYARD_COLLECTIVE_SIGN=unsigned" in refusal(either, both[rank])
        both[:, -2:] = 0
        wanted = both.max(axis=0).view(f"uint{width}").reshape(2, -1)[rank]
        assert np.array_equal(either(both[rank]), wanted), width
    on_device = by_hand.devices[0].tensor(values(8)[rank])
    assert "signed or unsigned" in refusal(by_hand.largest_on_rank_0, on_device)
    """
    ended_well(python_job(2, SIGNS + script))


@pytest.mark.parametrize(("sign", "kind"), [("signed", "int8"), ("unsigned", "uint8")])
def test_the_variable_states_only_a_sign_that_is_unknown(sign, kind):
    script = f"""
    both = values(8)
    largest = by_hand.largest_on_rank_0(by_hand.devices[0].tensor(both[rank]))
    assert rank == 1 or np.array_equal(largest, both.view("{kind}").max(axis=0).view("uint8"))
    assert np.array_equal(signs.least_ui8(both[rank]), both.min(axis=0))
    os.environ["HALYARD_COLLECTIVE_SIGN"] = "yes"
    assert "has to be signed or unsigned" in refusal(signs.either_8, np.zeros(6000, np.int8))
    """
    ended_well(python_job(2, SIGNS + script, env={**os.environ, "HALYARD_COLLECTIVE_SIGN": sign}))
