import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import rollcage


def first_episodes(env, act):
    """Each world's first episode's figures."""
    (observation, _), first = env.reset(seed=11), None
    figures, running = {}, np.ones(env.num_envs, bool)
    while running.any():
        observation, _, terminated, truncated, info = env.step(act(observation, first))
        first = terminated | truncated
        for name, values in info.get("summary", {}).items():
            figures[name] = np.where(running, values, figures.get(name, 0))
        running &= ~first
    return figures


def test_a_trained_policy_hovers_and_names_what_does_not_fit(hover, tmp_path):
    env = rollcage.make_vec(hover, 200)
    policy = rollcage.load_policy(hover, env)
    assert first_episodes(env, policy)["success"].mean() > 0.9
    observation, _ = env.reset()
    assert np.array_equal(policy(observation)[7], policy(observation[7]))
    for wrong, words in [(observation[:, 1:], "shape"), (observation * np.nan, "finite"), ({}, "'actor'")]:
        with pytest.raises(ValueError, match=words):
            policy(wrong)
    with pytest.raises(rollcage.Error, match="not the one"):
        rollcage.load_policy(hover, rollcage.make("arm-pick"))
    with pytest.raises(rollcage.Error, match="not a run"):
        rollcage.load_policy(tmp_path)


def test_a_memory_is_kept_between_calls_and_starts_again_with_an_episode(command, tmp_path):
    brief = ["--set", "train.steps=3e4", "--set", "eval.episodes=1", "--set", "policy.memory.size=8"]
    command("train", "quadrotor-hover", "--out", tmp_path, *brief)
    policy, (observation, _) = rollcage.load_policy(tmp_path), rollcage.make_vec(tmp_path, 2).reset()
    first, second = policy(observation), policy(observation, first=[True, False])
    assert (first == second).all(axis=1).tolist() == [True, False]
    policy.reset()
    assert np.array_equal(policy(observation), first)


def test_a_vla_reads_its_images_and_a_sentence_by_number_or_as_text(command, tmp_path):
    brief = ["collect.episodes=6", "clone.steps=10", "train.steps=0", "eval.episodes=1", "remove=['splits']"]
    command("train", "vla-flow-ppo", "--out", tmp_path, *(word for each in brief for word in ("--set", each)))
    env, policy = rollcage.make(tmp_path, seed=0), rollcage.load_policy(tmp_path)
    (observation, _), (text,), (image, *_) = env.reset(), env.contract["texts"], env.contract["images"]

    def act(**changes):
        policy.reset()
        return policy({**observation, **changes})

    number, usual = observation[text["name"]], act()
    assert np.array_equal(act(**{text["name"]: text["sentences"][number]}), usual)
    assert not np.array_equal(act(**{text["name"]: text["sentences"][number - 1]}), usual)
    assert not np.array_equal(act(**{image["name"]: 255 - observation[image["name"]]}), usual)
    assert np.array_equal(act(), usual) and usual.shape == env.action_space.shape
    with pytest.raises(TypeError, match="uint8"):
        act(**{image["name"]: observation[image["name"]] / 255})


def test_ctrl_c_saves_a_run_and_a_wrong_command_line_exits_with_2(tmp_path):
    line = [sys.executable, "-m", "rollcage", "train", "quadrotor-hover", "--out", tmp_path, "--set", "train.steps=1e9"]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as process:
        while process.poll() is None and not (tmp_path / "metrics.jsonl").exists():
            time.sleep(0.01)
        process.send_signal(signal.SIGINT)
        assert b"Stopped and saved" in process.stdout.read() and process.wait() == 130
    assert subprocess.run([*line, "--fast"], capture_output=True).returncode == 2
