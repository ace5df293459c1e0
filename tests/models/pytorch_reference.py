"""pytorch_reference.py image|text FOLDER INPUT OUTPUT: PyTorch's scores, from and to .npy files.

It loads each model as its publisher says to, and shares nothing with the exporter. For text, it
adds the likeliest token ten times, and gives the scores that chose each.
"""

import sys

import numpy as np
import timm
import torch
import transformers

kind, folder, source, target = sys.argv[1:]
given = torch.from_numpy(np.load(source))
with torch.no_grad():
    if kind == "image":
        scores = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()(given)
    else:
        model = transformers.AutoModelForCausalLM.from_pretrained(folder)
        steps = model.generate(
            given, max_new_tokens=10, output_logits=True, return_dict_in_generate=True
        )
        scores = torch.cat(steps.logits)
np.save(target, scores.numpy())
