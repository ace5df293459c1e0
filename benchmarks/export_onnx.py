"""export_onnx.py KIND FOLDER OUTPUT: saves a benchmark's PyTorch model as ONNX, with f32 weights.

It needs the packages of requirements-models.txt. A kind with seeded weights ignores the folder.
"""

import sys
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples/models"))

import timm
import torch
import transformers
from export_pytorch import CachingLayer, Chat, NextToken
from torch import Tensor
from torch.export import Dim

IMAGES = ((torch.randn(2, 3, 224, 224),), [{0: Dim("batch", max=64)}])


class GrowingLayer(CachingLayer):
    """ONNX has no state, so the keys and values are inputs, and come back longer."""

    past: list[Tensor]

    def remember(self, keys: Tensor, values: Tensor, start: int) -> tuple[Tensor, Tensor]:
        self.past[:] = torch.cat([self.past[0], keys]), torch.cat([self.past[1], values])
        return self.past[0], self.past[1]


class StatelessChat(torch.nn.Module):
    def __init__(self, model: transformers.LlamaForCausalLM) -> None:
        super().__init__()
        self.chat = Chat(model, GrowingLayer)

    def forward(self, tokens: Tensor, past: list[Tensor]) -> list[Tensor]:
        pairs = [past[n : n + 2] for n in range(0, len(past), 2)]
        for layer, pair in zip(self.chat.layers, pairs, strict=True):
            layer.past = pair
        return [self.chat(tokens, past[0].shape[0]), *(each for pair in pairs for each in pair)]


def calibrated(model: torch.nn.Module) -> torch.nn.Module:
    """Gives seeded weights statistics that suit them, so that the values do not die away."""
    torch.optim.swa_utils.update_bn([torch.randn(4, 3, 224, 224)], model)
    return model


def describe(kind: str, folder: str) -> tuple[torch.nn.Module, tuple[Any, ...], Any]:
    """The module, its example inputs, and their dynamic sizes."""
    match kind:
        case "image":
            return timm.create_model(f"local-dir:{folder}", pretrained=True), *IMAGES
        case "text":
            return NextToken(folder), (torch.arange(8)[None],), [{1: Dim("length", max=1024)}]
        case "encoder":
            layer = torch.nn.TransformerEncoderLayer(384, 6, 1536, batch_first=True)
            encoder = torch.nn.TransformerEncoder(layer, 4, enable_nested_tensor=False)
            return encoder, (torch.randn(1, 8, 384),), [{1: Dim("length", max=4096)}]
        case "chat":
            model = transformers.LlamaForCausalLM.from_pretrained(folder, dtype=torch.float32)
            shape = (5, model.config.num_key_value_heads, model.config.head_dim)
            past = [torch.zeros(shape) for _ in range(2 * model.config.num_hidden_layers)]
            sizes = ({0: Dim.DYNAMIC}, [{0: Dim.DYNAMIC}] * len(past))
            return StatelessChat(model), (torch.arange(8), past), sizes
        case _:
            return calibrated(timm.create_model(kind)), *IMAGES


if __name__ == "__main__":
    kind, folder, output = sys.argv[1:]
    torch.manual_seed(1)
    module, examples, sizes = describe(kind, folder)
    # With gradients on, PyTorch's encoder layer does not take its fused path, which ONNX lacks.
    torch.onnx.export(
        module.eval(), examples, output, dynamic_shapes=sizes, opset_version=18, external_data=False
    )
