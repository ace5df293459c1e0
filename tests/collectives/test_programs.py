"""Compiled programs under mpirun, beside NumPy, and the debugging tools on them."""

from pathlib import Path

import numpy as np
import pytest
from harness import BUILD, HALYARD, files_here, need_examples, need_vulkan, run, succeeded
from jobs import ended_well, mpirun, run_flags
from perfetto_trace import Timeline

RANKS = 4
INPUTS = np.random.default_rng(1).integers(-9, 10, (RANKS, 8)).astype(np.float32)


def results(function, count, *flags, device="local-task", inputs=INPUTS):
    """For each result of the function, what each rank got."""
    for rank, values in enumerate(inputs):
        np.save(f"x{rank}.npy", values)
    outputs = [f"--output=@y{index}.{{rank}}.npy" for index in range(count)]
    command = [*run_flags(function, device), "--input=@x{rank}.npy", *outputs, *flags]
    ended_well(mpirun(RANKS, *command))
    return [
        np.array([np.load(f"y{index}.{rank}.npy") for rank in range(RANKS)])
        for index in range(count)
    ]


@pytest.fixture(params=["local-task", "vulkan?force_staging=1"])
def device(request):
    if request.param.startswith("vulkan"):
        need_vulkan()
    return request.param


def test_an_all_reduce_and_an_all_gather_match_numpy(device):
    total, gathered = results("main", 2, "--check_hazards", device=device)
    assert (total == INPUTS.sum(axis=0)).all()
    assert (gathered == (INPUTS.sum(axis=0) * INPUTS).ravel()).all()


def test_the_other_collectives_match_numpy(device):
    part, crossed, shifted, rank = results("others", 4, device=device)
    assert (part.ravel() == INPUTS.max(axis=0)).all()
    assert (crossed == INPUTS.reshape(4, 4, 2).swapaxes(0, 1).reshape(4, 8)).all()
    assert (shifted == [np.zeros(8), *INPUTS[:-1]]).all()
    assert rank.tolist() == [0, 1, 2, 3]


def test_groups_of_replicas_split_the_channel():
    (product,) = results("pairs", 1)
    assert (product == np.tile(INPUTS[:2] * INPUTS[2:], (2, 1))).all()


def test_integers_are_ordered_as_signed():
    inputs = np.array([[-1, -7], [5, -3], [2, -9], [-4, -8]], np.int32)
    (largest,) = results("largest", 1, inputs=inputs)
    assert (largest == [5, -3]).all()


def test_each_rank_has_a_trace_and_a_capture_that_replays_alone():
    results("main", 2, "--device_replay_output={rank}.capture", "--trace={rank}.trace")
    assert "as rank 2 of 4" in Path("2.trace").read_bytes().decode(errors="replace")
    assert any(each.name == "collective" for each in Timeline(Path("2.trace")).slices)
    assert "collective" in succeeded(run(HALYARD, "replay", "--dump", "2.capture"))
    assert run(HALYARD, "replay", "2.capture").returncode == 0


def test_a_capture_refuses_what_only_a_driver_sees():
    flags = [f"--driver_path={BUILD}/tests/collectives", "--device_replay_output={rank}.capture"]
    job = mpirun(RANKS, *run_flags("main", "own-collectives"), "--input=8xf32=1", *flags)
    assert job.returncode == 1 and "disable=collectives" in job.stderr


def test_a_program_for_four_ranks_is_refused_alone():
    alone = run(*run_flags("main"), "--input=8xf32=1")
    assert alone.returncode == 1
    assert "an all-gather" in alone.stderr and "on a channel of 1" in alone.stderr


def test_a_rank_with_a_wrong_input_ends_the_job():
    for rank in (0, 1, 3):
        np.save(f"x{rank}.npy", INPUTS[rank])
    job = mpirun(RANKS, *run_flags("main"), "--input=@x{rank}.npy")
    assert job.returncode != 0 and "halyard: rank 2: " in job.stderr and "x2.npy" in job.stderr


@pytest.mark.parametrize(
    ("command", "flag", "phrase"),
    [
        ("run", "--output=+y{RANK}.npy", "put {rank} in its name"),
        ("bench", "--json=times.json", "put {rank} in its name"),
        ("bench", "--seconds=1", "give --calls"),
    ],
)
def test_flags_that_ranks_would_trip_over_are_refused(command, flag, phrase):
    job = mpirun(2, HALYARD, command, *run_flags("main")[2:], "--input=8xf32=1", flag)
    assert job.returncode == 2 and phrase in job.stderr and not files_here()


def test_the_sharded_product_is_right(device):
    need_examples()
    printed = ended_well(mpirun(3, BUILD / "bin/sharded_matmul", device))
    assert printed == "a product of 384 x 384 over 3 ranks: 0 wrong values\n"
