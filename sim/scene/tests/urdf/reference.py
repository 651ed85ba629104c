"""Prints, as JSON, what MuJoCo's own importer makes of URDF files at random joint positions."""

import json
import sys
import xml.etree.ElementTree as ElementTree
from pathlib import Path

import mujoco
import numpy as np


def load(path: Path) -> mujoco.MjModel:
    """Keeps every link as a body. Shapes give mass only in a file that has no inertia at all."""
    robot = ElementTree.parse(path).getroot()
    for link in robot.findall("link"):
        for visual in link.findall("visual"):
            link.remove(visual)
    for mesh in robot.iter("mesh"):
        mesh.set("filename", str(path.parent.parent / mesh.attrib["filename"].split("/", 3)[3]))
    from_shapes = "true" if robot.find("link/inertial") is None else "false"
    settings = {"fusestatic": "false", "strippath": "false", "inertiafromgeom": from_shapes}
    ElementTree.SubElement(ElementTree.SubElement(robot, "mujoco"), "compiler", settings)
    spec = mujoco.MjSpec.from_string(ElementTree.tostring(robot, encoding="unicode"))
    for asset in spec.meshes:
        asset.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_CONVEX
    return spec.compile()


def describe(model: mujoco.MjModel) -> dict[str, object]:
    data = mujoco.MjData(model)
    data.qpos = np.random.default_rng(0).uniform(-2, 2, model.nq)
    mujoco.mj_kinematics(model, data)
    links = {}
    for body in range(1, model.nbody):
        axes = data.ximat[body].reshape(3, 3)
        links[model.body(body).name] = {
            "position": data.xpos[body].tolist(),
            "rotation": data.xmat[body].tolist(),
            "mass": model.body_mass[body],
            "center": data.xipos[body].tolist(),
            "tensor": (axes @ np.diag(model.body_inertia[body]) @ axes.T).ravel().tolist(),
        }
    joints = {}
    for joint in range(model.njnt):
        limits = model.jnt_range[joint].tolist() if model.jnt_limited[joint] else None
        joints[model.joint(joint).name] = {"position": data.qpos[joint], "range": limits}
    return {"links": links, "joints": joints}


print(json.dumps([describe(load(Path(name))) for name in sys.argv[1:]]))
