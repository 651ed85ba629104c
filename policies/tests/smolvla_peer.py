"""Has LeRobot build and save SmolVLA checkpoints, and work out what Rollcage's tests compare with.

make SIZE FOLDER [KEY=JSON ...]   SIZE is tiny, small or full. The keys are those of `build`, or of LeRobot's config.
judge FOLDER ...                  Answers each FOLDER/cases.json in FOLDER/answers.safetensors.
"""

import json
import sys
from pathlib import Path

import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.configs.types import FeatureType, NormalizationMode, PolicyFeature
from lerobot.policies.factory import make_pre_post_processors
from lerobot.policies.smolvla.configuration_smolvla import SmolVLAConfig
from lerobot.policies.smolvla.modeling_smolvla import SmolVLAPolicy
from safetensors.torch import load_file, save_file
from transformers import AutoConfig, AutoProcessor

BACKBONE = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct"
# Of the image encoder, of the language model, and of the policy.
REDUCED = {
    "tiny": (
        {"hidden_size": 24, "intermediate_size": 40, "num_hidden_layers": 2, "image_size": 32, "patch_size": 8},
        {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 4, "num_attention_heads": 4, "head_dim": 8},
        {"num_vlm_layers": 3, "chunk_size": 12, "n_action_steps": 12, "num_steps": 4},
    ),
    "small": (
        {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "image_size": 32, "patch_size": 8},
        {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2, "head_dim": 32},
        {"num_vlm_layers": 2, "chunk_size": 8, "n_action_steps": 8, "num_steps": 4, "expert_width_multiplier": 1.0},
    ),
}


def reduce_backbone(size, folder):
    config, processor = AutoConfig.from_pretrained(BACKBONE), AutoProcessor.from_pretrained(BACKBONE)
    vision, text, _ = REDUCED[size]
    if size == "small":
        # The whole vocabulary's table would be twenty times the rest of the model.
        words = ["pick up the red cube and lift it to the goal"]
        processor.tokenizer = processor.tokenizer.train_new_from_iterator(words, 512, show_progress=False)
        text = {**text, "vocab_size": len(processor.tokenizer)}
    config.vision_config.update({**vision, "num_attention_heads": 2, "dtype": "float32"})
    config.text_config.update({**text, "num_key_value_heads": text["num_attention_heads"] // 2, "dtype": "float32"})
    config.scale_factor = 2
    config.save_pretrained(folder)
    processor.save_pretrained(folder)


def build(size, folder, cameras=("front", "wrist"), state=6, action=6, scaling="MEAN_STD", statistics=None, **keys):
    torch.manual_seed(0)
    if size == "full":
        keys = {"load_vlm_weights": True, "pad_language_to": "max_length", **keys}
    else:
        reduce_backbone(size, folder / "backbone")
        keys = {
            **REDUCED[size][2],
            "vlm_model_name": str(folder / "backbone"),
            "resize_imgs_with_padding": (32, 32),
        } | keys
    inputs = {f"observation.images.{name}": PolicyFeature(FeatureType.VISUAL, (3, 480, 640)) for name in cameras}
    inputs["observation.state"] = PolicyFeature(FeatureType.STATE, (state,))
    outputs = {"action": PolicyFeature(FeatureType.ACTION, (action,))}
    config = SmolVLAConfig(input_features=inputs, output_features=outputs, device="cpu", **keys)
    config.normalization_mapping |= dict.fromkeys(["STATE", "ACTION"], NormalizationMode(scaling))
    policy = SmolVLAPolicy(config)
    if size == "tiny":
        # New gains are all 1, new biases 0 and new attention nearly even, which would hide a mix-up.
        for tensor in policy.parameters():
            tensor.data += torch.randn_like(tensor) * (0.7 * tensor[0].numel() ** -0.5 if tensor.ndim > 1 else 0.2)
    policy.save_pretrained(folder)

    found = {}
    for name, count in [("observation.state", state), ("action", action)]:
        mean, deviation = 20 * torch.randn(count), 10 + 20 * torch.rand(count)
        found[name] = {"mean": mean, "std": deviation, "min": mean - deviation, "max": mean + 2 * deviation}
    # `lerobot/smolvla_base` has its statistics under such names, where nothing finds them.
    found = {f"{statistics}.{name}" if statistics else name: values for name, values in found.items()}
    for processor in make_pre_post_processors(config, dataset_stats=found):
        processor.save_pretrained(folder)


def judge(folder):
    cases = json.loads((folder / "cases.json").read_text())
    config = PreTrainedConfig.from_pretrained(folder)
    policy = SmolVLAPolicy(config).float()
    policy.load_state_dict(load_file(folder / "model.safetensors"))
    if not cases["shifted"]:
        unshift(policy.model.vlm_with_expert.get_vlm_model().vision_model.embeddings)
    before, after = make_pre_post_processors(config, pretrained_path=str(folder))
    frames = cases["frames"]
    batch = {"task": [frame["sentence"] for frame in frames]}
    for name in ["observation.state", "action"]:
        batch[name] = torch.tensor([frame[name] for frame in frames])
    for name, shape in cases["cameras"].items():
        batch[name] = torch.tensor([frame[name] for frame in frames]).reshape(-1, *shape).permute(0, 3, 1, 2) / 255
    batch["action"] = batch["action"].reshape(len(frames), config.chunk_size, -1)
    batch, shape = before(batch), (-1, config.chunk_size, config.max_action_dim)
    noise = torch.tensor([frame["noise"] for frame in frames]).reshape(shape)
    answers = {"chunks": after(policy.predict_action_chunk(dict(batch), noise=noise))}

    # Rollcage has drawn the samples: each one's frame, time and noisy action.
    drawn = {name: values[cases["drawn"]] for name, values in batch.items() if torch.is_tensor(values) and values.ndim}
    time = torch.tensor(cases["times"])
    noisy, late = torch.tensor(cases["noisy"]).reshape(shape), time[:, None, None]
    noise = (noisy - (1 - late) * policy.prepare_action(drawn)) / late
    errors = []
    policy.model.action_out_proj.register_forward_hook(lambda _layer, _input, velocity: errors.append(velocity))
    if cases["all_learn"]:
        policy.requires_grad_(True)
    loss = policy.forward(drawn, noise=noise, time=time)[0]
    loss.backward()
    squares = (errors[0].detach() - noise + policy.prepare_action(drawn)) ** 2
    answers["losses"] = torch.stack([loss.detach(), squares[:, : cases["steps"], : drawn["action"].shape[2]].mean()])
    answers |= {name: tensor.grad for name, tensor in policy.named_parameters() if tensor.grad is not None}
    answers = {name: tensor for name, tensor in answers.items() if tensor.any()}
    save_file({name: tensor.contiguous() for name, tensor in answers.items()}, folder / "answers.safetensors")


def unshift(embeddings):
    """In f32 transformers 4.57 shifts the patches' positions. This takes those that it finds in bfloat16."""
    found = []
    hook = embeddings.position_embedding.register_forward_pre_hook(lambda _layer, given: found.extend(given))
    side = embeddings.num_patches_per_side
    pixels = torch.zeros(1, 3, embeddings.image_size, embeddings.image_size, dtype=torch.bfloat16)
    with torch.autocast("cpu"):
        embeddings(pixels, torch.ones(1, side, side, dtype=torch.bool))
    hook.remove()
    embeddings.position_embedding.register_forward_pre_hook(lambda _layer, _given: found[0])


def main(task, *arguments):
    if task == "judge":
        for folder in arguments:
            judge(Path(folder))
        return
    # Several checkpoints are parted by "and", since LeRobot takes long to import.
    for size, folder, *keys in (words.split("\0") for words in "\0".join(arguments).split("\0and\0")):
        pairs = (key.split("=", 1) for key in keys)
        build(size, Path(folder).absolute(), **{name: json.loads(value) for name, value in pairs})


if __name__ == "__main__":
    main(*sys.argv[1:])
