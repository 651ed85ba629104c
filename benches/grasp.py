"""Open-loop grasping scripts for the example arm and for Menagerie's Panda, found by inverse kinematics.

A script is an array of controls, one row a physics step, that begins at the keyframe `home`. Every free body of
the model is taken for a cube. Run this file to play the scripts in MuJoCo and see that they succeed.
"""

import argparse
import math
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

ARM_CUBES = Path(__file__).resolve().parent.parent / "examples/scenes/arm-cubes.xml"
JOINTS = 7
# From the body `hand` to the point between the pads, in m.
TOOL = np.array([0.0, 0.0, 0.1034])
# The height at which the tool travels, and to which `lift` raises a cube, in m.
TRAVEL = 0.2
# Where `stack` builds its tower, in m.
TOWER = (0.38, -0.05)
# Seconds between the poses that are solved for. Controls are interpolated between them.
KNOT = 0.02


def panda_with_cube(scene: Path) -> mujoco.MjSpec:
    """Menagerie's Panda scene without its visual meshes, and with a 50 g cube of 4 cm in reach."""
    spec = mujoco.MjSpec.from_file(str(scene))
    for geom in list(spec.geoms):
        if geom.type == mujoco.mjtGeom.mjGEOM_MESH and not (geom.contype or geom.conaffinity):
            spec.delete(geom)
    used = {geom.meshname for geom in spec.geoms}
    for mesh in list(spec.meshes):
        if (mesh.name or Path(mesh.file).stem) not in used:
            spec.delete(mesh)
    place = [0.5, 0.0, 0.02]
    cube = spec.worldbody.add_body(name="cube", pos=place)
    cube.add_freejoint(name="cube")
    cube.add_geom(name="cube", type=mujoco.mjtGeom.mjGEOM_BOX, size=[0.02] * 3, mass=0.05)
    home = spec.key("home")
    home.qpos = [*home.qpos, *place, 1.0, 0.0, 0.0, 0.0]
    return spec


def start(model: mujoco.MjModel) -> mujoco.MjData:
    """The state in which every script begins."""
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, model.key("home").id)
    mujoco.mj_forward(model, data)
    return data


def cubes(model: mujoco.MjModel) -> list[int]:
    """The free bodies."""
    return [int(body) for body in model.jnt_bodyid[model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]]


class Script:
    """Moves the tool along straight lines, pointing down. A pose is x, y, z and the heading of the hand."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self.model, self.data = model, start(model)
        self.hand = model.body("hand").id
        self.rows: list[Array] = [self.data.ctrl.copy()]
        self.pose = np.array([*self.tool(), self.heading(self.hand)])

    def tool(self) -> Array:
        return np.array(self.data.xpos[self.hand] + self.data.xmat[self.hand].reshape(3, 3) @ TOOL)

    def heading(self, body: int) -> float:
        return math.atan2(self.data.xmat[body][3], self.data.xmat[body][0])

    def square(self, heading: float) -> float:
        """Of the four headings that grasp a cube alike, the nearest to the present one."""
        return heading + round(float(self.pose[3] - heading) / (math.pi / 2)) * math.pi / 2

    def solve(self, pose: Array) -> Array:
        """The joint angles for a pose, by damped least squares from the last ones."""
        model, data = self.model, self.data
        goal = np.array([0.0, math.cos(pose[3] / 2), math.sin(pose[3] / 2), 0.0])
        jacobian, turn = np.zeros((6, model.nv)), np.zeros(3)
        for _ in range(100):
            mujoco.mj_kinematics(model, data)
            mujoco.mj_comPos(model, data)
            mujoco.mju_subQuat(turn, goal, data.xquat[self.hand])
            error = np.concatenate([pose[:3] - self.tool(), data.xmat[self.hand].reshape(3, 3) @ turn])
            if np.linalg.norm(error) < 1e-6:
                return np.array(data.qpos[:JOINTS])
            mujoco.mj_jac(model, data, jacobian[:3], jacobian[3:], self.tool(), self.hand)
            arm = jacobian[:, :JOINTS]
            step = arm.T @ np.linalg.solve(arm @ arm.T + 1e-4 * np.eye(6), error)
            data.qpos[:JOINTS] = np.clip(data.qpos[:JOINTS] + step, *model.jnt_range[:JOINTS].T)
        raise ValueError(f"the arm cannot reach {pose}")

    def steps(self, seconds: float) -> int:
        return max(1, round(seconds / float(self.model.opt.timestep)))

    def move(self, pose: list[float], seconds: float) -> None:
        """Goes to a pose, starting and ending at rest."""
        origin, self.pose = self.pose, np.array(pose)
        for time in np.linspace(0.0, 1.0, round(seconds / KNOT) + 1)[1:]:
            share = time**3 * (10 - 15 * time + 6 * time**2)
            controls = np.append(self.solve(origin + share * (self.pose - origin)), self.rows[-1][JOINTS:])
            self.rows.extend(np.linspace(self.rows[-1], controls, self.steps(KNOT) + 1)[1:])

    def wait(self, seconds: float) -> None:
        self.rows.extend([self.rows[-1]] * self.steps(seconds))

    def grip(self, closed: bool) -> None:
        """Lets the arm settle, and then works the gripper."""
        self.wait(0.3)
        self.rows[-1] = np.append(self.rows[-1][:JOINTS], self.model.actuator_ctrlrange[JOINTS, 0 if closed else 1])
        self.wait(0.4)

    def visit(self, x: float, y: float, z: float, heading: float, closed: bool) -> None:
        """Comes down on a place, closes or opens the gripper, and rises again."""
        heading = self.square(heading)
        self.move([x, y, TRAVEL, heading], 0.9)
        self.move([x, y, z, heading], 0.8)
        self.grip(closed)
        self.move([x, y, TRAVEL, heading], 0.7)

    def pick(self, cube: int) -> None:
        x, y, z = self.data.xpos[cube]
        self.visit(x, y, z, self.heading(cube), closed=True)

    def controls(self) -> Array:
        return np.array(self.rows[1:])


def lift(model: mujoco.MjModel, hold: float = 2.0) -> Array:
    """Reaches for the first cube, grasps it, lifts it to `TRAVEL`, and holds it for `hold` seconds."""
    script = Script(model)
    script.pick(cubes(model)[0])
    script.wait(hold)
    return script.controls()


def stack(model: mujoco.MjModel) -> Array:
    """Carries the cubes in turn to `TOWER`, and sets each on the last."""
    script, top = Script(model), 0.0
    for cube in cubes(model):
        half = float(model.geom_size[model.body_geomadr[cube], 2])
        script.pick(cube)
        script.visit(*TOWER, top + half + 0.001, 0.0, closed=False)
        top += 2 * half
    return script.controls()


def with_noise(controls: Array, worlds: int, seed: int, size: float = 0.002, period: int = 100) -> Array:
    """A script for each world, as [world, step, control], whose joint targets wander about those of `controls`.

    The offsets are drawn within ±`size` rad every `period` steps, and interpolated. A world's script does not
    depend on how many worlds there are.
    """
    scripts = np.repeat(controls[np.newaxis], worlds, axis=0)
    knot, within = np.divmod(np.arange(len(controls)), period)
    share = (within / period)[:, np.newaxis]
    for world, script in enumerate(scripts):
        offsets = np.random.default_rng([seed, world]).uniform(-size, size, (knot[-1] + 2, JOINTS))
        script[:, :JOINTS] += (1 - share) * offsets[knot] + share * offsets[knot + 1]
    return scripts


def play(model: mujoco.MjModel, controls: Array) -> Array:
    """Where MuJoCo leaves each cube after a script, in m."""
    data = start(model)
    for row in controls:
        data.ctrl[:] = row
        mujoco.mj_step(model, data)
    return np.array(data.xpos[cubes(model)])


def is_lifted(positions: Array) -> bool:
    """Whether the first cube is within 2 cm of the height to which `lift` raises it."""
    return bool(abs(positions[0, 2] - TRAVEL) < 0.02)


def is_stacked(positions: Array, side: float = 0.04) -> bool:
    """Whether the cubes stand on each other, in order, at `TOWER`."""
    heights = side * (np.arange(len(positions)) + 0.5)
    return bool(np.all(abs(positions[:, :2] - TOWER) < side / 2) and np.all(abs(positions[:, 2] - heights) < 0.002))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--panda", type=Path, help="Menagerie's franka_emika_panda/scene.xml, in place of our arm")
    parser.add_argument("--worlds", type=int, default=4, help="how many noisy copies of each script to play")
    parser.add_argument("--write", type=Path, metavar="CSV", help="write the stacking script, and play nothing")
    arguments = parser.parse_args()
    spec = panda_with_cube(arguments.panda) if arguments.panda else mujoco.MjSpec.from_file(str(ARM_CUBES))
    model, failures = spec.compile(), 0
    if arguments.write:
        np.savetxt(arguments.write, stack(model), delimiter=",")
        return
    for name, controls, succeeded in [("lift", lift(model), is_lifted), ("stack", stack(model), is_stacked)]:
        results = [succeeded(play(model, script)) for script in [controls, *with_noise(controls, arguments.worlds, 0)]]
        print(f"{name}: {len(controls)} steps; {sum(results)} of {len(results)} succeed")
        failures += results.count(False)
    raise SystemExit(1 if failures else 0)


if __name__ == "__main__":
    main()
