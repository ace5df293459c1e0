"""The debug sink, and the other callbacks of a program."""

import asyncio
import gc
import traceback
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import halyard
import ml_dtypes
import numpy as np
import pytest
from harness import PATIENCE
from support import FOUR, calls, each_device, tour, values


def writable(items, dtype=np.int32):
    """An input for @overwrite, which writes to it and so takes no array."""
    return halyard.open_device().tensor(np.array(items, dtype))


@each_device
def test_traces_outlive_their_program(uri):
    traces = []
    tour(uri, debug_sink=lambda *trace: traces.append(trace)).traced(FOUR)
    [(key, tensors)] = traces
    assert (key, [*map(values, tensors)]) == ("before and after", [[1, 2, 3, 4], [2, 4, 6, 8]])


def test_a_trace_keeps_its_values_when_the_program_reuses_the_bytes():
    kept = []
    calls(debug_sink=lambda key, tensors: kept.extend(tensors)).overwrite(writable([1, 2]))
    assert [*map(values, kept)] == [[1, 2], [99, 2]]


def test_the_default_prints_and_none_is_silent(capfd):
    tour(debug_sink=None).traced(FOUR)
    assert capfd.readouterr() == ("", "")
    tour().traced(FOUR)
    assert capfd.readouterr() == (
        "",
        "=== before and after ===\n"
        "Tensor([1., 2., 3., 4.], shape=(4,), dtype=float32)\n"
        "Tensor([2., 4., 6., 8.], shape=(4,), dtype=float32)\n",
    )


CALLERS = {
    "call": lambda function, given: function(given),
    "result": lambda function, given: function.call_async(given).result(PATIENCE),
    "await": lambda function, given: asyncio.run(function.call_async(given)),
}


@pytest.mark.parametrize("caller", CALLERS.values(), ids=CALLERS)
@pytest.mark.parametrize("kind", [ValueError, KeyboardInterrupt, halyard.AbortedError])
def test_an_exception_stops_the_call_and_reaches_the_caller(caller, kind):
    raised = []

    def angry_sink(key, tensors):
        raised.append(kind("no"))
        raise raised[-1]

    program = calls(debug_sink=angry_sink)
    for attempt in range(1, 4):
        with pytest.raises(kind) as caught:
            caller(program.overwrite, writable([1]))
        assert len(raised) == attempt and caught.value is raised[-1]
        assert traceback.extract_tb(caught.tb)[-1].name == "angry_sink"
        assert caught.value.__context__ is None


def test_each_call_in_flight_gets_its_own_exception():
    def sink(key, tensors):
        raise ValueError(*values(tensors[0]))

    overwrite = calls(debug_sink=sink).overwrite
    started = [overwrite.call_async(writable([number])) for number in range(5)]
    for number in 4, 2, 2, 0:
        with pytest.raises(ValueError, match=f"^{number}$"):
            started[number].result(PATIENCE)


def test_an_exception_belongs_to_the_call_that_raised_it_and_goes_with_it():
    class Refusal(Exception):
        pass

    raised = weakref.WeakSet()

    def sink(key, tensors):
        raised.add(refusal := Refusal())
        raise refusal

    overwrite, one = calls(debug_sink=sink).overwrite, writable([1])
    first = overwrite.call_async(one)
    with pytest.raises(halyard.AbortedError, match="Refusal"):
        overwrite.call_async(one, wait=first.fence).result(PATIENCE)
    with pytest.raises(Refusal):
        first.result(PATIENCE)
    for _ in range(20):
        with pytest.raises(halyard.AbortedError):
            overwrite.call_async(one).fence.wait(PATIENCE)
    del first
    gc.collect()
    assert not raised


def test_a_call_keeps_its_sink_when_all_else_is_dropped():
    gate, keys = halyard.Semaphore(), []
    program = tour(debug_sink=lambda key, tensors: keys.append(key))
    done = program.traced.call_async(FOUR, wait=gate.at(1)).fence
    assert "traced" in program and "absent" not in program and "traced" in list(program)
    del program
    gc.collect()
    gate.signal(1)
    done.wait(PATIENCE)
    assert keys == ["before and after"]


def test_a_sink_may_call_another_program_but_not_its_own():
    other, seen = tour(), []
    program = tour(debug_sink=lambda key, tensors: seen.append(other.loop(tensors[0], 2)))
    program.traced(FOUR)
    assert values(seen[0]) == [3, 6, 9, 12]
    program = tour(debug_sink=lambda key, tensors: program.loop(FOUR, 1))
    for _ in range(3):
        with pytest.raises(halyard.FailedPreconditionError, match="cannot call the program"):
            program.traced(FOUR)


class Sink:
    def __call__(self, key, tensors):
        self.tensors = tensors


def test_a_sink_goes_with_its_program():
    sink = Sink()
    alive, function = weakref.ref(sink), tour(debug_sink=sink).traced
    del sink
    function(FOUR)
    assert len(alive().tensors) == 2
    del function
    assert alive() is None


def test_a_sink_that_refers_to_its_program_is_collected():
    sink = Sink()
    sink.program = tour(debug_sink=sink)
    sink.call = sink.program.traced.call_async(FOUR)
    sink.call.result(PATIENCE)
    alive = weakref.ref(sink)
    del sink
    gc.collect()
    assert alive() is None


def test_traces_are_saved_as_npy():
    calls(debug_sink=halyard.NpySink("a/b")).overwrite(writable([[1, 2]]))
    sink = halyard.NpySink("a/b")
    calls(debug_sink=sink).overwrite(writable([1, 2], ml_dtypes.bfloat16))
    files = sorted(Path("a/b").absolute().iterdir())
    stems = ["000000-.._old_one-0", "000001-new-0", "000002-.._old_one-0", "000003-new-0"]
    assert [file.stem for file in files] == stems and sink.paths == files[2:]
    assert [np.load(file).tolist() for file in files[:2]] == [[[1, 2]], [[99, 2]]]
    assert np.load(files[2]).view(ml_dtypes.bfloat16).tolist() == [1, 2]


def test_sinks_that_share_a_folder_keep_every_trace():
    sinks = [halyard.NpySink("traces") for _ in range(4)]
    tensors = [halyard.open_device().tensor(np.int32([number])) for number in range(4)]

    def save(sink, tensor):
        for count in [1, 2] * 10:
            sink("key", [tensor] * count)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(save, sinks, tensors))
    assert len(list(Path("traces").iterdir())) == 4 * 30
    for number, sink in enumerate(sinks):
        assert [np.load(path).item() for path in sink.paths] == [number] * 30


def test_instructions_are_reported():
    lines = []
    program = tour(instruction_sink=lines.append)
    lines.clear()
    program.numbers(1, 2, 3)
    assert any("return" in line.lower() for line in lines)
