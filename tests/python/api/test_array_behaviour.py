"""A result behaves as a NumPy array, wherever its memory is."""

import collections  # noqa: F401 (READS uses it)
import copy
import operator
import pickle
import threading

import halyard
import ml_dtypes
import numpy as np
import pytest
from harness import PATIENCE, succeeded
from support import FOUR, PROGRAMS, calls, child, opened, tour, values

ROOTS = np.float32([[1, 2, 3, 4], [4, 3, 2, 1], [2, 2, 5, 1]])
SQUARES = ROOTS * ROOTS

READS = [
    "r == 4",
    "r != 4",
    "4 < r",
    "r == r",
    "r == 'text'",
    "SQUARES >= r",
    "r + 1",
    "1 - r",
    "SQUARES / r",
    "np.float32(2) * r",
    "divmod(r, 3)",
    "-r",
    "abs(r) ** 2",
    "r @ FOUR",
    "ROOTS.T @ r",
    "r[1]",
    "r[-1, 2]",
    "r[np.int64(2), ::-1]",
    "r[1, None, [0, 2]]",
    "r[..., 0]",
    "r[r > 4]",
    "r[True]",
    "r[()]",
    "1 + r[0]",
    "(r[0].sum(), repr(r[0]), type(r[0][1:]), type(pickle.loads(pickle.dumps(r[0]))))",
    "list(r)",
    "list(reversed(r))",
    "(len(r), r.ndim, r.size, r.nbytes, r.itemsize, 25 in r, 7 in r)",
    "r.reshape(2, -1)",
    "r.astype('i2')",
    "r.copy()",
    "r.byteswap()",
    "r.flags.c_contiguous",
    "np.nan_to_num(r)",
    "r.T",
    "r.tolist()",
    "r.item(5)",
    "bytes(r)",
    "r.sum(axis=0)",
    "r.argmax()",
    "r.dot(r.T)",
    "np.sqrt(r)",
    "np.add.reduce(r, axis=1, where=r > 1)",
    "np.concatenate([r, SQUARES, r])",
    "np.concatenate(collections.deque([r, r]))",
    "np.where(r > 4, r, 0)",
    "np.mean(a=r)",
    "np.linalg.norm(r)",
    "np.ones(2, like=r)",
    "pickle.loads(pickle.dumps(r))",
]

WRITES = [
    "r += 1",
    "r -= r[0]",
    "r @= np.eye(4, dtype='f')[::-1]",
    "r[1] = 7",
    "r[2, 1] = -1",
    "r[-1, 1:] = r[0, :3]",
    "r[r > 4] = 0",
    "r[:, 0] = r[:, 0] * 2",
    "r[:, [0, 2]] *= 2",
    "r[1, 1] += 2",
    "r[:2] += 1",
    "r[0] /= 2",
    "r[1, ::2] **= r[0, :2]",
    "r[..., None] -= 1",
    "row = other = r[1]; row *= 2; row += 1; assert (other == r[1]).all()",
    "old = r[0]; r[0] = 5; old += 1",
    "r.fill(3)",
    "r.sort()",
    "assert np.multiply(ROOTS, 2, out=r) is r",
    "np.negative(r, r)",
    "np.add.at(r, (0, 0), 5)",
    "np.copyto(r, ROOTS)",
    "np.copyto(dst=r, src=ROOTS)",
    "np.clip(ROOTS, 2, 3, out=r)",
    "r.cumsum(axis=1, out=r)",
    "np.clip(ROOTS, 2, 3, r)",
    "np.cumsum(ROOTS, 1, None, r)",
    "assert np.nan_to_num(r, copy=False) is r; r[0] = np.nan; np.nan_to_num(r, False)",
]


@pytest.fixture(scope="module", params=["local-task", "vulkan", "vulkan?force_staging=1"])
def square(request):
    """A function whose results the host reads in place, or can only copy."""
    if request.param != "vulkan?force_staging=1":
        return tour(request.param).dynamic
    opened("vulkan")
    function = halyard.load(PROGRAMS / "tour_vulkan.vmfb", request.param).dynamic
    assert not function(ROOTS, ROOTS).range.buffer.fast_to_read
    return function


def test_reading_gives_what_an_array_gives(square):
    result = square(ROOTS, ROOTS)
    for text in READS:
        got, wanted = (eval(text, globals(), {"r": each}) for each in (result, SQUARES))
        assert isinstance(got, type(wanted)), text
        # Only a read-only part of a tensor is of a subclass.
        assert type(got) is type(wanted) or text.startswith("r["), text
        np.testing.assert_array_equal(got, wanted, text, strict=True)


def test_writing_changes_the_tensor_as_it_would_an_array(square):
    for text in WRITES:
        result, wanted = square(ROOTS, ROOTS), SQUARES.copy()
        for each in result, wanted:
            names = {"r": each}
            exec(text, globals(), names)
            assert names["r"] is each, text
        assert values(result) == wanted.tolist() != SQUARES.tolist(), text
        assert values(square(result, result)) == (wanted * wanted).tolist(), text


def test_a_write_that_could_not_reach_the_tensor_is_refused(square):
    result = square(ROOTS, ROOTS)
    for view in result[0], result.T, result.reshape(-1), np.from_dlpack(result):
        with pytest.raises(ValueError, match="read-only"):
            view[0] = 0
    with pytest.raises(IndexError, match="index 3 is out of bounds"):
        result[3] = 0
    with pytest.raises(ValueError, match=r"read-only|in place"):
        result.range.buffer.read_into(square(ROOTS, ROOTS))
    assert values(result) == SQUARES.tolist()


@pytest.mark.parametrize("rows", [2, 4096])
def test_a_part_passes_on_only_its_own_operators(square, rows):
    ones = np.ones((rows, 4), np.float32)
    result = square(ones, ones)
    part = result[1:]
    before, private = part.reshape(2, -1), part.copy()
    private += 5
    for _ in range(2):
        part += 1
    for refused in "before += 1", "part[1:] += 1", "part.fill(0)", "np.negative(part, out=part)":
        with pytest.raises(ValueError, match="read-only"):
            exec(refused, globals(), {"part": part, "before": before})
    assert (part == 3).all() and (before == 1).all() and (private == 6).all()
    assert values(result[:2, -1]) == [1, 3]


def test_an_operator_on_a_part_leaves_the_programs_constant_alone():
    constant = tour().several(FOUR)[2]
    constant[:2] += 1
    assert values(constant) == [8, -7, 9] and values(tour().several(FOUR)[2]) == [7, -8, 9]


def test_copies_are_independent(square):
    result = square(ROOTS, ROOTS)
    for each in copy.copy(result), copy.deepcopy([result])[0]:
        assert isinstance(each, halyard.Tensor) and values(each) == SQUARES.tolist()
        each[0] = 0
    result.copy()[0] = pickle.loads(pickle.dumps(result, 5))[0] = 0
    assert values(result) == SQUARES.tolist()


def test_a_copy_is_refused_where_none_is_allowed(square):
    result = square(ROOTS, ROOTS)
    if result.range.buffer.fast_to_read:
        assert np.shares_memory(np.asarray(result, copy=False), np.asarray(result))
    else:
        with pytest.raises(ValueError, match="without a copy"):
            np.asarray(result, copy=False)


def test_writing_a_result_leaves_the_programs_constant():
    several = tour().several
    constant = several(FOUR)[2]
    constant[0] = 1
    assert values(constant) == [1, -8, 9] and values(several(FOUR)[2]) == [7, -8, 9]


def test_writing_a_tensor_reaches_the_memory_that_it_lies_over():
    buffer = halyard.open_device().upload(np.zeros(32, np.float32))
    tensor = halyard.Tensor(buffer.range(64), np.float32, (4, 4))
    tensor[3, 3] = 5
    assert np.frombuffer(buffer.read(), np.float32).nonzero()[0].tolist() == [31]


def test_a_result_with_no_axes_is_a_number():
    token = tour().double_until(np.int32(1), 2)
    assert token == 2 and not token != 2 and token in [1, 2]  # noqa: SIM202
    assert ("abc"[token], f"{token:03}", complex(token), bytes(token)) == (
        "c",
        "002",
        2,
        b"\2\0\0\0",
    )
    assert type(token[()]) is np.int32 and FOUR[token] == 3
    for mistake in hash, len, iter:
        with pytest.raises(TypeError):
            mistake(token)
    with pytest.raises(TypeError):
        operator.index(halyard.open_device().tensor(np.float32(2)))


def test_reading_a_pending_result_waits_for_it():
    program, gate = halyard.load(PROGRAMS / "tour_fences.vmfb"), halyard.Semaphore()
    pending = program.dynamic.call_async(ROOTS, ROOTS, wait=gate.at(1)).pending_result(PATIENCE)
    # A read that did not wait would mostly come before the signal. Earlier is fine too.
    threading.Timer(0.05, gate.signal, [1]).start()
    assert pending.tolist() == SQUARES.tolist()


def test_8_bit_floats_pass_through_a_program_and_a_sink():
    sink = halyard.NpySink("traces")
    given = np.array([1, 0.5, -448, 3], ml_dtypes.float8_e4m3fn)
    result = calls(debug_sink=sink).f8_twice(given)
    assert result.dtype == ml_dtypes.float8_e5m2 and type(result[0]) is ml_dtypes.float8_e5m2
    saved = np.load(sink.paths[0]).view(ml_dtypes.float8_e5m2)
    for each in result, saved, pickle.loads(pickle.dumps(result)):
        assert each.astype(np.float32).tolist() == [2, 1, -896, 6]


def test_python_without_the_gil_is_refused():
    script = """
        import importlib
        sys._is_gil_enabled = lambda: False
        try:
            importlib.reload(halyard)
        except ImportError as error:
            print(error)
    """
    assert "needs the GIL" in succeeded(child(script))
