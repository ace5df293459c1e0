"""Compiled programs, their functions, and calls in flight."""

import asyncio
import contextlib
import functools
import os
from collections.abc import Callable, Coroutine, Generator, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias, Unpack

from halyard import _native
from halyard._callbacks import Callbacks
from halyard._compile import CompileOptions, check_none_given, compile_source
from halyard._errors import AbortedError, InvalidArgumentError, NotFoundError, OutOfRangeError
from halyard._native import Device, Fence, Module, Tensor
from halyard._parameters import Parameters
from halyard._signature import ValueInfo, bind, to_value_info
from halyard._sinks import print_trace
from halyard._types import FenceLike

_Path: TypeAlias = str | os.PathLike[str]
_ModuleLike: TypeAlias = Module | _Path | bytes | bytearray | memoryview
_ParametersLike: TypeAlias = Parameters | _Path
_Scope: TypeAlias = _ParametersLike | Sequence[_ParametersLike]


class Call(Coroutine[Any, Any, Any]):
    """A call that has started. Awaiting it gives the results, as often as you like.

    Cancelling the wait, or dropping this object, does not stop the call.
    """

    def __init__(self, started: _native.StartedCall, function: "Function") -> None:
        self._started = started
        self._function = function
        self._outcome = function._callbacks.follow(started.fence)
        self._steps: dict[asyncio.Task[Any] | None, Generator[Any, None, Any]] = {}

    @property
    def fence(self) -> Fence:
        """Reached once the results are complete. It fails if the call does."""
        return self._started.fence

    def result(self, timeout: float | None = None) -> Any:
        """Blocks until the results are complete, and gives them."""
        return self._collect(self._started.results, timeout)

    def tensors(self) -> Any:
        """The results at once, even before the function has started. They must all be tensors.

        Each carries `fence`, so it can go straight into another call. Reading one waits for it.
        """
        return self._started.tensors()

    def pending_result(self, timeout: float | None = None) -> Any:
        """The results once the function has returned, when the device may yet have to write them.

        Tensors carry `fence`. Work that you queue on their bytes has to wait for it.
        """
        return self._collect(self._started.pending_results, timeout)

    def __await__(self) -> Generator[Any, None, Any]:
        # result() raises the failure.
        with contextlib.suppress(AbortedError):
            yield from self.fence.__await__()
        return self.result()

    # These make it a coroutine, which asyncio.create_task and asyncio.run insist on.
    def send(self, value: Any) -> Any:
        return self._step(lambda steps: steps.send(value))

    def throw(self, *exception: Any) -> Any:
        return self._step(lambda steps: steps.throw(*exception))

    def close(self) -> None:
        self._steps.clear()

    def _step(self, advance: Callable[[Generator[Any, None, Any]], Any]) -> Any:
        """Each task that runs it has a wait of its own."""
        task = asyncio.current_task()
        steps = self._steps.pop(task, None) or self.__await__()
        awaited = advance(steps)
        self._steps[task] = steps
        return awaited

    def _collect(self, get: Callable[[float | None], Any], timeout: float | None) -> Any:
        callbacks = self._function._callbacks
        try:
            return get(timeout)
        except AbortedError as error:
            raised = [callbacks.claim(error, self._outcome)]
        finally:
            callbacks.settle()
        raise raised.pop()


class Function:
    """An exported function, which keeps its program loaded.

    It takes arrays, tensors, numbers and buffers, by position or by name. Give a name that is no
    identifier as `**{"input.1": x}`. It gives None, one result, or a tuple of them.

    Calls that use the program's state run one at a time, in the order in which they are made.
    If `stateless` is true, calls from different threads run at once.
    """

    def __init__(self, loaded: _native.LoadedProgram, callbacks: Callbacks, name: str) -> None:
        self._loaded = loaded
        self._callbacks = callbacks
        self._index, self.name, self.signature, self.stateless = loaded.find(name)

    @functools.cached_property
    def inputs(self) -> tuple[ValueInfo, ...]:
        """The name, type and shape of each input."""
        return tuple(map(to_value_info, self._loaded.describe(self._index)[0]))

    @functools.cached_property
    def results(self) -> tuple[ValueInfo, ...]:
        """The name, type and shape of each result."""
        return tuple(map(to_value_info, self._loaded.describe(self._index)[1]))

    @functools.cached_property
    def _names(self) -> list[str]:
        return [each.name for each in self.inputs]

    def bind(self, /, *inputs: object, **named: object) -> tuple[object, ...]:
        """The same inputs, all by position. It lets `call_async` take an input named `wait`."""
        return bind(self.signature, self._names, inputs, named)

    def __call__(self, /, *inputs: object, **named: object) -> Any:
        """Blocks until the results are complete, and gives them."""
        try:
            return self._loaded.call(self._index, self.bind(*inputs, **named) if named else inputs)
        except AbortedError as error:
            raised = [self._callbacks.claim(error)]
        # Outside the handler, so that a sink's exception keeps its own context, and from a list, so
        # that it and this frame make no cycle.
        raise raised.pop()

    def call_async(
        self, /, *inputs: object, wait: FenceLike | None = None, **named: object
    ) -> Call:
        """Starts a call. It copies arrays now, and uses tensors once they and `wait` are ready."""
        if named or (wait is not None and "wait" in self._names[len(inputs) :]):
            inputs = self.bind(*inputs, **named)
        return Call(self._loaded.call_async(self._index, inputs, wait), self)

    def __repr__(self) -> str:
        return f"<halyard.Function {self.signature}>"


class Program:
    """A module that is ready to run. Its functions are `program.NAME` and `program["NAME"]`."""

    def __init__(
        self, loaded: _native.LoadedProgram, callbacks: Callbacks, devices: tuple[Device, ...]
    ) -> None:
        self._loaded = loaded
        self._callbacks = callbacks
        self._devices = devices
        self._found: dict[str, Function] = {}

    @property
    def devices(self) -> tuple[Device, ...]:
        """Those that it runs on."""
        return self._devices

    @property
    def functions(self) -> dict[str, Function]:
        """Its functions by name, without the compiler's own."""
        return {name: self[name] for name in self._loaded.names()}

    @property
    def stateless(self) -> bool:
        """Whether no function has mutable state, so that any number of threads can call at once."""
        return self._loaded.is_stateless()

    def fork(self) -> "Program":
        """A second instance, whose state starts as a copy of this one's after the calls so far.

        It waits for those calls. The two share kernels, weights and callbacks.
        """
        return Program(self._loaded.fork(), self._callbacks, self._devices)

    def __getitem__(self, name: str) -> Function:
        if name not in self._found:
            self._found[name] = Function(self._loaded, self._callbacks, name)
        return self._found[name]

    def __contains__(self, name: object) -> bool:
        return name in self._loaded.names()

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaded.names())

    def __getattr__(self, name: str) -> Function:
        if name.startswith("_"):
            raise AttributeError(name)
        try:
            function = vars(self)[name] = self[name]
        except NotFoundError as error:
            raise AttributeError(str(error)) from None
        return function

    def __dir__(self) -> Iterable[str]:
        return {*super().__dir__(), *self._loaded.names()}


def _to_module(given: _ModuleLike) -> Module:
    if isinstance(given, Module):
        return given
    if not isinstance(given, str | os.PathLike):
        return Module.from_bytes(given)
    return Module.open_native(given) if os.fspath(given).endswith(".so") else Module.open(given)


def _to_devices(given: Device | str | Sequence[Device | str]) -> tuple[Device, ...]:
    each = [given] if isinstance(given, Device | str) else list(given)
    if not each:
        raise InvalidArgumentError("the list of devices is empty")
    uris = [device for device in each if isinstance(device, str)]
    opened = iter(_native.open_devices(uris) if uris else ())
    return tuple(next(opened) if isinstance(device, str) else device for device in each)


def _to_scopes(given: _Scope | Mapping[str, _Scope]) -> list[tuple[str, _native.ParameterSet]]:
    scopes = (
        given if isinstance(given, Mapping) and not isinstance(given, Parameters) else {"": given}
    )
    pairs = []
    for scope, sets in scopes.items():
        for each in sets if isinstance(sets, Sequence) and not isinstance(sets, str) else [sets]:
            if not isinstance(each, Parameters | str | os.PathLike):
                raise TypeError(
                    f"the scope {scope!r} needs paths or Parameters, not {type(each).__name__}:"
                    " for arrays, use Parameters.from_arrays"
                )
            opened = each if isinstance(each, Parameters) else Parameters.open(each)
            pairs.append((scope, opened._handle))
    return pairs


def load(
    module: _ModuleLike,
    device: Device | str | Sequence[Device | str] = "local-task",
    *,
    debug_sink: Callable[[str, list[Tensor]], object] | None = print_trace,
    parameters: _Scope | Mapping[str, _Scope] = (),
    dependencies: _ModuleLike | Iterable[_ModuleLike] = (),
    executable_plugins: _Path | Sequence[_Path] = (),
    lead_device: int | None = None,
    progress: Callable[[int, int], object] | None = None,
    instruction_sink: Callable[[str], object] | None = None,
    examples: Sequence[object] = (),
    **options: Unpack[CompileOptions],
) -> Program:
    """Loads a model from a path, or a compiled program from a path, from bytes or from a Module.

    A model (ONNX, .pt2 or MLIR) is compiled for the lead device, unless it is in the cache.

    device: a Device or a URI, or a list of them for a program that was compiled for several.
    debug_sink: gets the key and the tensors of each trace. None switches traces off.
    parameters: paths or Parameters, or a mapping from each scope to those.
    dependencies: the modules that it imports, compiled or native.
    executable_plugins: libraries that provide the imports of CPU kernels.
    lead_device: the index of the device that holds the inputs and the results.
    progress: gets the bytes of parameters that are loaded, and their total so far.
    instruction_sink: gets a line for each instruction that runs.
    examples: inputs on which a model's compilation is checked and tuned.
    options: how a model is compiled; see CompileOptions.

    A callback may run on one of Halyard's threads. Its exception stops the call, or the load, and
    is raised to the caller. The sinks of a program and its forks run one at a time.
    """
    if isinstance(dependencies, Module | str | os.PathLike | bytes | bytearray | memoryview):
        dependencies = [dependencies]
    if isinstance(executable_plugins, str | os.PathLike):
        executable_plugins = [executable_plugins]
    if isinstance(module, str | os.PathLike) and _native.is_model_source(module):
        main: Module | _Path = module
    else:
        check_none_given(options)
        main = _to_module(module)
    devices = _to_devices(device)
    if lead_device is not None and not 0 <= lead_device < len(devices):
        raise OutOfRangeError(f"lead_device is {lead_device}, but the last is {len(devices) - 1}")
    scopes = _to_scopes(parameters)
    libraries = [_to_module(each) for each in dependencies]
    if not isinstance(main, Module):
        needs = (libraries, executable_plugins, scopes)
        lead = devices[lead_device or 0]
        main = compile_source(main, lead, examples=examples, needs=needs, **options)
    callbacks = Callbacks()
    try:
        loaded = _native.LoadedProgram(
            main,
            devices,
            lead_device,
            libraries,
            executable_plugins,
            [scope for scope, _ in scopes],
            [handle for _, handle in scopes],
            callbacks.add("debug_sink", debug_sink),
            callbacks.add("instruction_sink", instruction_sink),
            callbacks.add("progress", progress),
        )
        return Program(loaded, callbacks, devices)
    except AbortedError as error:
        raised = [callbacks.claim(error)]
    raise raised.pop()
