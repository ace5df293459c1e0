"""Whole jobs: ranks that fail, hang or bring their own MPI, and what they share of a host."""

import json
import os
import re
import sys
from pathlib import Path

import pytest
from harness import BUILD, HALYARD, over_the_cuda_double, run, succeeded
from jobs import PRELUDE, ended_well, mpirun, python_job, run_flags


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("os.kill(os.getpid(), 9)", "signal 9"),
        ("import ctypes; ctypes.CDLL(None).exit(3)", "Exit code:    3"),
        # Python drops the channel on its way out, so the other rank may be the first to end.
        ("sys.exit(3)", "Exit code:    3|rank 1 took no part"),
        ("sys.exit(0)", "rank 1 took no part"),
    ],
)
def test_a_rank_that_ends_early_ends_the_job(ending, message):
    script = f"""
        channel = halyard.open_channel(device)
        add_up(channel).wait()
        if rank == 1:
            {ending}
        add_up(channel).wait()
    """
    job = python_job(2, script)
    assert job.returncode != 0 and re.search(message, job.stdout + job.stderr)


def test_a_stuck_collective_is_explained_with_its_ranks():
    script = """
        channel = halyard.open_channel(device)
        if rank == 0:
            gate = halyard.Semaphore()
            waiting = add_up(channel)
            one = Collective.all_reduce("sum", "i32", word, word)
            held = queue.collective(channel, one, wait=gate.at(1))
            behind = add_up(channel)
            print(waiting.explain(), behind.explain(), sep="\\n")
            gate.signal(1)
        meeting = halyard.open_channel(device)
        for _ in range(3 * rank):
            behind = add_up(channel)
        behind.wait()
    """
    printed = ended_well(python_job(2, script))
    assert "a collective waits for rank 1" in printed
    assert "an all-reduce (sum) of 1 i32 as rank 0 of 2" in printed
    assert "a collective waits for its turn" in printed


@pytest.mark.parametrize("first", ["", "channel = halyard.open_channel(device)"])
def test_a_rank_that_never_opens_or_splits_the_channel_is_reported(first):
    late = [sys.executable, "-c", f"{PRELUDE}{first}\nimport signal\nsignal.pause()"]
    waiting = [*run_flags("pairs"), "--input=8xf32=1", "--hang_timeout=1"]
    job = mpirun(1, *waiting, ":", "-n", "1", *late)
    assert job.returncode == 1 and "another rank has not made the same call" in job.stderr
    assert "as rank 0 of 2" in job.stderr


OWN_MPI = """
    import ctypes
    mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
    level = ctypes.c_int()
    mpi.MPI_Init_thread(None, None, {level}, ctypes.byref(level))
    channel = halyard.open_channel(device)
    add_up(channel).wait()
    assert value_of(word) == 3
    assert mpi.MPI_Barrier(ctypes.byref(ctypes.c_char.in_dll(mpi, "ompi_mpi_comm_world"))) == 0
    assert mpi.MPI_Finalize() == 0
    try:
        add_up(channel).wait()
    except halyard.Error as error:
        print(error)
"""


def test_an_application_keeps_the_mpi_that_it_initialised():
    assert ended_well(python_job(2, OWN_MPI.format(level=3))).count("finalised MPI") == 2


def test_too_few_threads_in_the_applications_mpi_are_named():
    job = python_job(2, OWN_MPI.format(level=0))
    assert job.returncode != 0 and "give MPI_THREAD_MULTIPLE" in job.stderr


def test_messages_may_be_longer_than_2_gib():
    if os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") < 8 << 30:
        pytest.skip("needs 8 GiB of memory")
    script = """
        channel = halyard.open_channel(device)
        buffer = device.allocate((2 << 30) + 4096)
        words = np.asarray(buffer.map()).view(np.uint32)
        marks = np.arange(len(words) - 1, 0, -1021)
        queue.fill(buffer, 0).wait()
        if rank == 0:
            words[marks] = marks
        move = Collective.send(1, buffer) if rank == 0 else Collective.receive(0, buffer)
        queue.collective(channel, move).wait()
        queue.collective(channel, Collective.all_reduce("sum", "u32", buffer, buffer)).wait()
        assert (words[marks] == 2 * marks).all() and np.count_nonzero(words) == len(marks)
    """
    ended_well(python_job(2, script))


def test_mpi_is_loaded_only_for_a_channel():
    script = """
        loaded = lambda: "libmpi" in open("/proc/self/maps").read()
        assert not loaded()
        assert halyard.open_channel(device).split(0).count == 2
        assert loaded()
    """
    ended_well(python_job(2, script))


def as_rank(rank, count, **more):
    place = {"RANK": rank, "SIZE": count, "LOCAL_RANK": rank, "LOCAL_SIZE": count}
    return {**os.environ, **{f"OMPI_COMM_WORLD_{k}": str(v) for k, v in place.items()}, **more}


def test_a_job_without_its_provider_is_refused_and_not_run_as_one_rank():
    environment = as_rank(1, 2, HALYARD_CHANNEL_PROVIDER="absent")
    alone = run(BUILD / "bin/sharded_matmul", env=environment)
    assert alone.returncode == 1 and "there is no provider 'absent'" in alone.stderr


def test_unbound_ranks_divide_the_cores():
    def workers(printed):
        return sum(node["workers"] for node in json.loads(printed)["numa_nodes"])

    alone = workers(succeeded(run(HALYARD, "devices", "--json")))
    ended_well(mpirun(2, "--bind-to", "none", "sh", "-c", f"{HALYARD} devices --json >$$.json"))
    shares = [workers(file.read_text()) for file in Path().glob("*.json")]
    assert len(shares) == 2 and sum(shares) == max(alone, 2)


def test_ranks_take_turns_among_the_gpus_unless_one_is_named():
    environment = {**over_the_cuda_double(), "CUDA_DOUBLE_DEVICES": "2", "DEVICE": "cuda"}
    script = """
        add_up(halyard.open_channel(device)).wait()
        assert value_of(word) == 6
        assert device.info.uri == f"cuda://{rank % 2}"
        assert halyard.open_device("cuda://0").info.uri == "cuda://0"
    """
    ended_well(python_job(3, script, env=environment))
