"""Where MuJoCo leaves the models that come as JSON on standard input, each after its number of steps."""

import json
import sys

import mujoco


def settle(text: str, steps: int) -> list[float]:
    """The joint positions, and then the sensors' readings."""
    model = mujoco.MjModel.from_xml_string(text)
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, steps)
    return [*data.qpos, *data.sensordata]


if __name__ == "__main__":
    mujoco.set_mju_user_warning(sys.exit)
    json.dump([settle(text, steps) for text, steps in json.load(sys.stdin)], sys.stdout)
