"""What a job asks of MPI, as mpi_spy.c sees it: messages, tags, and a proper end."""

import re
import sys

import pytest
from harness import BUILD, SANITIZED, run, succeeded
from jobs import PRELUDE, ended_well, python_job

SPY = f"""
        import ctypes
        spy = ctypes.CDLL("{BUILD}/tests/collectives/mpi_spy.so", ctypes.RTLD_GLOBAL)
"""


def spied_job(ranks, script):
    """Runs it, and returns the counts of sends and of receives of all the ranks."""
    printed = ended_well(python_job(ranks, SPY + script))
    ends = re.findall(r"finalised: main (\d), sends (\d+), receives (\d+)", printed)
    assert [main for main, _, _ in ends] == ["1"] * ranks
    return sum(int(end[1]) for end in ends), sum(int(end[2]) for end in ends)


def test_replica_groups_are_split_once_and_rows_are_not_taken_for_columns():
    script = """
        program = load("collectives")
        x = np.full(8, rank + 2, np.float32)
        for call in range(20):
            before = spy.sends_so_far()
            assert np.asarray(program.pairs(x))[0] == (8, 15)[rank % 2]
            assert np.asarray(program.neighbours(x))[0] == (5, 9)[rank // 2]
            assert call == 0 or spy.sends_so_far() - before == 2
    """
    sends, receives = spied_job(4, script)
    assert sends == receives


def test_a_split_whose_color_varies_is_made_anew_and_its_tags_are_reused():
    script = """
        program = load("collectives_by_hand")
        for call in range(50):
            assert program.count_with_color(rank * (call % 2)) == 2 - call % 2
        assert program.sum_of_counts(3) == 2 + 1 + 1
    """
    sends, receives = spied_job(2, script)
    assert sends == receives


def test_a_message_that_nobody_received_is_not_taken_for_a_later_channels():
    script = """
        everyone = halyard.open_channel(device)
        for round in range(8):
            part = everyone.split(0)
            word.write(np.array([round], np.int32))
            if rank == 0:
                queue.collective(part, Collective.send(1, word)).wait()
            elif round % 2 == 1:
                queue.collective(part, Collective.receive(0, word)).wait()
                assert value_of(word) == round
            # So that rank 1 does not close the part before the send has ended.
            add_up(everyone).wait()
            del part
    """
    sends, receives = spied_job(2, script)
    assert sends == receives


@pytest.mark.skipif(SANITIZED, reason="a sanitizer cannot run under a limit on address space")
def test_no_channel_opens_until_its_thread_can_start():
    script = """
import resource
mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
limits = resource.getrlimit(resource.RLIMIT_AS)
resource.setrlimit(resource.RLIMIT_AS, (mapped + (4 << 20), limits[1]))
try:
    halyard.open_channel(device)
except halyard.Error as error:
    print(error)
resource.setrlimit(resource.RLIMIT_AS, limits)
add_up(halyard.open_channel(device)).wait()
"""
    printed = succeeded(run(sys.executable, "-c", PRELUDE + script))
    assert "cannot start the thread halyard-channel" in printed
