"""export_pytorch.py image|text FOLDER OUTPUT: writes a downloaded model as MLIR.

It needs the packages of requirements-models.txt.
"""

import sys
from pathlib import Path

import timm
import torch
import transformers
from iree.turbine import aot


class NextToken(torch.nn.Module):
    """GPT-2 from 1 x N tokens to the 1 x 50257 scores of the token that follows them."""

    def __init__(self, folder: str) -> None:
        super().__init__()
        # Under this name, the parameters have the keys of the hub's model.safetensors.
        self.transformer = transformers.GPT2Model.from_pretrained(
            folder, attn_implementation="eager"
        )

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        # The mask that the model would build for itself uses vmap, which cannot be imported.
        places = torch.arange(tokens.shape[1])
        mask = torch.where(places > places[:, None], -1e9, 0.0)[None, None]
        states = self.transformer(tokens, attention_mask=mask, use_cache=False).last_hidden_state
        return torch.nn.functional.linear(states[:, -1], self.transformer.wte.weight)


def export_text_model(folder: str) -> aot.ExportOutput:
    model = NextToken(folder).eval()
    aot.externalize_module_parameters(model, external_scope="model")
    # With its cache, PyTorch 2.9 loses track of sizes that depend on the length.
    torch._dynamo.config.fake_tensor_cache_enabled = False
    length = torch.export.Dim("length", max=model.transformer.config.n_positions - 1)
    tokens = torch.zeros((1, 8), dtype=torch.int64)
    return aot.export(torch.export.export(model, (tokens,), dynamic_shapes=[{1: length}]))


def export_image_model(folder: str) -> aot.ExportOutput:
    model = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    image = torch.zeros((1, *model.pretrained_cfg["input_size"]))
    # The compiler takes neither batch norms as they are, nor operators that work in place.
    program = torch.export.export(model, (image,))
    return aot.export(program.run_decompositions(aot.current_aot_decompositions()))


if __name__ == "__main__":
    kind, folder, output = sys.argv[1:]
    exported = {"image": export_image_model, "text": export_text_model}[kind](folder)
    with Path(output).open("wb") as file:
        exported.mlir_module.write_bytecode(file)
