"""What the compile step knows about a device. The runtime writes it as JSON."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from halyard_compile.errors import CompileError, UnsupportedError

VERSION = 1

# A description may come from a file, and some of the compiler's other flags run programs.
_TARGET_FLAGS = {
    "--iree-cuda-target",
    "--iree-cuda-target-features",
    "--iree-hal-local-target-device-backends",
    "--iree-hal-target-device",
    "--iree-llvmcpu-target-abi",
    "--iree-llvmcpu-target-cpu",
    "--iree-llvmcpu-target-cpu-features",
    "--iree-llvmcpu-target-triple",
    "--iree-stream-resource-max-allocation-size",
    "--iree-stream-resource-min-offset-alignment",
    "--iree-vulkan-target",
}
_REMEDY = "save one with: halyard devices --describe=URI --output=FILE"
_TYPE_NAMES = {dict: "an object", list: "a list", str: "a string", int: "a whole number"}

_T = TypeVar("_T")


@dataclass(frozen=True)
class Target:
    """How to compile kernels for a device, as its driver's target extension says."""

    backend: str  # "llvm-cpu", "vulkan-spirv" or "cuda"
    settings: Mapping[str, str]
    flags: Sequence[str] = ()  # those that name this target to the compiler


@dataclass(frozen=True)
class DeviceDescription:
    name: str
    kind: str  # "cpu", "discrete", "integrated" or "other"
    target: Target | None  # None for a device that runs no compiled kernels
    host: Target  # the CPU of the machine that has the device
    ids: Sequence[str] = ()
    formats: Sequence[str] = ()
    limits: Mapping[str, Any] = field(default_factory=dict)
    operations: Sequence[Mapping[str, Any]] = ()  # the offers of its operations extension


def _damaged(how: str) -> CompileError:
    return CompileError(f"the device description is damaged: {how}; {_REMEDY}")


def _checked(value: object, kind: type[_T], place: str) -> _T:
    if not isinstance(value, kind) or isinstance(value, bool):
        raise _damaged(f"{place} is missing, or is not {_TYPE_NAMES[kind]}")
    return value


def _strings(value: object, place: str) -> tuple[str, ...]:
    return tuple(
        _checked(each, str, f"an item of {place}") for each in _checked(value, list, place)
    )


def _count(value: object, place: str) -> int:
    if (number := _checked(value, int, place)) < 0:
        raise _damaged(f"{place} is negative")
    return number


def _read_target(value: object, place: str) -> Target:
    target = _checked(value, dict, place)
    settings = _checked(target.get("settings"), dict, f"{place}.settings")
    _strings(list(settings.values()), f"{place}.settings")
    flags = _strings(target.get("flags"), f"{place}.flags")
    if not flags:
        raise _damaged(f"{place}.flags is empty")
    for flag in flags:
        if flag.partition("=")[0] not in _TARGET_FLAGS or not flag.isprintable():
            raise _damaged(f"{flag[:80]!r} in {place}.flags is not a flag that names a target")
    return Target(_checked(target.get("backend"), str, f"{place}.backend"), settings, flags)


def _read_offer(value: object, place: str) -> Mapping[str, Any]:
    offer = _checked(value, dict, place)
    _checked(offer.get("kind"), str, f"{place}.kind")
    for role, operand in _checked(offer.get("operands"), dict, f"{place}.operands").items():
        inner = f"{place}.operands[{role[:80]!r}]"
        for key in ("types", "layouts"):
            _strings(_checked(operand, dict, inner).get(key), f"{inner}.{key}")
    for key in ("activations", "variants"):
        _strings(offer.get(key), f"{place}.{key}")
    for key in ("panel_width", "panel_depth", "max_extent"):
        _count(offer.get(key), f"{place}.{key}")
    return offer


def _read_limits(value: object) -> Mapping[str, Any]:
    limits = _checked(value, dict, "limits")
    for key in ("max_bindings", "max_constants", "binding_alignment", "max_binding_length"):
        _count(limits.get(key), f"limits.{key}")
    return limits


def _parse(text: str | bytes) -> dict[str, Any]:
    try:
        # From bytes, this reads UTF-8, UTF-16 and UTF-32, with or without a byte order mark.
        root = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    except json.JSONDecodeError as error:
        cause = (
            f"{error.msg.lower()} at line {error.lineno}" if error.doc.strip() else "it is empty"
        )
        raise CompileError(f"the device description is not JSON ({cause}); {_REMEDY}") from None
    except (ValueError, RecursionError):
        raise CompileError(f"the device description is not JSON; {_REMEDY}") from None
    if isinstance(root, dict) and "drivers" in root:
        raise CompileError(f"this lists all devices, and is not the description of one; {_REMEDY}")
    if not isinstance(root, dict) or type(root.get("version")) is not int:
        raise CompileError(f"this JSON is not the description of a device; {_REMEDY}")
    if root["version"] > VERSION and "target" in root:
        raise UnsupportedError(
            f"the device description has version {root['version']}, but this Halyard reads version"
            f" {VERSION}; upgrade Halyard here, or describe the device with this release"
        )
    if root["version"] != VERSION or "target" not in root:
        raise CompileError(f"this JSON is not the description of a device; {_REMEDY}")
    return root


def from_json(text: str | bytes) -> DeviceDescription:
    """Reads what halyard::describe_device wrote, and refuses a device that can run no model."""
    root = _parse(text)
    name = _checked(root.get("name"), str, "name")
    formats = _strings(root.get("formats"), "formats")
    offers = _checked(root.get("operations"), list, "operations")
    problem = root["target"].get("problem") if isinstance(root["target"], dict) else None
    if problem is not None and not offers:
        raise UnsupportedError(f"cannot compile for the target of {name!r}: {problem}")
    if root["target"] is None and not offers:
        raise UnsupportedError(
            f"cannot compile for {name!r}, which takes {' or '.join(formats) or 'no kernels'}: its"
            " driver names no target and offers no operations; ask its vendor for a driver with"
            " one of those extensions, or compile with the vendor's tools"
        )
    has_kernels = root["target"] is not None and problem is None
    return DeviceDescription(
        name=name,
        kind=_checked(root.get("kind"), str, "kind"),
        target=_read_target(root["target"], "target") if has_kernels else None,
        host=_read_target(root.get("host"), "host"),
        ids=_strings(root.get("ids"), "ids"),
        formats=formats,
        limits=_read_limits(root.get("limits")),
        operations=tuple(_read_offer(each, f"operations[{i}]") for i, each in enumerate(offers)),
    )
