"""Answers a JSON request on standard input with what MuJoCo computes, solved to convergence."""

import json
import sys
from pathlib import Path

import mujoco
import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[4] / "benches"))
import grasp
import mujoco_peer


def load(request):
    model = mujoco_peer.read(Path(request["path"])).compile()
    model.opt.solver = mujoco.mjtSolver.mjSOL_NEWTON
    model.opt.tolerance, model.opt.iterations = 1e-20, 300
    model.opt.ls_tolerance, model.opt.ls_iterations = 1e-6, 200
    if not request.get("contact", True):
        model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    if "integrator" in request:
        model.opt.integrator = getattr(mujoco.mjtIntegrator, "mjINT_" + request["integrator"].upper())
    return model


def start(model):
    data = mujoco.MjData(model)
    if model.nkey:
        mujoco.mj_resetDataKeyframe(model, data, 0)
    return data


def is_round(model, data):
    """Whether every contact is between planes, spheres and capsules."""
    kinds = (mujoco.mjtGeom.mjGEOM_PLANE, mujoco.mjtGeom.mjGEOM_SPHERE, mujoco.mjtGeom.mjGEOM_CAPSULE)
    return all(mujoco.mjtGeom(model.geom_type[geom]) in kinds for contact in data.contact for geom in contact.geom)


def samples(model, request, random):
    """States along trajectories of random controls, each with its acceleration and its next state."""
    limited = model.actuator_ctrllimited.astype(bool)[:, None]
    low, high = np.where(limited, model.actuator_ctrlrange, [-1.0, 1.0]).T
    found = []
    for _ in range(200):
        data = start(model)
        home = data.ctrl.copy()
        data.qvel[:] = random.normal(0, request.get("kick", 0.3), model.nv)
        for _ in range(20):
            wild = random.uniform(1.1 * low - 0.1 * high, 1.1 * high - 0.1 * low)
            data.ctrl[:] = home + request.get("wildness", 1.0) * (wild - home)
            mujoco.mj_step(model, data, int(random.integers(5, 40)))
            sample = {name: getattr(data, name).tolist() for name in ("qpos", "qvel", "act", "ctrl")}
            time = data.time
            mujoco.mj_forward(model, data)
            sample.update(time=time, qacc=data.qacc.tolist(), readings=data.sensordata.tolist())
            sample["contacts"] = sum(contact.efc_address >= 0 for contact in data.contact)
            usable = is_round(model, data)
            mujoco.mj_step(model, data)
            sample["next"] = [*data.qpos, *data.qvel, *data.act]
            found += [sample] if usable and is_round(model, data) else []
            if len(found) == request["count"]:
                return found
    raise RuntimeError("too few states have only round contacts")


def trajectories(model, request, random):
    """Random targets about the first keyframe's, drawn anew at every step or less often, and where they lead."""
    found = []
    for _ in range(request["count"]):
        data = start(model)
        noise = random.uniform(-1, 1, (request["steps"], model.nu))[:: request["hold"]].repeat(request["hold"], 0)
        controls = data.ctrl + request["amplitude"] * noise
        for row in controls:
            data.ctrl[:] = row
            mujoco.mj_step(model, data)
        found.append({"controls": controls.tolist(), "qpos": data.qpos.tolist()})
    return found


def grasps(request):
    """A script of controls for our arm or the Panda, noisy copies of it, and where MuJoCo leaves the cubes."""
    path = Path(request["path"])
    model = (grasp.panda_with_cube(path) if request["panda"] else mujoco.MjSpec.from_file(str(path))).compile()
    script = grasp.stack(model) if request["stack"] else grasp.lift(model, hold=10.0)
    scripts = grasp.with_noise(script, request["count"], 0)
    return [{"controls": each.tolist(), "cubes": grasp.play(model, each).tolist()} for each in scripts]


def main():
    request = json.load(sys.stdin)
    mujoco.set_mju_user_warning(lambda message: print(message, file=sys.stderr))
    if request["job"] == "gymnasium":
        import gymnasium

        answer = str(Path(gymnasium.__file__).parent / "envs/mujoco/assets")
    elif request["job"] == "grasps":
        answer = grasps(request)
    else:
        job = {"samples": samples, "trajectories": trajectories}[request["job"]]
        answer = job(load(request), request, np.random.default_rng(request.get("seed", 0)))
    json.dump(answer, sys.stdout, default=int)


main()
