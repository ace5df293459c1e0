"""The compiler's flags for a model on a device, best first."""

from dataclasses import dataclass

from halyard_compile.errors import UnsupportedError
from halyard_compile.model import Model
from halyard_compile.request import Request


@dataclass(frozen=True)
class Recipe:
    name: str
    flags: tuple[str, ...]


def choose(model: Model, request: Request) -> list[Recipe]:
    target = request.device.target or request.device.host
    if target.backend != "llvm-cpu":
        raise UnsupportedError(f"cannot compile for a {target.backend} target")
    flags = (
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        f"--iree-llvmcpu-target-cpu={target.settings['cpu']}",
        "--iree-input-demote-f64-to-f32=false",
    )
    return [Recipe("plain", flags)]
