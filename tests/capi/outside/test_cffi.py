"""halyard.h through a foreign function interface, which sees no macro and compiles nothing."""

import re
import struct
from concurrent.futures import ThreadPoolExecutor

import cffi
import pytest
from harness import BUILD, SOURCE, run, succeeded

HEADER = (SOURCE / "capi/include/halyard/halyard.h").read_text()
ffi = cffi.FFI()
# cffi knows the standard integer types, and cannot read the system's headers.
ffi.cdef(succeeded(run("cc", "-E", "-P", "-", input=re.sub(r"#include <std\w+\.h>", "", HEADER))))
lib = ffi.dlopen(str(BUILD / "lib/libhalyard_c.so"))
FUNCTIONS = [name for name in dir(lib) if name.startswith("halyard_")]


class Failure(Exception):
    pass


def check(error):
    if error:
        found = lib.halyard_error_code(error), ffi.string(lib.halyard_error_message(error)).decode()
        lib.halyard_error_release(error)
        raise Failure(*found)


def make(name, *arguments):
    """Calls a function whose last parameter receives a handle, which Python then owns."""
    function = getattr(lib, f"halyard_{name}")
    place = ffi.new(ffi.typeof(function).args[-1])
    check(function(*arguments, place))
    kind = ffi.typeof(place[0]).item.cname.removeprefix("struct ")
    return ffi.gc(place[0], getattr(lib, f"{kind}_release"))


def test_the_header_needs_no_macro_and_passes_no_struct_by_value():
    assert re.findall(r"#\s*define (\w+)", HEADER) == ["HALYARD_HALYARD_H"]
    assert len(FUNCTIONS) > 100
    for name in FUNCTIONS:
        prototype = ffi.typeof(getattr(lib, name))
        kinds = {each.kind for each in (prototype.result, *prototype.args)}
        assert kinds <= {"primitive", "pointer", "function", "void"} and not prototype.ellipsis


def test_the_c_tests_call_every_function():
    sources = "".join(file.read_text() for file in SOURCE.glob("tests/capi/*.c"))
    assert [name for name in FUNCTIONS if f"{name}(" not in sources] == []


def test_a_program_is_described_and_called_from_threads():
    program = make("program_open", bytes(BUILD / "programs/inputs.vmfb"), ffi.NULL)
    device = make("program_get_lead_device", program)
    twice = make("program_find_function", program, b"twice")
    signature = make("function_get_signature", twice)
    info = ffi.new("halyard_value_info*", {"size": ffi.sizeof("halyard_value_info")})
    check(lib.halyard_signature_get_input(signature, 0, info))
    assert info.element == lib.HALYARD_ELEMENT_F32
    assert ffi.unpack(info.shape, info.rank) == [lib.HALYARD_DYNAMIC]

    def call(number):
        data = struct.pack("2f", number, -0.5)
        tensor = make("tensor_upload", device, info.element, [2], 1, data, len(data))
        value = {"kind": lib.HALYARD_VALUE_TENSOR, "of": {"tensor": tensor}}
        result = ffi.new("halyard_value*")
        check(lib.halyard_function_call(twice, [value], 1, result, 1))
        found = ffi.new("float[2]")
        check(lib.halyard_tensor_read(result.of.tensor, info.element, found, 8))
        lib.halyard_values_release(result, 1)
        return list(found)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(call, range(40))) == [[2 * number, -1] for number in range(40)]


def test_an_error_from_a_callback_comes_back_through_a_fence():
    @ffi.callback("halyard_host_fn")
    def refuse(_context):
        return lib.halyard_error_create(lib.HALYARD_NOT_FOUND, "no café".encode())

    queue = make("device_get_queue", make("device_open", b"", ffi.NULL), 0)
    done = make("fence_create", make("semaphore_create", 0), 1)
    check(lib.halyard_queue_host_call(queue, ffi.NULL, done, refuse, ffi.NULL, ffi.NULL))
    with pytest.raises(Failure, match="no café") as failure:
        check(lib.halyard_fence_wait(done, lib.HALYARD_FOREVER))
    assert failure.value.args[0] == lib.HALYARD_NOT_FOUND


def zero(kind):
    return 0 if kind.kind == "primitive" else ffi.NULL


def is_handle(kind):
    return kind.kind == "pointer" and kind.item.kind == "struct" and kind.item.fields is None


@pytest.mark.parametrize("with_places", [False, True], ids=["all null", "null handles"])
def test_no_function_crashes_on_null(with_places):
    """With places, the pointers that are not handles or callbacks point to zeros."""
    takes_nothing = {"halyard_log_set_sink", "halyard_log_set_level"}
    for name in sorted(set(FUNCTIONS) - takes_nothing):
        function = getattr(lib, name)
        prototype = ffi.typeof(function)
        if with_places and not any(map(is_handle, prototype.args)):
            continue
        room = [ffi.new("uint64_t[64]") for _ in prototype.args]
        arguments = [
            ffi.cast(kind, place)
            if with_places and kind.kind == "pointer" and not is_handle(kind)
            else zero(kind)
            for kind, place in zip(prototype.args, room, strict=True)
        ]
        result = function(*arguments)
        if prototype.result == ffi.typeof("halyard_error*"):
            with pytest.raises(Failure) as failure:
                check(result)
            code, message = failure.value.args
            assert code == lib.HALYARD_INVALID_ARGUMENT and message.startswith(f"{name}: ")
