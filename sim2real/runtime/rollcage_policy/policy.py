"""Runs an exported policy on ONNX Runtime. As a program, it checks the export against its test vectors."""

import json
import sys
from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

PADDING = -1
UNKNOWN = 0


class Fault(ValueError):
    """An input that the policy must not act on."""


class Policy:
    """One robot's policy, with its memory."""

    def __init__(self, folder: str | Path = Path(__file__).parent, seed: int = 0, device: str = "cpu") -> None:
        self.folder = Path(folder)
        options = onnxruntime.SessionOptions()
        # Further threads would spin between steps, and take the cores of the robot's other nodes.
        options.intra_op_num_threads = 1
        model = str(self.folder / "policy.onnx")
        self._session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
        self.manifest: dict[str, Any] = json.loads(self._session.get_modelmeta().custom_metadata_map["rollcage"])
        self._random = np.random.default_rng(seed)
        self.state = np.zeros(sum(part["size"] for part in self.manifest["state"]), np.float32)
        self.action = np.zeros(len(self.manifest["contract"]["action"]["names"]), np.float32)
        self._model: Any = None
        # Whether a pretrained model ran in the last step, which takes longer than a step does.
        self.has_paused = False
        if any(port["name"] == "chunk" for port in self.manifest["inputs"]):
            from rollcage import _native

            self._model = _native.Chunker(self.folder / "policy.safetensors", device)

    def reset(self) -> None:
        """Forgets the past."""
        self.state.fill(0)

    def step(self, inputs: Mapping[str, ArrayLike]) -> Array:
        """Returns the commands for one control step. Raises Fault, and changes nothing, if it cannot."""
        given = {port["name"]: self._checked(port, inputs) for port in self.manifest["inputs"]}
        outputs: list[Array] = self._session.run(None, {**given, "state": self.state})
        self.has_paused = self._model is not None and bool(outputs[3][0] and outputs[5][0])
        if self.has_paused:
            images = [(name.removeprefix("images."), values.tobytes()) for name, values in given.items()]
            chunk = self._model.chunk(outputs[4].tolist(), images, given["words"].tolist(), given["noise"].tolist())
            outputs = self._session.run(None, {**given, "chunk": np.array(chunk, np.float32), "state": self.state})
        commands, action, next_state, valid = outputs[:4]
        if not valid[0]:
            culprits = [name for name, values in given.items() if not np.isfinite(values).all()]
            raise Fault(f"{', '.join(culprits) or 'a term or an output of the policy'} is not finite")
        self.action, self.state = action, next_state
        return commands

    def words(self, sentence: str) -> Array:
        """The input `words` for an instruction. A word that training never had is 0."""
        if self._model is not None:
            try:
                return np.array(self._model.words(sentence), np.float32)
            except RuntimeError as error:
                raise Fault(str(error)) from None
        vocabulary = self.manifest["vocabulary"]
        if "tokenizer" in vocabulary:
            from tokenizers import Tokenizer

            tokenizer = Tokenizer.from_str(vocabulary["tokenizer"])
            tokenizer.no_padding()
            tokenizer.no_truncation()
            numbers = tokenizer.encode(sentence).ids
        else:
            known = {word: UNKNOWN + 1 + at for at, word in enumerate(vocabulary["words"])}
            words = ["".join(letters).lower() for is_word, letters in groupby(sentence, str.isalnum) if is_word]
            numbers = [known.get(word, UNKNOWN) for word in words]
        spare = vocabulary["length"] - len(numbers)
        if spare < 0 or not sentence.strip():
            raise Fault(f"the instruction must have from 1 to {vocabulary['length']} words")
        return np.array(numbers + [PADDING] * spare, np.float32)

    def _checked(self, port: dict[str, Any], inputs: Mapping[str, ArrayLike]) -> Array:
        name, shape = port["name"], tuple(port["shape"])
        if name == "noise" and name not in inputs:
            return self._random.standard_normal(shape, np.float32)
        if name == "chunk":
            return np.zeros(shape, np.float32)
        if name not in inputs:
            raise Fault(f"{name} is missing")
        values = np.atleast_1d(inputs[name])
        if values.shape != shape:
            raise Fault(f"{name} has the shape {values.shape}, and should have {shape}")
        if port["type"] == "uint8" and values.dtype != np.uint8:
            raise Fault(f"{name} is {values.dtype}, and should be uint8")
        return values.astype(port["type"])


def recorded_steps(policy: Policy) -> Array:
    """The test vectors: `first`, each input, `action` and `commands`."""
    manifest = policy.manifest
    inputs = [(port["name"], "u1" if port["type"] == "uint8" else "<f4", port["shape"]) for port in manifest["inputs"]]
    outputs = [("action", "<f4", policy.action.shape), ("commands", "<f4", (len(manifest["commands"]),))]
    return np.fromfile(policy.folder / "test_vectors.bin", np.dtype([("first", "<f4"), *inputs, *outputs]))


def check(policy: Policy) -> None:
    """Replays the steps that the trainer recorded, and fails unless this runtime does the same."""
    records, rules = recorded_steps(policy), policy.manifest["test_vectors"]
    if len(records) != rules["steps"]:
        sys.exit(f"FAILED: test_vectors.bin has {len(records)} of its {rules['steps']} steps")
    start = next(part["start"] for part in policy.manifest["state"] if part["name"] == "action")
    scales = np.abs(records["commands"]).max(axis=0).clip(min=1)
    wrong, largest = 0, 0.0
    for record in records:
        if record["first"]:
            policy.reset()
        commands = policy.step({port["name"]: record[port["name"]] for port in policy.manifest["inputs"]})
        error = float(np.abs(policy.action - record["action"]).max())
        largest = max(largest, error)
        wrong += max(error, (np.abs(commands - record["commands"]) / scales).max()) > rules["tolerance"]
        # The recorded sensors followed from the trainer's action. With its own, the policy would drift from them.
        policy.state[start : start + len(policy.action)] = record["action"]
    verdict = "FAILED" if wrong > rules["ties"] else "passed"
    print(f"{verdict}: {wrong} of {len(records)} steps differ; the largest difference in an action is {largest:.2e}")
    sys.exit(int(wrong > rules["ties"]))


def main() -> None:
    check(Policy())


if __name__ == "__main__":
    main()
