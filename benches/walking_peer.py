"""Prints rsl_rl's training steps a second on a quadruped in MuJoCo: `SCENE`, from `rollcage inspect --mjcf`.

The environment is vectorised NumPy around `mujoco.rollout`. It has the observations and most rewards of
`quadruped-walk`, but no pushes, delays, noise, motor curves, contact forces or randomised parameters, which favours it.
"""

import argparse
import json

import mujoco
import numpy as np
import torch
from mujoco import rollout
from numpy.typing import NDArray
from rsl_rl.env import VecEnv
from rsl_rl_peer import measure
from tensordict import TensorDict

WORLDS, HORIZON, EPOCHS, MINIBATCH, ITERATIONS = 512, 24, 3, 1536, 5
SUBSTEPS, LIMIT, SCALE = 4, 1000, 0.7
Array = NDArray[np.float64]


def unrotate(quaternions: Array, vectors: Array) -> Array:
    twice = 2 * np.cross(vectors, quaternions[:, 1:])
    return np.asarray(vectors + quaternions[:, :1] * twice + np.cross(twice, quaternions[:, 1:]))


class Walk(VecEnv):
    def __init__(self, scene: str, sizes: list[int], threads: int) -> None:
        self.model, self.sizes = mujoco.MjModel.from_xml_path(scene), sizes
        self.model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_SENSOR
        self.num_envs, self.num_actions, self.max_episode_length = WORLDS, self.model.nu, LIMIT
        self.episode_length_buf = torch.zeros(WORLDS, dtype=torch.long)
        self.device = "cpu"
        self.cfg: dict[str, object] = {}
        self.datas = [mujoco.MjData(self.model) for _ in range(threads)]
        self.pool, self.random = rollout.Rollout(nthread=threads), np.random.default_rng(0)
        self.home = np.concatenate([[0], self.model.key("home").qpos, np.zeros(self.model.nv)])
        self.states = np.tile(self.home, (WORLDS, 1))
        self.trajectories = np.empty((WORLDS, SUBSTEPS, len(self.home)))
        self.actions, self.commands = np.zeros((WORLDS, self.model.nu)), self.random.uniform(-1, 1, (WORLDS, 3))

    def senses(self) -> list[Array]:
        """The body's rates, gravity and velocity, and the joints' offsets and speeds."""
        qpos, qvel = self.states[:, 1 : 1 + self.model.nq], self.states[:, 1 + self.model.nq :]
        down, velocity = unrotate(qpos[:, 3:7], np.array([[0, 0, -1.0]])), unrotate(qpos[:, 3:7], qvel[:, :3])
        return [qvel[:, 3:6], down, qpos[:, 7:] - self.home[8 : 1 + self.model.nq], qvel[:, 6:], velocity]

    def get_observations(self) -> TensorDict:
        *known, velocity = self.senses()
        phases = 2 * np.pi * (2.5 * self.states[:, :1] + [0, 0.5, 0.5, 0])
        parts = [*known, self.actions, self.commands, np.sin(phases), np.cos(phases), velocity, self.states[:, 1:16]]
        values = torch.from_numpy(np.concatenate(parts, axis=1, dtype=np.float32))
        return TensorDict({"actor": values[:, : self.sizes[0]], "critic": values[:, : self.sizes[1]]}, [WORLDS])

    def step(self, actions: torch.Tensor) -> tuple[TensorDict, torch.Tensor, torch.Tensor, dict[str, object]]:
        previous, self.actions = self.actions, actions.numpy().clip(-1, 1).astype(np.float64)
        controls = (self.model.key("home").ctrl + SCALE * self.actions)[:, None].repeat(SUBSTEPS, axis=1)
        self.pool.rollout(self.model, self.datas, self.states, controls, state=self.trajectories)
        self.states = self.trajectories[:, -1].copy()
        rates, down, posture, _, velocity = self.senses()
        errors = np.linalg.norm(velocity[:, :2] - self.commands[:, :2], axis=1), rates[:, 2] - self.commands[:, 2]
        fell = (down[:, 2] > -0.5) | (self.states[:, 3] < 0.115)
        rewards = 2 * np.exp(-4 * errors[0] ** 2) + 0.8 * np.exp(-4 * errors[1] ** 2) - 60 * fell
        for weight, values in [(5, down[:, :2]), (0.03, rates[:, :2]), (0.1, posture), (0.05, self.actions - previous)]:
            rewards -= weight * (values**2).sum(axis=1)
        self.episode_length_buf += 1
        late = self.episode_length_buf >= LIMIT
        ended = late | torch.from_numpy(fell)
        self.states[ended.numpy()], self.episode_length_buf[ended] = self.home, 0
        return self.get_observations(), torch.from_numpy(rewards).float(), ended.long(), {"time_outs": late}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene")
    parser.add_argument("--sizes", type=int, nargs=2, required=True, metavar=("ACTOR", "CRITIC"))
    parser.add_argument("--threads", type=int, required=True)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    env = Walk(arguments.scene, arguments.sizes, arguments.threads)
    print(json.dumps({"steps_per_s": measure(env, (128, "elu", 0.3), (HORIZON, EPOCHS, MINIBATCH), ITERATIONS)}))
