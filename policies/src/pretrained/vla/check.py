"""Loads this checkpoint with LeRobot, and fails unless it acts on the test vectors as it did in Rollcage."""

import json
import sys
from pathlib import Path
from typing import Any

import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.smolvla.modeling_smolvla import SmolVLAPolicy
from lerobot.processor import PolicyProcessorPipeline
from lerobot.processor.converters import policy_action_to_transition, transition_to_policy_action
from safetensors import safe_open
from safetensors.torch import load_file

# In standard deviations of each value of the action.
TOLERANCE = 1e-3


def keep_positions(model: Any) -> None:
    """In transformers 4.57 the patches' positions depend on the precision. This keeps those of the model as loaded."""
    embeddings = model.get_vlm_model().vision_model.embeddings
    found: list[torch.Tensor] = []
    hook = embeddings.position_embedding.register_forward_pre_hook(lambda _layer, given: found.extend(given))
    with torch.no_grad():
        model.embed_image(torch.zeros(1, 3, embeddings.image_size, embeddings.image_size))
    hook.remove()
    embeddings.position_embedding.register_forward_pre_hook(lambda _layer, _given: found[0])


def load(folder: Path) -> tuple[Any, Any, Any]:
    """The policy in f32 on the CPU, and its two processors."""
    config = PreTrainedConfig.from_pretrained(folder)
    config.device = "cpu"
    policy = SmolVLAPolicy.from_pretrained(folder, config=config, strict=True)
    keep_positions(policy.model.vlm_with_expert)
    # LeRobot makes some layers in bfloat16, and so has rounded their weights.
    policy.float().load_state_dict(load_file(folder / "model.safetensors"))
    on_cpu = {"device_processor": {"device": "cpu"}}
    before = PolicyProcessorPipeline.from_pretrained(folder, "policy_preprocessor.json", overrides=on_cpu)
    after = PolicyProcessorPipeline.from_pretrained(
        folder,
        "policy_postprocessor.json",
        to_transition=policy_action_to_transition,
        to_output=transition_to_policy_action,
    )
    return policy, before, after


def main() -> None:
    folder = Path(__file__).parent
    policy, before, after = load(folder)
    vectors = load_file(folder / "test_vectors.safetensors")
    with safe_open(folder / "test_vectors.safetensors", "pt") as file:
        sentences = json.loads(file.metadata()["sentences"])
    config, errors = policy.config, []
    cameras = [name for name in config.image_features if ".empty_camera_" not in name]
    zeros = torch.zeros(config.action_feature.shape)
    deviations = (after(zeros + 1) - after(zeros)).clamp_min(1e-6)
    for number, sentence in enumerate(sentences):
        frame = {name: vectors[f"{number}/{name}"].permute(2, 0, 1) / 255 for name in cameras}
        frame |= {"observation.state": vectors[f"{number}/observation.state"], "task": sentence}
        # No step depends on the noise of later ones.
        noise = torch.randn(1, config.chunk_size, config.max_action_dim)
        noise[0, : config.n_action_steps] = vectors[f"{number}/noise"]
        chunk = after(policy.predict_action_chunk(before(frame), noise=noise))[0, : config.n_action_steps]
        errors.append((chunk - vectors[f"{number}/action"]).abs() / deviations)
    largest = float(torch.stack(errors).max())
    print(f"{'passed' if largest < TOLERANCE else 'FAILED'}: the largest difference is {largest:.2e} deviations")
    if not largest < TOLERANCE:
        sys.exit("if this is transformers 4.57 and the backbone is in f32, see `policy.vla.shifted_patches`")


if __name__ == "__main__":
    main()
