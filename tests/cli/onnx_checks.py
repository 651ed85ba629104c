"""What the tests ask of an ONNX export: `agree FOLDER`, `behave FOLDER` or `scale FOLDER`."""

import json
import sys
from itertools import product
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

command, folder = sys.argv[1], Path(sys.argv[2])
sys.path.insert(0, str(folder))
import policy as exported  # noqa: E402

if command == "agree":
    onnx.checker.check_model(folder / "policy.onnx", full_check=True)

policy = exported.Policy()
records = exported.recorded_steps(policy)


def inputs(step):
    return {port["name"]: records[step][port["name"]].copy() for port in policy.manifest["inputs"]}


def part(name):
    found = next(part for part in policy.manifest["state"] if part["name"] == name)
    return policy.state[found["start"] :][: found["size"]]


if command == "agree":
    assert policy.manifest == json.loads((folder / "manifest.json").read_text())
    assert policy.manifest["contract"]["observations"][0]["normalizer"] is not None
    free = records["action"][np.abs(records["action"]) < 1]
    assert free.std() > 0.02 and free.size > records["action"].size / 10, (free.std(), free.size)
    if policy.manifest["vocabulary"]:
        forms = ["Put the {} in the {}", "place the {} into the {}", "move the {} to the {}"]
        forms.append("pick up the {} and drop it in the {}")
        sentences = [form.format(*pair) for form in forms for pair in product(("cube", "ball"), ("tray", "box"))]
        said = {policy.words(sentence).tobytes() for sentence in sentences}
        assert len(said) >= 4 and {words.tobytes() for words in records["words"]} <= said
    exported.check(policy)

if command == "behave":
    # Pitfall E4: oldest first, and filled with the first value.
    for step, gyro in enumerate([[1, 2, 3], [-2, 0, 2], [8, 1, 1]]):
        policy.step(inputs(step) | {"sensor.gyro": gyro})
        expected = [[[1, 2, 3]] * 3, [[1, 2, 3], [1, 2, 3], [-2, 0, 2]], [[1, 2, 3], [-2, 0, 2], [4, 1, 1]]][step]
        assert part("gyro.history").tolist() == (np.ravel(expected) / 4).tolist()

    # A clip would hide these, so the model itself must refuse them.
    session, state = onnxruntime.InferenceSession(folder / "policy.onnx"), policy.state.copy()
    for name in inputs(0):
        for value in (np.nan, np.inf):
            given = inputs(3)
            given[name][0] = value
            commands, _, next_state, valid = session.run(None, given | {"state": state})
            assert valid[0] == 0 and np.isnan(commands).all() and (next_state == state).all(), name
    for given, reason in [
        (inputs(3) | {"sensor.gyro": [0, np.nan, 0]}, "sensor.gyro is not finite"),
        (inputs(3) | {"sensor.gyro": [0, 0]}, "should have (3,)"),
        ({}, "is missing"),
    ]:
        try:
            policy.step(given)
            sys.exit(f"it acted though {reason}")
        except exported.Fault as fault:
            assert reason in str(fault) and (policy.state == state).all()

if command == "scale":
    # Pitfall E6, with inputs so wild that an output goes beyond its clip.
    reached = set()
    for step, noise in enumerate(np.random.default_rng(0).normal(0, 100, (50, 2))):
        commands = policy.step(inputs(step) | {"joints.position": noise, "joints.velocity": noise[::-1]})
        assert np.allclose(commands, 0.8 + 0.25 * policy.action) and (part("action") == policy.action).all()
        reached |= {round(float(command), 6) for command in commands}
    assert max(reached) == 1.05, max(reached)
