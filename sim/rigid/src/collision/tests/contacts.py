"""MuJoCo's contacts for the models and body poses that come as JSON on standard input."""

import json
import sys

import mujoco


def contacts(text: str, worlds: list[list[list[float]]]) -> list[tuple[list[list[float]], float]]:
    """Each contact's position, normal, tangent and distance, and the distance of the two geoms."""
    model = mujoco.MjModel.from_xml_string(text)
    data = mujoco.MjData(model)
    found = []
    for poses in worlds:
        if model.nmocap:
            data.mocap_pos[0], data.mocap_quat[0] = poses[0][:3], poses[0][3:]
        data.qpos = [number for pose in poses[model.nmocap :] for number in pose]
        mujoco.mj_kinematics(model, data)
        mujoco.mj_collision(model, data)
        points = [[*contact.pos, *contact.frame[:6], contact.dist] for contact in data.contact]
        found.append((points, mujoco.mj_geomDistance(model, data, 0, 1, 0.01, None)))
    return found


if __name__ == "__main__":
    mujoco.set_mju_user_warning(sys.exit)
    json.dump([contacts(text, worlds) for text, worlds in json.load(sys.stdin)], sys.stdout)
