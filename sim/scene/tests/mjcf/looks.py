"""Prints as JSON how MuJoCo sees some models: what it compiles, or the colours that it draws."""

import json
import os
import sys
from typing import Any

os.environ["MUJOCO_GL"] = "osmesa" if sys.argv[1] == "drawn" else "disable"

import mujoco
import numpy as np

SIDE = 96


def geom(model: mujoco.MjModel, data: mujoco.MjData, number: int) -> dict[str, Any]:
    """A mesh is told by the mean and the second moments of its surface, in the world."""
    rgba, material = model.geom_rgba[number], model.geom_matid[number]
    if material >= 0 and list(rgba) == [0.5, 0.5, 0.5, 1]:
        rgba = model.mat_rgba[material]
    place, turn = data.geom_xpos[number], data.geom_xmat[number].reshape(3, 3)
    if model.geom_type[number] == mujoco.mjtGeom.mjGEOM_MESH:
        mesh = model.geom_dataid[number]
        faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
        corners = model.mesh_vert[model.mesh_vertadr[mesh] :][faces] @ turn.T + place
        areas = np.linalg.norm(np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]), axis=1)
        shape = np.average(np.hstack([corners.mean(1), (corners**2).mean(1)]), 0, areas)
    else:
        shape = place
    return {"rgba": rgba.tolist(), "group": int(model.geom_group[number]), "shape": shape.tolist()}


def compiled(model: mujoco.MjModel, data: mujoco.MjData) -> dict[str, Any]:
    scene, view, cameras = mujoco.MjvScene(model, 10_000), mujoco.MjvCamera(), []
    for number in range(model.ncam):
        view.type, view.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, number
        mujoco.mjv_updateScene(model, data, mujoco.MjvOption(), None, view, mujoco.mjtCatBit.mjCAT_ALL, scene)
        eye = scene.camera[0]
        edges = [eye.frustum_bottom, eye.frustum_top, eye.frustum_center, eye.frustum_width]
        cameras.append(
            {
                "name": model.camera(number).name,
                "position": data.cam_xpos[number].tolist(),
                "axes": data.cam_xmat[number].reshape(3, 3).T.flatten().tolist(),
                "edges": [edge / eye.frustum_near for edge in edges],
                "resolution": model.cam_resolution[number].tolist(),
            }
        )
    lights = [
        {
            "position": data.light_xpos[number].tolist(),
            "direction": data.light_xdir[number].tolist(),
            "attenuation": model.light_attenuation[number].tolist(),
            "cone": [float(model.light_cutoff[number]), float(model.light_exponent[number])],
            "type": int(model.light_type[number]),
            "shadows": bool(model.light_castshadow[number]),
        }
        for number in range(model.nlight)
        if model.light_active[number]
    ]
    geoms = [geom(model, data, number) for number in range(model.ngeom)]
    return {"geoms": geoms, "cameras": cameras, "lights": lights}


def drawn(model: mujoco.MjModel, data: mujoco.MjData) -> list[dict[str, Any]]:
    """Some pixels of each camera: their colours, and what their rays hit, or else their directions."""
    pixels, hit = [], np.zeros(1, np.int32)
    with mujoco.Renderer(model, SIDE, SIDE) as renderer:
        for camera in range(model.ncam):
            renderer.update_scene(data, camera)
            image, eye = renderer.render(), data.cam_xpos[camera]
            spread = np.tan(np.radians(model.cam_fovy[camera]) / 2)
            for row, column in np.mgrid[2:SIDE:5, 2:SIDE:5].reshape(2, -1).T:
                right, down = spread * ((2 * np.array([column, row]) + 1) / SIDE - 1)
                ray = data.cam_xmat[camera].reshape(3, 3) @ [right, -down, -1]
                far = mujoco.mj_ray(model, data, eye, ray, None, 1, -1, hit)
                point = eye + far * ray if far > 0 else ray
                pixels.append({"hit": bool(far > 0), "point": point.tolist(), "color": image[row, column].tolist()})
    return pixels


def main() -> None:
    answers = []
    for path in sys.argv[2:]:
        model = mujoco.MjModel.from_xml_path(path)
        data = mujoco.MjData(model)
        mujoco.mj_forward(model, data)
        answers.append((drawn if sys.argv[1] == "drawn" else compiled)(model, data))
    print(json.dumps(answers))


main()
