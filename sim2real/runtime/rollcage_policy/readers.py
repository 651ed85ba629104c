"""From messages to the policy's inputs."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import images
from .frames import Frames, matrix
from .policy import Array, Fault

Inputs = dict[str, Array]


class Reader:
    """One topic. It keeps the latest of each of its parts: its joints, or else the whole message."""

    def __init__(self, wiring: dict[str, Any], frames: Frames, words: Callable[[str], Array]) -> None:
        self.wiring, self.frames, self._words = wiring, frames, words
        self.topic: str = wiring["topic"]
        self.feeds: list[dict[str, Any]] = wiring["feeds"]
        self.parts: list[str] = list(dict.fromkeys(joint for feed in self.feeds for joint in feed["joints"]))
        if wiring["message"] != "JointState":
            self.parts = [""]
        self._latest: dict[str, Inputs] = {}
        self.frame_id = ""

    def read(self, message: Any) -> list[str]:
        """Takes a message in, and returns the parts that it had. Raises Fault if it is unsound."""
        parts = self._joints(message) if self.wiring["message"] == "JointState" else {"": self._whole(message)}
        for part, inputs in parts.items():
            for name, values in inputs.items():
                if not np.isfinite(values).all():
                    raise Fault(f"{name} is not finite" + (f" for {part}" if part else ""))
        self._latest.update(parts)
        self.frame_id = message.header.frame_id if hasattr(message, "header") else ""
        return list(parts)

    def inputs(self) -> Inputs:
        """The latest values. Every part must have come."""
        if "" in self._latest:
            return self._latest[""]
        return {
            feed["input"]: np.array([self._latest[joint][feed["field"]] for joint in feed["joints"]])
            for feed in self.feeds
        }

    def _joints(self, message: Any) -> dict[str, Inputs]:
        """An arm and its gripper often publish apart, so a message need not have every joint."""
        parts: dict[str, Inputs] = {}
        for at, joint in enumerate(message.name):
            for field in (feed["field"] for feed in self.feeds if joint in feed["joints"]):
                values = getattr(message, field)
                if len(values) != len(message.name):
                    raise Fault(f"its {field} has {len(values)} values for {len(message.name)} joints")
                parts.setdefault(joint, {})[field] = np.array(values[at])
        return parts

    def _whole(self, message: Any) -> Inputs:
        kind = self.wiring["message"]
        if kind in ("Imu", "Odometry"):
            field = self._imu if kind == "Imu" else self._odometry
            return {feed["input"]: np.ravel(field(message, feed["field"])) for feed in self.feeds}
        if kind == "Twist":
            parts = {"linear": self.frames.body(message.linear)[:2], "angular": self.frames.body(message.angular)[2:]}
            return {feed["input"]: parts[feed["field"]] for feed in self.feeds}
        if kind == "PoseStamped":
            values = self.frames.world(message.pose.position)
        elif kind == "LaserScan":
            values = self._ranges(message)
        elif kind == "Image":
            values = images.convert(message, self.wiring["image"])
        elif kind == "String":
            values = self._words(message.data)
        else:
            values = np.array(message.data)
            if len(values) != self.wiring["size"]:
                raise Fault(f"it has {len(values)} values, and should have {self.wiring['size']}")
        return {self.feeds[0]["input"]: values}

    def _imu(self, message: Any, field: str) -> Array:
        part = {"angular_velocity": field, "acceleration": "linear_acceleration"}.get(field, "orientation")
        if getattr(message, f"{part}_covariance")[0] == -1:
            raise Fault(f"it says that it has no {part}")
        if part != "orientation":
            return self.frames.body(getattr(message, part))
        orientation = self.frames.orientation(message.orientation)
        return orientation if field == "orientation" else -matrix(orientation)[2]

    def _odometry(self, message: Any, field: str) -> Any:
        pose, twist = message.pose.pose, message.twist.twist
        orientation = self.frames.orientation(pose.orientation)
        rotation, linear, angular = matrix(orientation), self.frames.body(twist.linear), self.frames.body(twist.angular)
        return {
            "position": self.frames.world(pose.position),
            "orientation": orientation,
            "rotation": rotation,
            "down": -rotation[2],
            "velocity": rotation @ linear,
            "body_velocity": linear,
            "angular_velocity": angular,
            "world_angular_velocity": rotation @ angular,
            "speed": np.hypot(linear[0], linear[1]),
            "slip": np.arctan2(linear[1], linear[0]),
            "heading": np.arctan2(rotation[1, 0], rotation[0, 0]),
            "yaw_rate": angular[2],
        }[field]

    def _ranges(self, message: Any) -> Array:
        """For each direction of training, the nearest return about it. A ray with no valid return is a miss."""
        ranges, near, far = np.array(message.ranges, float), self.wiring["near"], self.wiring["far"]
        if np.isnan(ranges).all():
            raise Fault("it has no ray that is a number")
        angles = (message.angle_min + message.angle_increment * np.arange(len(ranges))) * (
            -1 if self.frames.is_ned else 1
        )
        is_valid = (ranges > 0) & (ranges >= message.range_min) & (ranges <= message.range_max)
        ranges = np.where(is_valid, ranges, np.where(np.isneginf(ranges), near, far))
        gaps = np.abs((angles - np.array(self.wiring["angles"])[:, None] + np.pi) % (2 * np.pi) - np.pi)
        is_within = gaps <= 0.5001 * max(self.wiring["width"], abs(message.angle_increment))
        if not is_within.any(axis=1).all():
            raise Fault("it does not cover the directions that the policy was trained on")
        return np.asarray(np.where(is_within, ranges, far).min(axis=1).clip(near, far))
