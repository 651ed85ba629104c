"""The examples, judged by the scenario's own test of success on starts that they have not seen."""

import runpy
from pathlib import Path

import pytest
import rollcage
import rollcage.rsl_rl
import rollcage.sb3
import torch
from tensordict import TensorDict
from test_policies import first_episodes


def trained(name):
    torch.set_num_threads(1)
    return runpy.run_path(Path(__file__).parents[1] / "examples" / name)["train"]()


def success(act):
    rate = first_episodes(rollcage.make_vec("quadrotor-hover", 1000), lambda seen, _: act(seen))["success"].mean()
    print(f"success {rate:.3f}")
    return rate


def test_stable_baselines3_learns_to_hover():
    model, env = trained("hover_sb3.py")
    assert success(lambda seen: model.predict(env.normalize_obs(seen), deterministic=True)[0]) > 0.8


def test_rsl_rl_learns_to_hover():
    policy = trained("hover_rsl_rl.py").get_inference_policy()
    assert success(lambda seen: policy(TensorDict({"actor": torch.from_dlpack(seen)}, batch_size=[len(seen)]))) > 0.8


@pytest.mark.parametrize("adapter", [rollcage.rsl_rl, rollcage.sb3])
def test_agents_that_wait_are_refused(adapter):
    with pytest.raises(ValueError, match="one agent a world"):
        adapter.VecEnv("quadrotor-swarm", 2)
