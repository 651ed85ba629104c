"""Has LeRobot write some datasets into a folder, and records what it sees in those and in ours.

The arguments are the folder and the names of our datasets in it.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.compute as pc
import pyarrow.parquet as pq
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from lerobot.datasets.utils import get_parquet_file_size_in_mb, serialize_dict
from lerobot.datasets.v30.convert_dataset_v21_to_v30 import convert_dataset
from lerobot.datasets.video_utils import encode_video_frames
from PIL import Image, ImageOps

FOLDER = Path(sys.argv[1])
INDICES = ["timestamp", "frame_index", "episode_index", "index", "task_index"]
SHAPE = (64, 96, 3)
LENGTHS = [7, 12, 5, 9]
FPS = 30
VIDEO = "observation.images.top"
FEATURES: dict[str, dict[str, Any]] = {
    "observation.state": {"dtype": "float32", "shape": (3,), "names": ["x", "y", "z"]},
    "action": {"dtype": "float64", "shape": (2,), "names": None},
    "observation.images.wrist": {"dtype": "image", "shape": SHAPE, "names": ["height", "width", "channels"]},
}
RARE_FEATURES: dict[str, dict[str, Any]] = {
    VIDEO: {"dtype": "video", "shape": SHAPE, "names": ["height", "width", "channels"]},
    "grid": {"dtype": "float32", "shape": (2, 3), "names": None},
    "next.done": {"dtype": "bool", "shape": (2,), "names": None},
    "steps": {"dtype": "int16", "shape": (2,), "names": None},
    "ticks": {"dtype": "uint32", "shape": (2,), "names": None},
    "remark": {"dtype": "string", "shape": (1,), "names": None},
}
random = np.random.default_rng(0)


def picture() -> np.ndarray:
    """Blocks of random colours, which video keeps well enough to tell one frame from another."""
    return random.integers(0, 256, (4, 6, 3), np.uint8).repeat(16, 0).repeat(16, 1)


def value(feature: dict[str, Any]) -> Any:
    if feature["dtype"] in ("image", "video"):
        return picture()
    if feature["dtype"] == "string":
        return "fine"
    low, high = {"bool": (0, 2), "uint32": (0, 2**32)}.get(feature["dtype"], (-900, 900))
    scale = 7 if feature["dtype"].startswith("float") else 1
    return (random.integers(low, high, feature["shape"]) / scale).astype(feature["dtype"])


def record(name: str, features: dict[str, dict[str, Any]]) -> None:
    dataset = LeRobotDataset.create(name, FPS, features, root=FOLDER / name, metadata_buffer_size=3)
    for episode, length in enumerate(LENGTHS):
        for frame in range(length):
            task = f"task {(episode + (frame > 3)) % 3} für dich"
            dataset.add_frame({key: value(feature) for key, feature in features.items()} | {"task": task})
        dataset.save_episode()
    dataset.finalize()


def lay_out_as_v21(root: Path) -> None:
    """Splits a dataset into the files of v2.1, and gives it a video in H.264."""
    dataset = LeRobotDataset(root.name, root=root)
    rows = pq.read_table(root / "data/chunk-000/file-000.parquet")
    lines: dict[str, list[dict[str, Any]]] = {
        "tasks": [{"task_index": index, "task": task} for index, task in enumerate(dataset.meta.tasks.index)],
        "episodes": [{key: row[key] for key in ("episode_index", "tasks", "length")} for row in dataset.meta.episodes],
        "episodes_stats": [{"episode_index": n, "stats": serialize_dict(dataset.meta.stats)} for n in range(4)],
    }
    info = dataset.meta.info | {
        "codebase_version": "v2.1",
        "total_chunks": 1,
        "total_videos": len(LENGTHS),
        "data_path": "data/chunk-{episode_chunk:03d}/episode_{episode_index:06d}.parquet",
        "video_path": "videos/chunk-{episode_chunk:03d}/{video_key}/episode_{episode_index:06d}.mp4",
    }
    info["features"][VIDEO] = RARE_FEATURES[VIDEO]
    shutil.rmtree(root)
    for folder in ("meta", "data/chunk-000"):
        (root / folder).mkdir(parents=True)
    (root / "meta/info.json").write_text(json.dumps(info))
    for name, entries in lines.items():
        (root / f"meta/{name}.jsonl").write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    for episode, length in enumerate(LENGTHS):
        place = {"episode_chunk": 0, "episode_index": episode, "video_key": VIDEO}
        pq.write_table(rows.filter(pc.field("episode_index") == episode), root / info["data_path"].format(**place))
        frames = FOLDER / f"frames-{episode}"
        frames.mkdir()
        for frame in range(length):
            Image.fromarray(picture()).save(frames / f"frame-{frame:06d}.png")
        encode_video_frames(frames, root / info["video_path"].format(**place), FPS, vcodec="h264", g=6)


def look(name: str) -> LeRobotDataset:
    """Writes NAME.json, with every frame as LeRobot's loader gives it."""
    dataset = LeRobotDataset(name, root=FOLDER / name)
    episodes: list[dict[str, Any]] = [{"tasks": [], "numbers": {}, "images": {}} for _ in dataset.meta.episodes]
    for index in range(len(dataset)):
        item = dataset[index]
        episode = episodes[item["episode_index"].item()]
        assert item["index"] == index and item["frame_index"] == len(episode["tasks"])
        episode["tasks"].append(item["task"])
        for key, feature in dataset.features.items():
            if key in dataset.meta.camera_keys:
                pixels = (item[key] * 255).round().int().permute(1, 2, 0)
                episode["images"].setdefault(key, []).extend(pixels.flatten().tolist())
            elif key not in INDICES and feature["dtype"] != "string":
                episode["numbers"].setdefault(key, []).extend(item[key].float().flatten().tolist())
    (FOLDER / f"{name}.json").write_text(json.dumps(episodes))
    return dataset


def check_statistics(dataset: LeRobotDataset) -> None:
    """Those of the whole dataset and of its first episode must be NumPy's, in LeRobot's shapes."""
    episodes = json.loads((FOLDER / f"{dataset.repo_id}.json").read_text())
    first = pq.read_table(dataset.root / "meta/episodes/chunk-000/file-000.parquet").to_pylist()[0]
    assert set(dataset.meta.stats) == set(dataset.features)
    for kind, scale, tail in [("numbers", 1, ()), ("images", 255, (1, 1))]:
        for key in episodes[0][kind]:
            size = dataset.features[key]["shape"][-1]
            parts = [np.reshape(episode[kind][key], (-1, size)) / scale for episode in episodes]
            for name in ("min", "max", "mean", "std"):
                expected = getattr(np, name)(np.concatenate(parts), axis=0).reshape(size, *tail)
                np.testing.assert_allclose(dataset.meta.stats[key][name], expected, atol=1e-12, strict=True)
            for percent in (1, 10, 50, 90, 99):
                expected = np.percentile(parts[0], percent, axis=0).reshape(size, *tail)
                np.testing.assert_allclose(first[f"stats/{key}/q{percent:02}"], expected, atol=1e-12, strict=True)


for ours in sys.argv[2:]:
    check_statistics(look(ours))

record("theirs", FEATURES | RARE_FEATURES)
look("theirs")

record("converted", FEATURES)
lay_out_as_v21(FOLDER / "converted")
sizes = [get_parquet_file_size_in_mb(file) for file in sorted((FOLDER / "converted").glob("data/*/*.parquet"))]
# Two episodes to a file.
convert_dataset("converted", data_file_size_in_mb=sum(sizes[:3]), root=FOLDER, push_to_hub=False)
look("converted")

large = Image.fromarray(random.integers(0, 256, (480, 640, 3), np.uint8))
(FOLDER / "large.bytes").write_bytes(large.tobytes())
(FOLDER / "padded.bytes").write_bytes(ImageOps.pad(large, (224, 224), Image.Resampling.BILINEAR).tobytes())
