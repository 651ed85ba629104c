"""Prints the messages of an MCAP file as JSON, by topic, as rosbags reads them with its own types of ROS 2 Jazzy."""

import dataclasses
import json
import sys
from pathlib import Path

import numpy as np
from rosbags.rosbag2 import Reader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore


def plain(value):
    if dataclasses.is_dataclass(value):
        fields = (field.name for field in dataclasses.fields(value) if not field.name.startswith("_"))
        return {name: plain(getattr(value, name)) for name in fields}
    if isinstance(value, np.ndarray):
        return np.nan_to_num(value).tolist()
    return [plain(item) for item in value] if isinstance(value, list) else value


store, topics = get_typestore(Stores.ROS2_JAZZY), {}
with Reader(Path(sys.argv[1])) as reader:
    for connection in reader.connections:
        for name, definition in get_types_from_msg(connection.msgdef.data, connection.msgtype).items():
            assert definition == store.fielddefs[name], f"{name} is not that of ROS 2"
    for connection, _, data in reader.messages():
        topics.setdefault(connection.topic, []).append(plain(store.deserialize_cdr(data, connection.msgtype)))
print(json.dumps(topics))
