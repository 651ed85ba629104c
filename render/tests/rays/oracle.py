"""Poses a model at random, and prints what `mj_ray` finds at each pixel of some views of it."""

import json
import sys
from pathlib import Path

import mujoco
import numpy as np

sys.path.append(str(Path(__file__).parents[3] / "benches"))
from mujoco_peer import read  # noqa: E402

path, side, focal = Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])
model = read(path).compile()
data, random, views = mujoco.MjData(model), np.random.default_rng(0), []


def depth_of(geom, eye, ray):
    shape = data.geom_xpos[geom], data.geom_xmat[geom], model.geom_size[geom]
    return mujoco.mju_rayGeom(*shape, eye, ray, int(model.geom_type[geom]))


for groups in [[0, 1, 2], [0, 1, 2], [0, 3], [0, 1, 2, 3, 4, 5]]:
    mujoco.mj_resetData(model, data)
    if model.nkey:
        mujoco.mj_resetDataKeyframe(model, data, 0)
    turning = model.jnt_type[model.dof_jntid] != mujoco.mjtJoint.mjJNT_SLIDE
    mujoco.mj_integratePos(model, data.qpos, random.uniform(-0.4, 0.4, model.nv) * turning, 1.0)
    data.qpos[2] += 0.4 * (model.nv > 0 and model.jnt_type[0] == mujoco.mjtJoint.mjJNT_FREE)
    mujoco.mj_kinematics(model, data)

    # From where the robot fills the view.
    own = model.geom_bodyid > 0
    centre = data.geom_xpos[own].mean(axis=0)
    radius = (np.linalg.norm(data.geom_xpos[own] - centre, axis=1) + model.geom_rbound[own]).max()
    back = np.array([*random.normal(size=2), random.uniform(0.3, 0.8)])
    back /= np.linalg.norm(back)
    right = np.cross([0, 0, 1], back) / np.linalg.norm(back[:2])
    axes, eye, quaternion = (
        np.column_stack([right, np.cross(back, right), back]),
        centre + 1.4 * radius * back,
        np.zeros(4),
    )
    mujoco.mju_mat2Quat(quaternion, axes.flatten())

    shown, geom, depths, geoms = np.isin(range(6), groups).astype(np.uint8), np.zeros(1, np.int32), [], []
    primitives = [
        number
        for number in range(model.ngeom)
        if shown[model.geom_group[number]]
        and int(mujoco.mjtGeom.mjGEOM_SPHERE) <= model.geom_type[number] <= int(mujoco.mjtGeom.mjGEOM_BOX)
    ]
    ties = []
    for row, column in np.ndindex(side, side):
        ray = axes @ [(column - (side - 1) / 2) / focal, ((side - 1) / 2 - row) / focal, -1]
        length = np.linalg.norm(ray)
        depths.append(mujoco.mj_ray(model, data, eye, ray / length, shown, True, -1, geom) / length)
        geoms.append(int(geom[0]))
        # Which of several shapes with the same surface `mj_ray` names is decided by its rounding.
        others = primitives if geom[0] in primitives else []
        ties.append([other for other in others if abs(depth_of(other, eye, ray / length) / length - depths[-1]) < 1e-9])
    pose = [*eye, *quaternion]
    views.append(
        {"groups": groups, "qpos": data.qpos.tolist(), "pose": pose, "depths": depths, "geoms": geoms, "ties": ties}
    )
print(json.dumps({"geoms": model.ngeom, "views": views}))
