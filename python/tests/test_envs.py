import csv
import gc
import subprocess
import sys
import threading

import gymnasium
import numpy as np
import pytest
import rollcage
import torch
from gymnasium.utils.env_checker import check_env, data_equivalence

NEEDS_A_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no NVIDIA GPU")
TOWN = {"map.source": "town:1"}
DOMAINS = {
    "quadrotor-hover": {},
    "quadrotor-gates": {},
    "quadrotor-swarm": {},
    "quadruped-walk": {},
    "lidar-nav": {},
    "arm-pick": {},
    "vla-flow-ppo": {},
    "race": {"map.source": "track:1"},
    "drive-town": TOWN,
    "drive-bev": TOWN,
    "drive-selfplay": TOWN,
}


def same(one, other):
    return data_equivalence(one, other, exact=True)


def played(env, steps, seed=0):
    env.action_space.seed(seed)
    return [env.step(env.action_space.sample()) for _ in range(steps)]


@pytest.mark.filterwarnings("error", "ignore:.*is -?infinity")
@pytest.mark.parametrize("scenario", DOMAINS)
def test_every_domain_passes_gymnasiums_check_and_runs_from_one_episode_into_the_next(scenario):
    env = rollcage.make(scenario, settings={**DOMAINS[scenario], "episode.duration": 1.6})
    check_env(env)
    for _ in range(2):
        env.reset()
        for _ in range(env.time_limit):
            observation, _, terminated, truncated, info = env.step(env.action_space.sample())
            assert observation in env.observation_space
            if terminated or truncated:
                break
        assert terminated != truncated and np.max(info["summary"]["length"]) > 0
        with pytest.raises(gymnasium.error.ResetNeeded):
            env.step(env.action_space.sample())


def test_the_worlds_are_those_that_the_command_simulates(command, tmp_path):
    actions = np.random.default_rng(0).uniform(-1, 1, (40, 4)).astype(np.float32)
    np.savetxt(tmp_path / "in.csv", actions, delimiter=",")
    flags = ["--controls", tmp_path / "in.csv", "--out", tmp_path / "out.csv", "--set", "episode.duration=0.3"]
    command("simulate", "quadrotor-hover", "--worlds", 21, "--seed", 5, *flags)
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))

    env = rollcage.make_vec("quadrotor-hover", 21, settings={"episode.duration": 0.3})
    env.reset(seed=5)
    steps = [env.step(np.tile(action, (21, 1))) for action in actions]
    for at, name in enumerate(["reward", "terminated", "truncated"], 1):
        assert [float(row[name]) for row in rows] == np.concatenate([step[at] for step in steps]).tolist()
    info = steps[29][4]
    assert info["_summary"].all() and np.allclose(info["summary"]["return"], sum(step[1] for step in steps[:30]))


@pytest.mark.parametrize("scenario", ["quadrotor-hover", "vla-flow-ppo"])
def test_a_final_observation_is_the_one_that_a_longer_episode_has_there(scenario):
    short, long = (rollcage.make_vec(scenario, 3, settings={"episode.duration": length}) for length in (0.8, 2))
    short.reset(seed=0), long.reset(seed=0)
    for _ in range(short.time_limit):
        still = np.zeros(short.action_space.shape)
        (first, _, _, truncated, info), (expected, *_) = short.step(still), long.step(still)

    def pick(given):
        return {key: rows[truncated] for key, rows in given.items()} if isinstance(given, dict) else given[truncated]

    assert truncated.any() and same(pick(info["final_obs"]), pick(expected)) and not same(pick(first), pick(expected))


@pytest.mark.parametrize("scenario", ["quadruped-walk", "drive-selfplay", "vla-flow-ppo"])
def test_a_state_goes_through_a_file_into_other_worlds_and_gives_the_same_future(scenario, tmp_path):
    env, other = (rollcage.make_vec(scenario, 3, settings={**DOMAINS[scenario], "episode.duration": 0.8}) for _ in "ab")
    env.reset(seed=7)
    last = played(env, 3)[-1][0]
    np.savez(tmp_path / "state.npz", **env.save())
    assert same(other.restore(np.load(tmp_path / "state.npz"))[0], last)
    assert same(played(env, env.time_limit + 1), played(other, env.time_limit + 1))


def test_a_mask_resets_only_its_worlds_and_a_state_that_does_not_fit_changes_nothing():
    env, wider = rollcage.make_vec("quadrotor-hover", 3), rollcage.make_vec("quadrotor-hover", 4)
    before, _ = env.reset(seed=1)
    wider.reset(seed=2)
    with pytest.raises(ValueError, match=r"has the shape \[4, "):
        env.restore(wider.save())
    after, _ = env.reset(options={"reset_mask": np.array([False, True, False])})
    assert (after == before).all(axis=1).tolist() == [True, False, True]
    with pytest.raises(TypeError, match="booleans"):
        env.reset(options={"reset_mask": np.arange(3)})


def test_worlds_with_no_seed_differ():
    assert not same(*(rollcage.make("quadrotor-hover").reset()[0] for _ in "ab"))


@pytest.mark.parametrize("arrays", ["numpy", "torch"])
def test_with_next_step_an_episode_ends_on_its_final_observation_and_the_next_step_only_resets(arrays):
    options = {"settings": {"episode.duration": 0.05}, "arrays": arrays, "seed": 0}
    now, later = (
        rollcage.make_vec("quadrotor-hover", 3, autoreset=mode, **options) for mode in ("same_step", "next_step")
    )
    now.reset(), later.reset()
    expected, found = played(now, 5), played(later, 11)
    assert (found[4][0] == expected[4][4]["final_obs"]).all() and (found[4][1] == expected[4][1]).all()
    assert [at for at, step in enumerate(found) if step[3].any()] == [4, 10] and not found[5][1].any()
    assert found[10][4]["summary"]["length"].tolist() == [5] * 3


def test_gymnasiums_wrappers_count_the_same_episodes():
    from gymnasium.wrappers.vector import NormalizeObservation, RecordEpisodeStatistics

    env = RecordEpisodeStatistics(NormalizeObservation(rollcage.make_vec("quadrotor-hover", 5, autoreset="next_step")))
    env.reset(seed=0)
    infos = [step[4] for step in played(env, 300) if step[4]]
    assert len(infos) > 10
    for info in infos:
        assert np.allclose(
            *(figure[info["_summary"]] for figure in (info["episode"]["r"], info["summary"]["return"])), atol=1e-3
        )


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=NEEDS_A_GPU)])
@pytest.mark.parametrize("scenario", ["quadrotor-hover", "vla-flow-ppo"])
def test_tensors_through_dlpack_are_the_arrays_and_outlast_the_worlds(scenario, device):
    def as_arrays(given):
        if isinstance(given, dict):
            return {key: as_arrays(value) for key, value in given.items()}
        if isinstance(given, tuple):
            return tuple(map(as_arrays, given))
        assert given.device.type == device
        return given.cpu().numpy()

    options = {"settings": {"episode.duration": 0.8}, "groups": None, "device": device}
    arrays, tensors = (rollcage.make_vec(scenario, 19, arrays=kind, **options) for kind in ("numpy", "torch"))
    expected, found = [arrays.reset(seed=0)], [tensors.reset(seed=0)]
    for _ in range(arrays.time_limit + 1):
        actions = torch.rand(arrays.action_space.shape, requires_grad=True, device=device)
        expected.append(arrays.step(actions.cpu()))
        found.append(tensors.step(actions))
    view = torch.from_dlpack(tensors._worlds.view("reward", 0))
    del tensors
    gc.collect()
    assert same(expected, list(map(as_arrays, found))) and same(as_arrays(view.flatten()[:19]), expected[-1][1])


def test_wgpu_gives_the_cpus_steps():
    cpu, gpu = (rollcage.make_vec("quadrotor-hover", 19, device=device) for device in ("cpu", "wgpu"))
    cpu.reset(seed=0), gpu.reset(seed=0)
    assert np.allclose(played(cpu, 10)[-1][0], played(gpu, 10)[-1][0], atol=1e-3)


@pytest.mark.parametrize("arrays", ["numpy", "torch"])
def test_wrong_actions_are_named_and_change_nothing(arrays):
    env, twin = (rollcage.make_vec("quadrotor-hover", 3, arrays=arrays) for _ in "ab")
    good = np.zeros((3, 4))
    with pytest.raises(gymnasium.error.ResetNeeded):
        env.step(good)
    env.reset(seed=0), twin.reset(seed=0)
    holed = good.copy()
    holed[1, 2] = np.nan
    for actions, kind, words in [
        (good[0], ValueError, r"shape \(3, 4\), not \(4,\)"),
        (good.T, ValueError, r"shape \(3, 4\), not \(4, 3\)"),
        (torch.zeros(12), ValueError, r"not \(12,\)"),
        (holed, ValueError, r"finite, but \[1, 2\] is nan"),
        (torch.full((3, 4), -torch.inf), ValueError, "is -inf"),
        (good.astype(complex), TypeError, "real numbers, not complex"),
        (good > 0, TypeError, "real numbers, not bool"),
        ([["up"] * 4] * 3, TypeError, "real numbers"),
        ([[0], [0, 0]], TypeError, "must be numbers"),
        (None, TypeError, "real numbers"),
    ]:
        with pytest.raises(kind, match=words):
            env.step(actions)
    assert (env.step(np.asfortranarray(good))[0] == twin.step([[0] * 4] * 3)[0]).all()


def test_wrong_arguments_and_terms_are_named():
    for options, kind, words in [
        ({"scenario": "hoover"}, rollcage.Error, "hoover"),
        ({"worlds": 0}, ValueError, "worlds must be from 1"),
        ({"worlds": 2.5}, TypeError, "integer"),
        ({"worlds": 10**9}, rollcage.Error, "needed"),
        ({"settings": {"robot.mas": 1}}, rollcage.Error, "mass"),
        ({"settings": {"robot.mass": None}}, TypeError, "NoneType"),
        ({"settings": ["robot.mass=1"]}, TypeError, "dictionary"),
        ({"scenario": "quadrotor-swarm", "autoreset": "next_step"}, ValueError, "one agent"),
        ({"groups": ["actress"]}, ValueError, "there are actor, critic"),
        ({"device": "tpu"}, rollcage.Error, "no device"),
        ({"device": "wgpu", "arrays": "torch"}, ValueError, "cpu or cuda"),
        ({"seed": -1}, ValueError, "seed"),
        ({"split": "none"}, rollcage.Error, "none"),
    ]:
        with pytest.raises(kind, match=words):
            rollcage.make_vec(**{"scenario": "quadrotor-hover", "worlds": 2, **options})
    env = rollcage.make("quadrotor-hover", settings={"rewards.odd": {"expr": "sqrt(-1 - distance)"}})
    env.reset()
    with pytest.raises(ValueError, match=r"the action must have the shape \(4,\)"):
        env.step([[0, 0, 0, 0]])
    with pytest.raises(rollcage.Error, match="rewards.odd"):
        env.step([0, 0, 0, 0])


def test_other_threads_run_during_a_step_and_cannot_join_in():
    """Only a thread that runs while the step is under way can be refused."""
    env = rollcage.make_vec("quadruped-walk", 2048, threads=1)
    env.reset()
    actions, refusals = np.zeros(env.action_space.shape, np.float32), []

    def meddle():
        for _ in range(2000):
            try:
                refusals or env.step(actions)
            except rollcage.Error as error:
                refusals.append(str(error))

    threads = [threading.Thread(target=meddle) for _ in "ab"]
    [thread.start() for thread in threads], [thread.join() for thread in threads]
    assert refusals[0] == "another thread is using it"


def test_it_needs_no_pytorch():
    script = "import sys; sys.modules['torch'] = None; import rollcage; env = rollcage.make('arm-pick'); env.reset()"
    subprocess.run([sys.executable, "-c", script + "; env.step(env.action_space.sample())"], check=True)
