"""The ROS 2 node: topics, parameters and timing around a Pilot."""

import importlib
import sys
import time
from collections import deque
from functools import partial
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, qos_profile_sensor_data
from rosgraph_msgs.msg import Clock as ClockMessage
from std_msgs.msg import String, UInt32
from std_srvs.srv import Trigger

from .frames import Frames
from .pilot import Pilot, Settings
from .policy import Policy
from .readers import Reader
from .writers import Writer

PACKAGES = {
    "AckermannDrive": "ackermann_msgs",
    "Float64MultiArray": "std_msgs",
    "JointTrajectory": "trajectory_msgs",
    "Odometry": "nav_msgs",
    "PoseStamped": "geometry_msgs",
    "String": "std_msgs",
    "Twist": "geometry_msgs",
}
RELIABLE = QoSProfile(depth=16)
LATCHED = QoSProfile(depth=16, durability=DurabilityPolicy.TRANSIENT_LOCAL)
# In lockstep, the wall-clock seconds that a step's messages may come after its clock.
PATIENCE = 5.0


def message_type(name: str) -> Any:
    return getattr(importlib.import_module(f"{PACKAGES.get(name, 'sensor_msgs')}.msg"), name)


class PolicyNode(Node):
    def __init__(self) -> None:
        super().__init__("policy")
        policy = Policy(seed=self._parameter("seed", 0), device=self._parameter("device", "cpu"))
        manifest, frames = policy.manifest, Frames(self._parameter("frames", "enu"))
        safe_mode = self._parameter("safe_mode", manifest["ros"]["safe_mode"])
        times = self._parameter("timeout", 0.08), self._parameter("ramp_time", 1.0)
        self._pilot = Pilot(policy, Settings(frames, safe_mode, *times))

        wirings = manifest["ros"]["writers"]
        if self._parameter("as_array", False):
            everything = list(range(len(manifest["commands"])))
            wirings = [{"topic": "commands", "message": "Float64MultiArray", "kind": "", "commands": everything}]
        self._outlets = [
            (
                Writer(wiring, manifest, frames),
                self.create_publisher(message_type(wiring["message"]), wiring["topic"], 1),
            )
            for wiring in wirings
        ]
        self._status = self.create_publisher(String, "~/status", LATCHED)
        self._said = ""
        self._episode: int | None = None
        self.create_service(Trigger, "~/reset", self._reset)

        if self._parameter("lockstep", False):
            self._start_lockstep()
            return
        for reader in self._pilot.readers:
            kind, receive = message_type(reader.wiring["message"]), partial(self._receive, reader)
            self.create_subscription(kind, reader.topic, receive, qos_profile_sensor_data)
            # A goal or an instruction may have been sent once, before this node started.
            if reader.wiring["period_s"] is None:
                self.create_subscription(kind, reader.topic, receive, LATCHED)
        self.create_subscription(UInt32, "episode", self._begin, RELIABLE)
        self.create_timer(1 / manifest["rate_hz"], self._tick_in_time)

    def _parameter(self, name: str, default: Any) -> Any:
        """A whole number will do for a real one."""
        about = ParameterDescriptor(read_only=True, dynamic_typing=isinstance(default, float))
        return type(default)(self.declare_parameter(name, default, about).value)

    def _now(self) -> float:
        return float(1e-9 * self.get_clock().now().nanoseconds)

    def _receive(self, reader: Reader, message: Any) -> None:
        self._pilot.receive(reader, message, self._now())

    def _begin(self, message: Any) -> None:
        """The bridge numbers its episodes."""
        if self._episode not in (None, message.data):
            self._pilot.reset()
        self._episode = message.data

    def _reset(self, _request: Any, response: Any) -> Any:
        self._pilot.reset()
        response.success = True
        return response

    def _tick_in_time(self) -> None:
        began, self._pilot.policy.has_paused = self._now(), False
        self._tick(began)
        if self._pilot.policy.has_paused:
            # The step's own time still counts, so that a sensor that has stopped is noticed.
            self._pilot.excuse(max(0.0, self._now() - began - 1 / self._pilot.policy.manifest["rate_hz"]))

    def _tick(self, now: float) -> None:
        commands = self._pilot.tick(now)
        if commands is not None:
            speed = 0.0 if self._pilot.is_safe else float(self._pilot.inputs.get("speed", [0.0])[0])
            for writer, publisher in self._outlets:
                publisher.publish(writer.fill(publisher.msg_type(), commands, speed))
        if self._pilot.status != self._said:
            self._said = self._pilot.status
            self._status.publish(String(data=self._said))
            if self._pilot.is_safe:
                self.get_logger().error(self._said)
            else:
                self.get_logger().info(self._said)

    def _start_lockstep(self) -> None:
        """The bridge sends one message on every topic for each step, and then waits for the commands."""
        kinds = {reader.topic: message_type(reader.wiring["message"]) for reader in self._pilot.readers}
        kinds |= {"episode": UInt32, "/clock": ClockMessage}
        self._queues: dict[str, deque[Any]] = {topic: deque(maxlen=16) for topic in kinds}
        self._stepped: float | None = None
        for topic, kind in kinds.items():
            self.create_subscription(kind, topic, partial(self._queue, topic), LATCHED)
        self.create_timer(0.1, self._try_step, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def _queue(self, topic: str, message: Any) -> None:
        self._queues[topic].append(message)
        if topic == "/clock" and self._stepped is not None:
            self._stepped = time.monotonic()
        self._try_step()

    def _try_step(self) -> None:
        if not self._queues["/clock"]:
            return
        missing = [topic for topic, queue in self._queues.items() if not queue]
        if self._stepped is None:
            if missing or not all(publisher.get_subscription_count() for _, publisher in self._outlets):
                return
        elif missing and not self._pilot.is_safe:
            if time.monotonic() - self._stepped < PATIENCE:
                return
            self._pilot.fail(f"nothing has come on {', '.join(missing)} for this step")
        messages = {topic: queue.popleft() for topic, queue in self._queues.items() if queue}
        now = messages["/clock"].clock.sec + 1e-9 * messages["/clock"].clock.nanosec
        # In safe mode a step waits for nothing, so the topics may no longer be in step with one another.
        if not self._pilot.is_safe:
            self._begin(messages["episode"])
            for reader in self._pilot.readers:
                self._pilot.receive(reader, messages[reader.topic], now)
        self._stepped = time.monotonic()
        self._tick(now)


def main() -> None:
    rclpy.init()
    try:
        rclpy.spin(PolicyNode())
    except (KeyboardInterrupt, ExternalShutdownException):
        pass
    except ValueError as error:
        sys.exit(f"error: {error}")
    finally:
        rclpy.try_shutdown()
