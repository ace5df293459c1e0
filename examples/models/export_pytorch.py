"""export_pytorch.py image|text|chat FOLDER OUTPUT: saves a downloaded model as a .pt2 file.

It needs the packages of requirements-models.txt. A run that loads the file imports none of them.
"""

import sys
from pathlib import Path

import torch
import transformers
from torch import Tensor
from torch.export import Dim, ExportedProgram
from torch.nn import functional

CHAT_CONTEXT = 2048  # tokens


class NextToken(torch.nn.Module):
    """A language model from 1 x N tokens to the scores of the token that follows them."""

    def __init__(self, folder: str) -> None:
        super().__init__()
        self.model = transformers.AutoModelForCausalLM.from_pretrained(folder)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.model(tokens, use_cache=False, logits_to_keep=1).logits[:, 0]


def project(x: Tensor, layer: torch.nn.Linear) -> Tensor:
    """The program keeps the weight as it is stored, and widens each element as it multiplies."""
    return functional.linear(x, layer.weight.float())


def normalize(x: Tensor, layer: torch.nn.Module) -> Tensor:
    return functional.rms_norm(x, x.shape[-1:], layer.weight.float(), layer.variance_epsilon)


class CachingLayer(torch.nn.Module):
    """A layer of Llama. It writes to its buffers, which makes them the program's state."""

    def __init__(self, layer: torch.nn.Module, config: transformers.LlamaConfig) -> None:
        super().__init__()
        self.layer = layer
        for name in ("keys", "values"):
            shape = (CHAT_CONTEXT, config.num_key_value_heads, config.head_dim)
            self.register_buffer(name, torch.zeros(shape))

    def remember(self, keys: Tensor, values: Tensor, start: int) -> tuple[Tensor, Tensor]:
        """Gives the keys and values of every position so far."""
        end = start + keys.shape[0]
        self.keys[start:end] = keys
        self.values[start:end] = values
        return self.keys[:end], self.values[:end]

    def forward(self, x: Tensor, start: int, turn: tuple[Tensor, Tensor], mask: Tensor) -> Tensor:
        attention, mlp = self.layer.self_attn, self.layer.mlp
        normal = normalize(x, self.layer.input_layernorm)
        queries, keys, values = (
            project(normal, each).unflatten(1, (-1, attention.head_dim))
            for each in (attention.q_proj, attention.k_proj, attention.v_proj)
        )
        queries, keys = (
            each * turn[0] + each.unflatten(2, (2, -1)).flip(2).flatten(2) * turn[1]
            for each in (queries, keys)
        )
        operands = (queries, *self.remember(keys, values, start))
        mixed = functional.scaled_dot_product_attention(
            *(each.transpose(0, 1)[None] for each in operands), mask, enable_gqa=True
        )
        x = x + project(mixed[0].transpose(0, 1).flatten(1), attention.o_proj)
        normal = normalize(x, self.layer.post_attention_layernorm)
        hidden = functional.silu(project(normal, mlp.gate_proj)) * project(normal, mlp.up_proj)
        return x + project(hidden, mlp.down_proj)


class Chat(torch.nn.Module):
    """Llama, which reads tokens at positions from `start`, and scores the token that follows them.

    It attends to what earlier calls read at the positions before `start`.
    """

    def __init__(
        self, model: transformers.LlamaForCausalLM, layer: type[CachingLayer] = CachingLayer
    ) -> None:
        super().__init__()
        self.embeddings, self.norm = model.model.embed_tokens, model.model.norm
        self.head = model.lm_head
        self.layers = torch.nn.ModuleList(layer(each, model.config) for each in model.model.layers)
        cosines, sines = model.model.rotary_emb(torch.zeros(()), torch.arange(CHAT_CONTEXT)[None])
        sines[..., : model.config.head_dim // 2] *= -1
        self.register_buffer("cosines", cosines[0, :, None])
        self.register_buffer("sines", sines[0, :, None])

    def forward(self, tokens: Tensor, start: int) -> Tensor:
        end = start + tokens.shape[0]
        torch._check(start >= 0)
        torch._check(end <= CHAT_CONTEXT)
        x = self.embeddings(tokens).float()
        turn = self.cosines[start:end], self.sines[start:end]
        mask = torch.arange(end) <= torch.arange(start, end)[:, None]
        for layer in self.layers:
            x = layer(x, start, turn, mask)
        return project(normalize(x[-1:], self.norm), self.head)[0]


def export_chat(model: transformers.LlamaForCausalLM) -> ExportedProgram:
    examples = (torch.arange(8), 5)
    sizes = ({0: Dim.DYNAMIC}, Dim.DYNAMIC)
    return torch.export.export(Chat(model).eval(), examples, dynamic_shapes=sizes)


def export(kind: str, folder: str) -> ExportedProgram:
    if kind == "chat":
        return export_chat(transformers.LlamaForCausalLM.from_pretrained(folder, dtype="auto"))
    if kind == "text":
        text = NextToken(folder).eval()
        length = Dim("length", max=text.model.config.n_positions)
        return torch.export.export(text, (torch.arange(8)[None],), dynamic_shapes=[{1: length}])
    import timm

    model = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    return torch.export.export(model, (torch.randn(1, *model.pretrained_cfg["input_size"]),))


if __name__ == "__main__":
    kind, folder, output = sys.argv[1:]
    with torch.no_grad(), Path(output).open("wb") as file:
        torch.export.save(export(kind, folder), file)
