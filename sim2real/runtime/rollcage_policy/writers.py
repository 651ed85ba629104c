"""From the policy's commands to messages."""

from typing import Any

from .frames import Frames
from .policy import Array

TRAJECTORY_FIELDS = {"position": "positions", "velocity": "velocities", "effort": "effort"}


class Writer:
    """One topic."""

    def __init__(self, wiring: dict[str, Any], manifest: dict[str, Any], frames: Frames) -> None:
        self.wiring, self._period, self._sign = wiring, 1 / manifest["rate_hz"], -1.0 if frames.is_ned else 1.0
        self._names = [manifest["commands"][at]["name"] for at in wiring["commands"]]

    def fill(self, message: Any, commands: Array, speed: float) -> Any:
        """Fills in a new message. `speed` is a car's, in m/s."""
        values, kind = [float(commands[at]) for at in self.wiring["commands"]], self.wiring["kind"]
        if kind == "twist":
            message.linear.x, message.angular.z = values[0], self._sign * values[1]
        elif kind == "car":
            message.steering_angle, message.acceleration = self._sign * values[0], abs(values[1])
            message.speed = max(0.0, speed + values[1] * self._period)
        elif kind == "rates":
            message.data = [values[0], values[1], self._sign * values[2], self._sign * values[3]]
        elif kind in TRAJECTORY_FIELDS:
            from trajectory_msgs.msg import JointTrajectoryPoint

            # With no stamp a trajectory starts when it arrives.
            point = JointTrajectoryPoint(**{TRAJECTORY_FIELDS[kind]: values})
            point.time_from_start.sec, point.time_from_start.nanosec = divmod(round(self._period * 1e9), 10**9)
            message.joint_names, message.points = self._names, [point]
        else:
            message.data = values
        return message
