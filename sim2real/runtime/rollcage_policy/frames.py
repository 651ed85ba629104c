"""From a message's vectors and rotations to the policy's: z up, x forward, and quaternions w, x, y, z."""

from typing import Any

import numpy as np

from .policy import Array, Fault

HALF = np.sqrt(0.5)


def product(first: Array, second: Array) -> Array:
    (a, u), (b, v) = (first[0], first[1:]), (second[0], second[1:])
    return np.array([a * b - u @ v, *(a * v + b * u + np.cross(u, v))])


def matrix(orientation: Array) -> Array:
    w, x, y, z = orientation
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
        ]
    )


class Frames:
    """The conventions of the robot's messages: "enu" as in ROS, or "ned" as in PX4."""

    def __init__(self, name: str) -> None:
        if name not in ("enu", "ned"):
            raise ValueError(f'frames must be "enu" or "ned", not {name!r}')
        self.is_ned = name == "ned"

    def world(self, vector: Any) -> Array:
        return np.array([vector.y, vector.x, -vector.z] if self.is_ned else [vector.x, vector.y, vector.z])

    def body(self, vector: Any) -> Array:
        return np.array([vector.x, -vector.y, -vector.z] if self.is_ned else [vector.x, vector.y, vector.z])

    def orientation(self, quaternion: Any) -> Array:
        """Of a rotation's two quaternions, the one whose w is not negative."""
        turn = np.array([quaternion.w, quaternion.x, quaternion.y, quaternion.z])
        length = np.linalg.norm(turn)
        if not 0.9 < length < 1.1:
            raise Fault(f"its quaternion has the length {length:.3g}")
        if self.is_ned:
            turn = product(product(np.array([0, HALF, HALF, 0]), turn), np.array([0, 1, 0, 0]))
        return np.asarray(turn / np.copysign(length, turn[0]))
