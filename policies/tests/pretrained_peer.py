"""Writes what timm, transformers and sentence-transformers make of some inputs.

The folder given receives small models as those libraries save them, and `cases.json`. PyTorch is the one
that LIBTORCH names.
"""

import json
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

sys.path.append(str(Path(os.environ["LIBTORCH"]).parent))

import timm
import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

Case = dict[str, Any]

RESNET = "timm/resnet18.a1_in1k"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"
# PyTorch's own operations, and none fetched from the hub.
PLAIN = {"use_kernels": False}
SENTENCES = [
    "put the red cube in the bowl",
    "Pick up the BANANA, then (carefully!) drop it onto the left-most plate, next to the 2 mugs.",
    "",
    "déplacez la cuillère 勺子 🤖",
    "a [PAD] in the text is a token",
]


def case(outputs: torch.Tensor, tensors: dict[str, torch.Tensor], **inputs: object) -> Case:
    """The outputs, and the gradients of their sum with seeded weights, under Rollcage's names for the tensors."""
    pulls = torch.randn(outputs.shape)
    gradients = torch.autograd.grad(outputs, list(tensors.values()), pulls, retain_graph=True)
    return {
        "outputs": outputs.flatten().tolist(),
        "pulls": pulls.flatten().tolist(),
        "gradients": {name: found.flatten().tolist() for name, found in zip(tensors, gradients, strict=True)},
        **inputs,
    }


def images(count: int, height: int, width: int) -> torch.Tensor:
    """Bytes with the channels last: smooth blobs under noise."""
    blobs = torch.nn.functional.interpolate(torch.rand(count, 3, 5, 5), (height, width), mode="bilinear")
    return (200 * blobs + 55 * torch.rand(blobs.shape)).to(torch.uint8).permute(0, 2, 3, 1)


def image_case(model: str, pixels: torch.Tensor, stages: int, maps: Any, stem: str, norm: Any) -> Case:
    # The bias of a folded convolution has the gradient of its norm's.
    outputs, tensors = maps.permute(0, 2, 3, 1), {f"{stem}.bias": norm.bias}
    return case(outputs, tensors, model=model, stages=stages, shape=pixels.shape[1:], inputs=pixels.flatten().tolist())


def timm_cases(name: str, sizes: list[tuple[int, int, int]]) -> Iterator[Case]:
    model = timm.create_model(f"hf-hub:{name}", pretrained=True).eval()
    config = timm.data.resolve_model_data_config(model)
    for size in sizes:
        pixels = images(*size)
        planes = ((pixels / 255 - torch.tensor(config["mean"])) / torch.tensor(config["std"])).permute(0, 3, 1, 2)
        maps = model.forward_intermediates(planes, intermediates_only=True)
        for stages in [4] if size[1] > 100 else [1, 2, 3, 4]:
            yield image_case(name, pixels, stages, maps[stages], "conv1", model.bn1)


def transformers_case(name: str) -> Case:
    model = transformers.ResNetModel.from_pretrained(name, dtype=torch.float32, **PLAIN)
    prepare, pixels = transformers.AutoImageProcessor.from_pretrained(name), images(2, 45, 32)
    maps = model(**prepare(list(pixels.numpy()), do_resize=False, return_tensors="pt")).last_hidden_state
    stem, norm = "embedder.embedder.convolution", model.embedder.embedder.normalization
    return image_case(name, pixels, len(model.config.depths), maps, stem, norm)


def text_case(name: str) -> Case:
    model = SentenceTransformer(name, device="cpu", model_kwargs=dict(PLAIN)).eval()
    features, bert = model.preprocess(SENTENCES), model[0].auto_model
    names = ["embeddings.LayerNorm.weight", "encoder.layer.0.attention.self.query.bias"]
    tokens = features["input_ids"].masked_fill(features["attention_mask"] == 0, -1)
    outputs, tensors = model(features)["sentence_embedding"], {name: bert.get_parameter(name) for name in names}
    return case(outputs, tensors, model=name, sentences=SENTENCES, inputs=tokens.flatten().tolist())


def shaken(model: Any) -> Any:
    """The model with no tensor at a neutral value, such as a new norm's."""
    for name, tensor in model.state_dict().items():
        if tensor.is_floating_point():
            tensor += torch.rand(tensor.shape) if "running_var" in name else 0.1 * torch.randn(tensor.shape)
    return model


def save_resnet(folder: Path, kind: Any, layer_type: str, dtype: torch.dtype) -> str:
    config = transformers.ResNetConfig(embedding_size=8, hidden_sizes=[12, 12], depths=[2, 1], layer_type=layer_type)
    shaken(kind(config)).to(dtype).save_pretrained(folder)
    transformers.ConvNextImageProcessor(image_mean=[0.2, 0.5, 0.7], image_std=[0.5, 0.2, 0.3]).save_pretrained(folder)
    return str(folder)


def save_bert(folder: Path) -> str:
    config = transformers.BertConfig(hidden_size=6, num_hidden_layers=2, num_attention_heads=2, intermediate_size=5)
    config.layer_norm_eps = 0.01
    shaken(transformers.BertModel(config)).save_pretrained(folder / "plain")
    transformers.AutoTokenizer.from_pretrained(MINILM).save_pretrained(folder / "plain")
    modules = [Transformer(str(folder / "plain"), model_kwargs=dict(PLAIN)), Pooling(6, "cls")]
    SentenceTransformer(modules=modules, device="cpu").save(str(folder))
    return str(folder)


def main() -> None:
    folder = Path(sys.argv[1])
    torch.manual_seed(0)
    torch.set_num_threads(1)
    classifier, body = transformers.ResNetForImageClassification, transformers.ResNetModel
    cases = [
        *timm_cases(RESNET, [(1, 224, 224), (2, 37, 64)]),
        transformers_case(save_resnet(folder / "basic", body, "basic", torch.bfloat16)),
        transformers_case(save_resnet(folder / "bottleneck", classifier, "bottleneck", torch.float16)),
        text_case(MINILM),
        text_case(save_bert(folder / "bert")),
    ]
    (folder / "cases.json").write_text(json.dumps(cases))


if __name__ == "__main__":
    main()
