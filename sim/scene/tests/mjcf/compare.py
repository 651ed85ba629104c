"""Compares models that Rollcage compiled with MuJoCo's, field by field.

Standard input is a JSON list of cases. Each has `model` (see dump.rs; null if Rollcage refused the file), `written`
(from `to_mjcf`) and `path` (null for a scene that was composed in code). Each difference is printed.
"""

import itertools
import json
import sys
from pathlib import Path

import mujoco
import numpy as np

# Double precision, with room for the eigenvalue problems and the inverse of the mass matrix.
EXACT = 1e-9
# MuJoCo keeps vertices in single precision, and our hulls merge faces that are flat to 1e-5 of their size.
MESHED = 5e-5
# What depends on how the axes of a nearly round inertia are chosen.
AXES = 2e-3

SENSORS = {
    "TOUCH": "Touch", "ACCELEROMETER": "Accelerometer", "VELOCIMETER": "Velocimeter", "GYRO": "Gyro",
    "FORCE": "Force", "TORQUE": "Torque", "MAGNETOMETER": "Magnetometer", "JOINTPOS": "JointPosition",
    "JOINTVEL": "JointVelocity", "JOINTACTFRC": "JointActuatorForce", "BALLQUAT": "BallQuaternion",
    "BALLANGVEL": "BallAngularVelocity", "TENDONPOS": "TendonPosition", "TENDONVEL": "TendonVelocity",
    "ACTUATORPOS": "ActuatorPosition", "ACTUATORVEL": "ActuatorVelocity", "ACTUATORFRC": "ActuatorForce",
    "SUBTREECOM": "SubtreeCenter", "SUBTREELINVEL": "SubtreeVelocity", "SUBTREEANGMOM": "SubtreeAngularMomentum",
}  # fmt: skip
FRAME_SENSORS = {
    "FRAMEPOS": "FramePosition({}, {})", "FRAMEQUAT": "FrameQuaternion({}, {})", "FRAMEXAXIS": "FrameAxis(0, {}, {})",
    "FRAMEYAXIS": "FrameAxis(1, {}, {})", "FRAMEZAXIS": "FrameAxis(2, {}, {})", "FRAMELINVEL": "FrameVelocity({}, {})",
    "FRAMEANGVEL": "FrameAngularVelocity({}, {})", "FRAMELINACC": "FrameAcceleration({})",
    "FRAMEANGACC": "FrameAngularAcceleration({})",
}  # fmt: skip
FRAMES = {"XBODY": "Body", "BODY": "Inertial", "GEOM": "Geom", "SITE": "Site"}


def word(enum, value):
    return enum(int(value)).name.split("_", 1)[1]


def rotation(quaternion):
    matrix = np.zeros(9)
    mujoco.mju_quat2Mat(matrix, np.array(quaternion, float))
    return matrix


def pose(position, quaternion):
    return [position, rotation(quaternion)]


def when(condition, value):
    return value if condition else None


def body(m, i):
    axes = rotation(m.body_iquat[i]).reshape(3, 3)
    return {
        "name": m.body(i).name, "parent": m.body_parentid[i], "pose": pose(m.body_pos[i], m.body_quat[i]),
        "joints": m.body_jntnum[i], "mocap": when(m.body_mocapid[i] >= 0, m.body_mocapid[i]),
        "gravcomp": m.body_gravcomp[i], "mass": m.body_mass[i], "center": m.body_ipos[i],
        "tensor": (axes * m.body_inertia[i] @ axes.T).ravel(), "moments": m.body_inertia[i], "axes": axes.ravel(),
    }  # fmt: skip


def reflected(m, own, kind, i):
    """What actuators add to the damping or armature of a joint or tendon."""
    drives = (m.actuator_trntype == int(kind)) & (m.actuator_trnid[:, 0] == i)
    return np.sum((own * m.actuator_gear[:, 0] ** 2)[drives])


def joint(m, i):
    dof, kind, drive = m.jnt_dofadr[i], word(mujoco.mjtJoint, m.jnt_type[i]), mujoco.mjtTrn.mjTRN_JOINT
    return {
        "name": m.joint(i).name, "kind": kind, "places": [m.jnt_bodyid[i], m.jnt_qposadr[i], dof],
        "anchor": m.jnt_pos[i], "axis": m.jnt_axis[i], "stiffness": m.jnt_stiffness[i],
        "limit": when(m.jnt_limited[i], [m.jnt_range[i], m.jnt_margin[i], [m.jnt_solref[i], m.jnt_solimp[i]]]),
        "rest": m.qpos_spring[m.jnt_qposadr[i]] if kind in ("HINGE", "SLIDE") else 0,
        "damping": m.dof_damping[dof] + reflected(m, m.actuator_damping, drive, i),
        "armature": m.dof_armature[dof] + reflected(m, m.actuator_armature, drive, i),
        "friction": [m.dof_frictionloss[dof], [m.dof_solref[dof], m.dof_solimp[dof]]],
        "force_range": when(m.jnt_actfrclimited[i], m.jnt_actfrcrange[i]), "gravcomp": m.jnt_actgravcomp[i],
    }  # fmt: skip


def geom(m, i):
    friction, data = m.geom_friction[i][[0, 0, 1, 2, 2]], m.geom_dataid[i]
    value = {
        "name": m.geom(i).name, "body": m.geom_bodyid[i], "shape": word(mujoco.mjtGeom, m.geom_type[i]),
        "size": m.geom_size[i], "pose": pose(m.geom_pos[i], m.geom_quat[i]), "priority": m.geom_priority[i],
        "filter": [m.geom_contype[i], m.geom_conaffinity[i]],
        "surface": [m.geom_condim[i], friction, [m.geom_solref[i], m.geom_solimp[i]], m.geom_margin[i], m.geom_gap[i]],
    }  # fmt: skip
    if value["shape"] == "MESH":
        vertices = m.mesh_vert[m.mesh_vertadr[data] :][: m.mesh_vertnum[data]]
        if m.mesh_graphadr[data] >= 0:
            graph = m.mesh_graph[m.mesh_graphadr[data] :]
            vertices = vertices[graph[2 + graph[0] :][: graph[0]]]
        corners = vertices @ rotation(m.geom_quat[i]).reshape(3, 3).T + m.geom_pos[i]
        value["reach"] = np.max(corners @ np.array(list(itertools.product([-1, 0, 1], repeat=3))).T, axis=0)
    if value["shape"] == "HFIELD":
        rows, columns = m.hfield_nrow[data], m.hfield_ncol[data]
        value["field"] = [rows, columns, m.hfield_size[data], m.hfield_data[m.hfield_adr[data] :][: rows * columns]]
    return value


def site(m, i):
    return {
        "name": m.site(i).name, "body": m.site_bodyid[i], "shape": word(mujoco.mjtGeom, m.site_type[i]),
        "size": m.site_size[i], "pose": pose(m.site_pos[i], m.site_quat[i]),
    }  # fmt: skip


def pair(m, i):
    softness = [m.pair_solref[i], m.pair_solimp[i]]
    surface = [m.pair_dim[i], m.pair_friction[i], softness, m.pair_margin[i], m.pair_gap[i]]
    return {"geoms": [m.pair_geom1[i], m.pair_geom2[i]], "surface": surface, "solref": m.pair_solreffriction[i]}


def tendon(m, i):
    wraps = range(m.tendon_adr[i], m.tendon_adr[i] + m.tendon_num[i])
    limit = [m.tendon_range[i], m.tendon_margin[i], [m.tendon_solref_lim[i], m.tendon_solimp_lim[i]]]
    damping = m.tendon_damping[i] + reflected(m, m.actuator_damping, mujoco.mjtTrn.mjTRN_TENDON, i)
    return {
        "name": m.tendon(i).name, "joints": [[m.wrap_objid[wrap], m.wrap_prm[wrap]] for wrap in wraps],
        "limit": when(m.tendon_limited[i], limit), "slack": m.tendon_lengthspring[i],
        "passive": [m.tendon_stiffness[i], damping, m.tendon_frictionloss[i]],
        "friction": [m.tendon_solref_fri[i], m.tendon_solimp_fri[i]],
    }  # fmt: skip


def equality(m, i):
    name, data, places = word(mujoco.mjtEq, m.eq_type[i]), m.eq_data[i], [m.eq_obj1id[i], m.eq_obj2id[i]]
    if name in ("JOINT", "TENDON"):
        kind = [name, places[0], when(places[1] >= 0, places[1]), data[:5]]
    elif word(mujoco.mjtObj, m.eq_objtype[i]) == "SITE":
        kind = [name, m.site_bodyid[places], m.site_pos[places]]
        kind += [[rotation(m.site_quat[place]) for place in places], data[10]] if name == "WELD" else []
    elif name == "WELD":
        kind = [name, places, [data[3:6], data[:3]], [rotation(data[6:10]), np.eye(3).ravel()], data[10]]
    else:
        kind = [name, places, [data[:3], data[3:6]]]
    return {"name": m.eq(i).name, "kind": kind, "softness": [m.eq_solref[i], m.eq_solimp[i]], "active": m.eq_active0[i]}


def actuator(m, i):
    dynamics = word(mujoco.mjtDyn, m.actuator_dyntype[i])
    state = [
        when(dynamics != "INTEGRATOR", m.actuator_dynprm[i, 0]), dynamics == "FILTEREXACT",
        when(m.actuator_actlimited[i], m.actuator_actrange[i]), m.actuator_actearly[i],
    ]  # fmt: skip
    target = word(mujoco.mjtTrn, m.actuator_trntype[i]).removesuffix("INPARENT").title()
    return {
        "name": m.actuator(i).name, "target": f"{target}({m.actuator_trnid[i, 0]})", "gear": m.actuator_gear[i],
        "gain": m.actuator_gainprm[i, :3] * [1, m.actuator_gaintype[i], m.actuator_gaintype[i]],
        "bias": m.actuator_biasprm[i, :3] * m.actuator_biastype[i],
        "control_range": when(m.actuator_ctrllimited[i], m.actuator_ctrlrange[i]),
        "force_range": when(m.actuator_forcelimited[i], m.actuator_forcerange[i]),
        "state": when(dynamics != "NONE", state),
    }  # fmt: skip


def geoms_of(m, kind, place):
    def is_below(body):
        return body == place or (body != 0 and is_below(m.body_parentid[body]))

    tests = {"GEOM": lambda g: g == place, "BODY": lambda g: m.geom_bodyid[g] == place}
    tests["XBODY"] = lambda g: is_below(m.geom_bodyid[g])
    return [g for g in range(m.ngeom) if tests[kind](g)] if kind in tests else None


def sensor(m, i):
    name = word(mujoco.mjtSensor, m.sensor_type[i])
    first, second = word(mujoco.mjtObj, m.sensor_objtype[i]), word(mujoco.mjtObj, m.sensor_reftype[i])
    if name in SENSORS:
        kind = f"{SENSORS[name]}({m.sensor_objid[i]})"
    elif name in FRAME_SENSORS:
        other = f"Some({FRAMES[second]}({m.sensor_refid[i]}))" if second in FRAMES else None
        kind = FRAME_SENSORS[name].format(f"{FRAMES[first]}({m.sensor_objid[i]})", other)
    elif name == "CONTACT":
        source, on = geoms_of(m, first, m.sensor_objid[i]), geoms_of(m, second, m.sensor_refid[i])
        kind = {"on": [g for g in range(m.ngeom) if g not in source] if on is None else on, "from": source}
    else:
        kind = name.title()
    return {"name": m.sensor(i).name, "size": m.sensor_dim[i], "cutoff": m.sensor_cutoff[i], "kind": kind}


def key(m, i):
    d = mujoco.MjData(m)
    if i is not None:
        mujoco.mj_resetDataKeyframe(m, d, i)
    return {
        "name": "" if i is None else m.key(i).name, "time": d.time, "qpos": d.qpos.copy(), "qvel": d.qvel.copy(),
        "act": d.act.copy(), "ctrl": d.ctrl.copy(), "mocap": list(map(pose, d.mocap_pos.copy(), d.mocap_quat)),
    }  # fmt: skip


def dump(m):
    o = m.opt
    kinds = (mujoco.mjtIntegrator, o.integrator), (mujoco.mjtCone, o.cone), (mujoco.mjtSolver, o.solver)
    bits = mujoco.mjtDisableBit.__members__
    options = {
        "numbers": [o.timestep, o.density, o.viscosity, o.impratio, o.tolerance], "iterations": o.iterations,
        "fields": [o.gravity, o.wind, o.magnetic], "words": " ".join(word(*kind) for kind in kinds),
        "flags": {name.split("_")[-1].lower(): not o.disableflags & int(bit) for name, bit in bits.items()},
    }  # fmt: skip
    lists = {
        "bodies": (body, m.nbody), "joints": (joint, m.njnt), "geoms": (geom, m.ngeom), "sites": (site, m.nsite),
        "pairs": (pair, m.npair), "tendons": (tendon, m.ntendon), "equalities": (equality, m.neq),
        "actuators": (actuator, m.nu), "sensors": (sensor, m.nsensor), "keys": (key, m.nkey),
    }  # fmt: skip
    value = {name: [one(m, i) for i in range(count)] for name, (one, count) in lists.items()}
    value["excludes"] = [[signature >> 16, signature & 0xFFFF] for signature in m.exclude_signature]
    return value | {"name": m.names.split(b"\0")[0].decode(), "options": options, "drawn": key(m, None)}


def differences(ours, theirs, where, tolerance):
    """The error of each list of numbers is relative to its largest. That of a length may also be 1 µm for a mesh."""
    if isinstance(ours, dict):
        for name, value in ours.items():
            # The writer names what it has to refer to.
            if name != "name" or value or "#" not in theirs[name]:
                own = max(tolerance, AXES) if name == "axes" else tolerance
                yield from differences(value, theirs[name], f"{where}.{name}", own)
    elif ours is None or theirs is None or isinstance(ours, str):
        if type(ours) is not type(theirs) or ours != theirs:
            yield f"{where}: ours is {ours}, MuJoCo's {theirs}"
    elif isinstance(ours, list) and len(ours) != len(theirs):
        yield f"{where}: ours has {len(ours)}, MuJoCo's {len(theirs)}"
    elif isinstance(ours, list) and not (ours and all(isinstance(item, float) for item in ours)):
        for index, (item, other) in enumerate(zip(ours, theirs, strict=True)):
            yield from differences(item, other, f"{where}[{index}]", tolerance)
    else:
        ours, theirs = np.array(ours, float), np.array(theirs, float)
        is_place = where.endswith(("center", "pose[0]"))
        if not np.max(np.abs(ours - theirs)) <= tolerance * max(np.max(np.abs(theirs)), 0.02 if is_place else 1e-6):
            yield f"{where}: ours is {ours.ravel()[:27]}, MuJoCo's {theirs.ravel()[:27]}"


def load(path):
    """Without the visual meshes that are missing."""
    spec = mujoco.MjSpec.from_file(path)
    folder = Path(path).parent / spec.meshdir
    missing = [mesh for mesh in spec.meshes if mesh.file and not any(folder.rglob(Path(mesh.file).name))]
    names = {mesh.name or Path(mesh.file).stem for mesh in missing}
    for element in [geom for geom in spec.geoms if geom.meshname in names] + missing:
        spec.delete(element)
    return spec.compile()


def check(case):
    sources = [("written", mujoco.MjModel.from_xml_string, case["written"]), ("read", load, case["path"])]
    for label, read, source in sources:
        if source is None:
            continue
        try:
            m = read(source)
        except ValueError as error:
            yield from [f"{label}: MuJoCo refuses it: {error}"] * (case["model"] is not None)
            continue
        if case["model"] is None:
            yield f"MuJoCo accepts it, but we say: {case['error']}"
            continue
        theirs = dump(m)
        for name, ours in case["model"].items():
            meshed = name in ("bodies", "geoms") and (m.nmesh or m.nhfield)
            yield from differences(ours, theirs[name], f"{label}: {name}", MESHED if meshed else EXACT)


def main():
    mujoco.set_mju_user_warning(lambda _: None)
    cases = json.load(sys.stdin)
    for case in cases:
        for difference in itertools.islice(check(case), 12):
            print(case["path"] or "composed", difference)
    print(len(cases), "compared")


if __name__ == "__main__":
    main()
