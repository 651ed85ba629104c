"""Prints transformers' logits for the pictures and the sentences of a JSON file."""

import json
import os
import sys
from pathlib import Path

sys.path.append(str(Path(os.environ["LIBTORCH"]).parent))

import torch
from transformers import AutoModel, AutoProcessor

case = json.loads(Path(sys.argv[1]).read_text())
images = torch.tensor(case["bytes"], dtype=torch.uint8).reshape(-1, *case["shape"]).permute(0, 3, 1, 2)
processor = AutoProcessor.from_pretrained(case["model"])
model = AutoModel.from_pretrained(case["model"], use_kernels=False)
inputs = processor(text=case["sentences"], images=list(images), padding="max_length", return_tensors="pt")
with torch.no_grad():
    print(json.dumps(model(**inputs).logits_per_image.flatten().tolist()))
