"""Compares a new compilation with the CPU's, since the compiler miscompiles some GPU programs."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import numpy as np

from halyard_compile.building import Built
from halyard_compile.check import comparison, probes
from halyard_compile.check.reference import Call, Reference, build_for_cpu
from halyard_compile.contents import contents_of
from halyard_compile.description import DeviceDescription
from halyard_compile.errors import CompileError
from halyard_compile.model import Model
from halyard_compile.request import Array, Request, Runner

_PROBES_AT_ONCE = 48
_ROUNDS_OF_PROBES = 2


class MismatchError(CompileError):
    def __init__(self, call: Call, difference: comparison.Difference) -> None:
        text = f"result {difference.result} of {call.function} {difference.text}"
        super().__init__(text, "internal")
        self.call = call


def is_the_cpu(device: DeviceDescription) -> bool:
    """A software Vulkan device is of the kind "cpu" too, but has another back end."""
    return (
        device.kind == "cpu" and device.target is not None and device.target.backend == "llvm-cpu"
    )


class Check:
    def __init__(self, model: Model, request: Request, runner: Runner) -> None:
        self._model = model
        self._request = request
        self._runner = runner
        self.reference = Reference(model, request, runner)
        self.tolerance = comparison.tolerance_of(contents_of(model.module), tf32=request.allow_tf32)

    def _run(self, built: Built, function: str, arrays: Sequence[Array]) -> list[Array]:
        parameters = self.reference.parameters | built.parameters
        return self._runner.run(built.program, function, arrays, parameters=parameters)

    def time(self, built: Built) -> float:
        """The seconds that one of each call takes."""
        parameters = self.reference.parameters | built.parameters
        return sum(
            self._runner.time(built.program, call.function, call.inputs, parameters=parameters)
            for call in self.reference.calls
        )

    def _was_a_tie(self, built: Built, call: Call) -> bool:
        """Rounding may decide an arg max either way, but is unlikely to on other inputs too."""
        for seed in (1, 2):
            if call.guess is not None:
                arrays = call.guess.arrays(seed)
            else:
                arrays = [np.roll(each, seed) for each in call.inputs]
            try:
                expected = self.reference.run(call.function, arrays)
            except CompileError:
                return False
            got = self._run(built, call.function, arrays)
            if comparison.first_difference(got, expected, self.tolerance):
                return False
        return True

    def verify(self, built: Built) -> None:
        """Raises a MismatchError, or the error with which the program failed on the device."""
        self._request.progress("checking")
        for call in self.reference.calls:
            got = self._run(built, call.function, call.inputs)
            difference = comparison.first_difference(got, call.expected, self.tolerance)
            if difference is None:
                continue
            if not (difference.in_integers and self.tolerance and self._was_a_tie(built, call)):
                raise MismatchError(call, difference)

    def first_wrong_value(self, call: Call, build: Callable[[Model], Built]) -> int | None:
        """The place, among the tensors that the function computes, of the first that differs.

        Giving those tensors changes how the function is compiled, which may hide the fault.
        """
        self._request.progress("finding where the results part")
        suspects = range(len(probes.computed(self._model, call.function)))
        found = None
        with suppress(CompileError):
            for _ in range(_ROUNDS_OF_PROBES):
                step = max(-(-len(suspects) // _PROBES_AT_ONCE), 1)
                places = suspects[::-step][::-1]
                probed = probes.giving(self._model, call.function, places)
                expected = self._runner.run(
                    build_for_cpu(probed, self._request).program,
                    call.function,
                    call.inputs,
                    on_cpu=True,
                    parameters=self.reference.parameters,
                )
                got = self._run(build(probed), call.function, call.inputs)
                difference = comparison.first_difference(got, expected, self.tolerance)
                if difference is None or difference.result >= len(places):
                    break
                found = places[difference.result]
                suspects = range(max(found - step + 1, 0), found + 1)
                if step == 1:
                    break
        return found
