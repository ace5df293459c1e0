"""The compiler's flags and the rewrites for a model on a device, best first."""

from collections.abc import Callable
from dataclasses import dataclass

from halyard_compile.description import DeviceDescription, Target
from halyard_compile.errors import UnsupportedError
from halyard_compile.model import Model
from halyard_compile.request import Request

PLAIN = "plain"

_ALWAYS = (
    "--iree-input-type=none",
    # By default the compiler computes with f32 in place of f64, on the host as well as in kernels.
    "--iree-input-demote-f64-to-f32=false",
    # From O1 up, the compiler would remove the checks of sizes and indices.
    "--iree-opt-strip-assertions=false",
)


@dataclass(frozen=True)
class Recipe:
    name: str
    flags: tuple[str, ...]
    rewrites: tuple[Callable[[Model, DeviceDescription], None], ...] = ()


def target_flags(target: Target) -> tuple[str, ...]:
    if target.flags:
        return tuple(target.flags)
    if target.backend != "llvm-cpu":
        raise UnsupportedError(f"cannot compile for a {target.backend} target")
    return (
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        f"--iree-llvmcpu-target-cpu={target.settings['cpu']}",
    )


def choose(model: Model, request: Request) -> list[Recipe]:
    target = request.device.target or request.device.host
    flags = (*_ALWAYS, *target_flags(target))
    if target.backend != "llvm-cpu":
        return [Recipe(PLAIN, flags)]
    quick = ["--iree-llvmcpu-debug-symbols=false", "--iree-llvmcpu-stack-allocation-limit=262144"]
    if not request.flags:
        quick.append("--iree-llvmcpu-link-ukernel-bitcode=false")
    return [Recipe(PLAIN, (*flags, *quick))]
