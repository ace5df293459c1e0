"""`halyard.compile`, which imports PyTorch only when it is called."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

from halyard._compile import CompileOptions
from halyard._errors import UnavailableError
from halyard._native import Device

if TYPE_CHECKING:
    from halyard._torch import TorchProgram


def compile(
    model: Any,
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    *,
    device: Device | str = "local-task",
    dynamic_shapes: Any = None,
    **options: Unpack[CompileOptions],
) -> "TorchProgram":
    """Compiles a torch.nn.Module or an ExportedProgram for inference, or finds it in the cache.

    args, kwargs: example inputs of a module, which is compiled as it behaves after `eval()`.
    dynamic_shapes: as for torch.export.export. By default, the shapes are those of the examples.
    options: as for `load`.

    The program has a copy of the weights, and the model is not changed.
    """
    try:
        from halyard import _torch
    except ModuleNotFoundError as error:
        raise UnavailableError(
            f"compile is for PyTorch's models, and an ONNX file goes to halyard.load; it needs"
            f" {error.name}, so install that with: pip install {error.name}"
        ) from error
    return _torch.compile_model(model, args, kwargs, device, dynamic_shapes, **options)
