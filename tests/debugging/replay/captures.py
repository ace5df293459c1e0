"""Makes and replays captures, and frames records as docs/captures.md says, without Halyard."""

import ctypes
import json
import os
import struct
from pathlib import Path
from subprocess import CompletedProcess
from typing import Any

from harness import BUILD, HALYARD, KERNELS, need_vulkan, run, succeeded

CAPTURE = Path("run.hycap")
KEPT = Path(__file__).parent / "version_1"
PROGRAM = BUILD / "tests/debugging/replay/halyard_recorded_program"
HOST_KERNELS = KERNELS / "conformance_portable.so"
SPIRV_AFFINE = KERNELS / "conformance_affine.spv"
EXACT = "matches the capture bit for bit"
FILE_HEADER = 12
RECORD_HEADER = 20


def environment(**more: str) -> dict[str, str]:
    return {**os.environ, "HALYARD_DRIVER_PATH": str(BUILD / "tests/drivers"), **more}


def program(
    scenario: str, *arguments: str, device: str = "local-task", layer: str = "", **options: Any
) -> CompletedProcess:
    if device.startswith("vulkan"):
        need_vulkan()
    kernels = SPIRV_AFFINE if device.startswith("vulkan") else HOST_KERNELS
    command = [PROGRAM, scenario, device, kernels, *arguments]
    return run(*command, env=environment(HALYARD_LAYERS=layer), **options)


def record(scenario: str, *arguments: str, device: str = "local-task", more: str = "") -> str:
    """Writes CAPTURE, and gives what the program printed."""
    layer = f"record?file={CAPTURE}{more}"
    return succeeded(program(scenario, *arguments, device=device, layer=layer))


def replay(*flags: str, file: Path = CAPTURE) -> CompletedProcess:
    return run(HALYARD, "replay", file, *flags, env=environment())


def records(*flags: str, file: Path = CAPTURE) -> list[dict[str, Any]]:
    return json.loads(succeeded(replay("--dump=json", *flags, file=file)))["records"]


def of_type(name: str) -> list[dict[str, Any]]:
    return [each for each in records() if each["record"] == name]


class Digest(ctypes.Structure):
    _fields_ = (("low", ctypes.c_uint64), ("high", ctypes.c_uint64))


def framed(position: int, number: int, payload: bytes, flags: int = 0) -> bytes:
    xxhash = ctypes.CDLL("libxxhash.so.0")
    xxhash.XXH3_128bits.restype = Digest
    xxhash.XXH3_64bits_withSeed.restype = ctypes.c_uint64
    digest = xxhash.XXH3_128bits(payload, ctypes.c_size_t(len(payload)))
    header = struct.pack("<HHIQ", number, flags, len(payload), digest.low)
    check = xxhash.XXH3_64bits_withSeed(header, ctypes.c_size_t(16), ctypes.c_uint64(position))
    return header + struct.pack("<I", check % 2**32) + payload


def insert_before_end(number: int, payload: bytes, flags: int = 0) -> None:
    data = CAPTURE.read_bytes()[:-RECORD_HEADER]
    data += framed(len(data), number, payload, flags)
    CAPTURE.write_bytes(data + framed(len(data), 3, b""))
