"""From an Image message to the bytes that the policy saw in training."""

from typing import Any

import numpy as np

from .policy import Array, Fault

# Each encoding's bytes a pixel, and where its red, green and blue are.
COLORS = {"rgb8": (3, [0, 1, 2]), "bgr8": (3, [2, 1, 0]), "rgba8": (4, [0, 1, 2]), "bgra8": (4, [2, 1, 0])}
# Each encoding's type, and its unit in m.
DISTANCES = {"32FC1": ("f4", 1.0), "16UC1": ("u2", 0.001), "mono16": ("u2", 0.001)}


def convert(message: Any, image: dict[str, Any]) -> Array:
    """`image` is the contract's entry."""
    height, width, depth = image["shape"]
    if message.height < 1 or abs(message.width * height / (message.height * width) - 1) > 0.02:
        raise Fault(f"it is {message.width} by {message.height}, and needs the proportions of {width} by {height}")
    encoding = image["encoding"]
    known = {"srgb": list(COLORS), "distance": list(DISTANCES)}.get(encoding["kind"], [f"8UC{depth}"])
    if message.encoding not in known:
        raise Fault(f"its encoding is {message.encoding!r}, and should be {' or '.join(known)}")

    if encoding["kind"] == "srgb":
        size, order = COLORS[message.encoding]
        colors = _pixels(message, size)[..., order].astype(np.float32)
        return np.rint(_average(_average(colors, height, 0), width, 1)).astype(np.uint8)
    if encoding["kind"] != "distance":
        return _nearest(_pixels(message, depth), height, width)
    kind, unit = DISTANCES[message.encoding]
    number = np.dtype(kind).newbyteorder(">" if message.is_bigendian else "<")
    distances = _nearest(_pixels(message, number.itemsize), height, width).view(number)[..., 0] * unit
    # Zero, NaN and infinity are how depth cameras say that they saw nothing.
    full = 256**depth - 1
    counts = np.where(distances > 0, np.rint(distances / encoding["step_m"]).clip(max=full), full).astype(np.uint32)
    return np.stack([counts >> (8 * byte) for byte in reversed(range(depth))], axis=-1).astype(np.uint8)


def _pixels(message: Any, size: int) -> Array:
    data = np.frombuffer(message.data, np.uint8)
    if len(data) != message.height * message.step or message.step < message.width * size:
        raise Fault("its data do not have the size that it states")
    return data.reshape(message.height, -1)[:, : message.width * size].reshape(message.height, message.width, size)


def _nearest(pixels: Array, height: int, width: int) -> Array:
    rows, columns = (
        (2 * np.arange(new) + 1) * pixels.shape[axis] // (2 * new) for axis, new in enumerate([height, width])
    )
    return np.ascontiguousarray(pixels[np.ix_(rows, columns)])


def _average(pixels: Array, size: int, axis: int) -> Array:
    starts = np.arange(size) * pixels.shape[axis] // size
    counts = np.diff(starts, append=pixels.shape[axis]).clip(min=1)
    shape = [-1 if other == axis else 1 for other in range(3)]
    return np.asarray(np.add.reduceat(pixels, starts, axis) / counts.reshape(shape))
