"""pytorch_reference.py image|text|chat FOLDER INPUT OUTPUT: PyTorch's results, as .npy files.

It loads each model as its publisher says to, and shares nothing with the exporter. For text, it
adds the likeliest token ten times, and gives the scores that chose each. For a chat, it gives the
first 16 tokens of the reply to each message, as text.
"""

import sys

import numpy as np
import timm
import torch
import transformers


def replies(folder, messages):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    turns = []
    for message in messages:
        turns.append({"role": "user", "content": message})
        prompt = tokenizer.apply_chat_template(
            turns, add_generation_prompt=True, return_tensors="pt"
        )
        tokens = model.generate(**prompt, max_new_tokens=16, do_sample=False)
        reply = tokenizer.decode(
            tokens[0, prompt["input_ids"].shape[1] :], skip_special_tokens=True
        )
        turns.append({"role": "assistant", "content": reply})
        yield reply


kind, folder, source, target = sys.argv[1:]
given = np.load(source)
with torch.no_grad():
    if kind == "image":
        model = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
        results = model(torch.from_numpy(given)).numpy()
    elif kind == "text":
        model = transformers.AutoModelForCausalLM.from_pretrained(folder)
        steps = model.generate(
            torch.from_numpy(given),
            max_new_tokens=10,
            output_logits=True,
            return_dict_in_generate=True,
        )
        results = torch.cat(steps.logits).numpy()
    else:
        results = list(replies(folder, given.tolist()))
np.save(target, results)
