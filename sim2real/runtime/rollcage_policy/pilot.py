"""Decides what the robot is sent: nothing yet, a ramp, the policy's commands, or those of safe mode."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .frames import Frames
from .policy import Array, Fault, Policy
from .readers import Inputs, Reader

# A sensor is stale after this many of its periods, if that is longer than the timeout.
STALE_PERIODS = 2.5


@dataclass
class Settings:
    frames: Frames
    safe_mode: str
    timeout: float
    ramp_time: float


class Pilot:
    """All times are in s, on the node's clock. `status` is what it is doing, and why."""

    def __init__(self, policy: Policy, settings: Settings) -> None:
        if settings.safe_mode not in ("stop", "silent"):
            raise ValueError(f'safe_mode must be "stop" or "silent", not {settings.safe_mode!r}')
        if not (settings.timeout > 0 and settings.ramp_time >= 0):
            raise ValueError("timeout must be positive, and ramp_time must not be negative")
        self.policy, self.settings = policy, settings
        self.readers = [Reader(wiring, settings.frames, policy.words) for wiring in policy.manifest["ros"]["readers"]]
        orders = policy.manifest["commands"]
        self._rest = np.array([order["rest"] for order in orders])
        self._stop = np.array([np.nan if order["stop"] is None else order["stop"] for order in orders])
        self._positions = [at for at, order in enumerate(orders) if order["kind"] == "position"]
        # For each topic's part: when it last came, and its stamp. For each topic: what was wrong with its last message.
        self._arrivals: dict[tuple[str, str], tuple[float, float]] = {}
        self._faults: dict[str, str] = {}
        self._now = -np.inf
        self.inputs: Inputs = {}
        self.reset()

    def reset(self) -> None:
        """Leaves safe mode, and starts again from waiting."""
        self.policy.reset()
        self.status = "waiting"
        self._start: tuple[float, Array] | None = None
        self._sent: Array = self._rest

    @property
    def is_safe(self) -> bool:
        return self.status.startswith("safe")

    def fail(self, reason: str) -> None:
        """Enters safe mode, if the robot has been sent anything."""
        if self._start is None:
            self.status = f"waiting: {reason}"
        elif not self.is_safe:
            self.status = f"safe: {reason}"
            self._sent = np.where(np.isnan(self._stop), self._measured(self._sent), self._stop)

    def receive(self, reader: Reader, message: Any, now: float) -> None:
        try:
            parts = reader.read(message)
        except Fault as fault:
            self._faults[reader.topic] = f"{reader.topic}: {fault}"
            self.fail(self._faults[reader.topic])
            return
        if parts:
            self._faults.pop(reader.topic, None)
        is_stamped = hasattr(message, "header") and reader.wiring["period_s"] is not None
        stamp = message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec if is_stamped else 0.0
        for part in parts:
            last = self._arrivals.get((reader.topic, part), (now, 0.0))[1]
            if 0 < stamp < last - self._limit(reader):
                self.fail(f"the stamps of {reader.topic} jumped backwards")
            # A driver that has frozen may go on sending its last reading.
            if stamp == 0 or stamp != last:
                self._arrivals[reader.topic, part] = (now, stamp)

    def tick(self, now: float) -> Array | None:
        """Takes one control step. Returns the commands to send, if any."""
        if now < self._now:
            self.fail("the clock jumped backwards")
            self._arrivals = {key: came for key, came in self._arrivals.items() if self._is_latched(key[0])}
        self._now = now
        try:
            self._gather(now)
            if not self.is_safe:
                self._sent = self._command(now)
        except Fault as fault:
            self.fail(str(fault))
        if self._start is None or (self.is_safe and self.settings.safe_mode == "silent"):
            return None
        return self._sent

    def excuse(self, pause: float) -> None:
        """Does not count against the sensors a time in which the node could not listen."""
        self._arrivals = {key: (came + pause, stamp) for key, (came, stamp) in self._arrivals.items()}

    def _is_latched(self, topic: str) -> bool:
        return any(reader.topic == topic and reader.wiring["period_s"] is None for reader in self.readers)

    def _limit(self, reader: Reader) -> float:
        period = reader.wiring["period_s"]
        return np.inf if period is None else float(max(self.settings.timeout, STALE_PERIODS * period))

    def _gather(self, now: float) -> None:
        for reader in self.readers:
            if reader.topic in self._faults:
                raise Fault(self._faults[reader.topic])
            for part in reader.parts:
                what = f"{reader.topic} for {part}" if part else reader.topic
                if (reader.topic, part) not in self._arrivals:
                    raise Fault(f"nothing has come on {what}")
                if now - self._arrivals[reader.topic, part][0] > self._limit(reader):
                    raise Fault(f"nothing new has come on {what} for {self._limit(reader):.3g} s")
            self.inputs.update(reader.inputs())
        placed = [reader for reader in self.readers if reader.wiring["message"] in ("Odometry", "PoseStamped")]
        if len({reader.frame_id for reader in placed} - {""}) > 1:
            raise Fault(
                "these are in different frames: " + ", ".join(f"{one.topic} in {one.frame_id}" for one in placed)
            )

    def _measured(self, commands: Array) -> Array:
        """The commands, with each joint's position as it was last measured."""
        commands = commands.copy()
        if self._positions:
            commands[self._positions] = self.inputs["pose"]
        return commands

    def _command(self, now: float) -> Array:
        began, pose = self._start or (now, self._measured(self._rest))
        if self._positions and now - began < self.settings.ramp_time:
            share = (now - began) / self.settings.ramp_time
            self.status, commands = "ramping", pose + (self._rest - pose) * share * share * (3 - 2 * share)
        else:
            commands = self.policy.step(self.inputs)
            self.status = "running"
        self._start = (began, pose)
        return np.asarray(commands)
