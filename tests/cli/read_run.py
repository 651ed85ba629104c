"""Reads a run with TensorBoard and safetensors, and checks that they see what its log says."""

import json
import sys
from pathlib import Path

import numpy as np
from safetensors import safe_open
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

run = Path(sys.argv[1])
rows = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
events = EventAccumulator(str(run)).Reload()
names = {name for row in rows for name in row if "/" in name}
assert set(events.Tags()["scalars"]) == names and {"rewards/near", "ends/diverged"} <= names
for name in names:
    expected = [(row["env_steps"], np.float32(row[name])) for row in rows if name in row]
    assert [(event.step, event.value) for event in events.Scalars(name)] == expected, name

with safe_open(run / f"checkpoints/iteration-{len(rows)}.safetensors", "numpy") as checkpoint:
    actor = json.loads(checkpoint.metadata()["rollcage"])["policy"]["contract"]["observations"][0]
    assert checkpoint.get_tensor("actor.network.hidden.0.weight").shape == (64, len(actor["normalizer"]["mean"]))
    assert checkpoint.get_tensor("actor.observations.mean").tolist() == actor["normalizer"]["mean"]
    assert checkpoint.get_tensor("env_steps") == rows[-1]["env_steps"]
    assert np.allclose(np.linalg.norm(checkpoint.get_tensor("env.base.orientation"), axis=1), 1, atol=1e-6)
