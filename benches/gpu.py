"""Runs Rollcage and its peers one after another on the first NVIDIA GPU, and prints the figures.

It needs the packages of `requirements.txt`, with JAX and PyTorch for CUDA. Each of our figures is the median of three
runs, after one that compiles the kernels. A peer runs once, and times itself after its own compilation.
"""

import argparse
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from compare import CORPUS, LIKE_CRAZYFLOW, LIKE_RSL_RL, ours, run, sizes, spread

HERE = Path(__file__).parent
REPEATS = 3
WORLDS = (4096, 65_536)
BARKOUR = str(CORPUS / "mjcf/google_barkour_vb/scene_mjx.xml")
EPISODE = ["--noise", "0.3", "--episode", "1000"]

Measure = Callable[[], float]


def bench(binary: str, job: list[str], worlds: int, key: str, settings: list[str]) -> Measure:
    length = ["--steps", EPISODE[-1]] if "--episode" in job else ["--seconds", "0.3"]
    arguments = [*job, "--device", "cuda", "--worlds", str(worlds), *length]
    return lambda: float(ours(binary, "bench", arguments, settings)[f"{key}_per_s"])


def report(rows: list[tuple[str, Measure, list[str]]]) -> None:
    """Each row is a title, our measure, and a peer's script with its arguments or nothing."""
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda row: row[1](), rows))
    peers: dict[tuple[str, ...], float] = {}
    for title, measure, peer in rows:
        speeds = [measure() for _ in range(REPEATS)]
        print(f"{title}: {spread(speeds)}")
        if peer:
            if tuple(peer) not in peers:
                peers[tuple(peer)] = run([sys.executable, str(HERE / peer[0]), *peer[1:]])["steps_per_s"]
            theirs = peers[tuple(peer)]
            print(f"  {peer[0].removesuffix('_peer.py')} {theirs / 1e6:,.2f} M/s, ratio {median(speeds) / theirs:.1f}")


def physics(binary: str) -> None:
    commands = {"held": ["simulation.control_rate=5", "simulation.physics_rate=500"], "new at every step": []}
    report(
        [
            (
                f"Quadrotor, a command {title}, {worlds} worlds",
                bench(binary, ["quadrotor-hover"], worlds, "physics_steps", [*LIKE_CRAZYFLOW, *settings]),
                ["crazyflow_peer.py", "--device", "gpu", "--worlds", str(worlds)],
            )
            for worlds in WORLDS
            for title, settings in commands.items()
        ]
    )


def articulated(binary: str) -> None:
    report(
        [
            (
                f"Barkour, {worlds} worlds",
                bench(binary, [BARKOUR, *EPISODE], worlds, "physics_steps", []),
                ["mjx_peer.py", BARKOUR, *EPISODE, "--worlds", str(worlds)],
            )
            for worlds in WORLDS
        ]
    )


def ppo(binary: str) -> None:
    def train(worlds: int) -> Measure:
        batch = [f"train.worlds={worlds}", f"train.minibatch={2 * worlds}", f"train.steps={60 * 32 * worlds}"]

        def measure() -> float:
            result = ours(binary, "train", ["quadrotor-hover", "--device", "cuda"], [*LIKE_RSL_RL, *batch])
            return float(result["env_steps"] / result["train_seconds"])

        return measure

    peer = ["rsl_rl_peer.py", "--device", "cuda", "--sizes", *sizes(binary, "quadrotor-hover")]
    report([(f"PPO training, {worlds} worlds", train(worlds), [*peer, "--worlds", str(worlds)]) for worlds in WORLDS])


def alone(binary: str) -> None:
    jobs = {
        "Go1": ([str(CORPUS / "mjcf-no-visuals/unitree_go1/scene.xml"), *EPISODE], "physics_steps", WORLDS),
        "quadrotor-hover": (["quadrotor-hover"], "env_steps", WORLDS),
        "quadruped-walk": (["quadruped-walk"], "env_steps", WORLDS),
        "arm-pick": (["arm-pick"], "env_steps", WORLDS),
        "drive-town": (["drive-town"], "env_steps", WORLDS),
        "32 cars a world": ([str(HERE / "scenes/driving.toml")], "agent_steps", WORLDS[:1]),
        "The table's camera": ([str(HERE / "scenes/table.toml")], "frames", WORLDS[:1]),
        "The SO-100's camera": ([str(HERE / "scenes/so100.toml")], "frames", WORLDS[:1]),
    }
    report(
        [
            (f"{title}, {worlds} worlds", bench(binary, job, worlds, key, []), [])
            for title, (job, key, counts) in jobs.items()
            for worlds in counts
        ]
    )


BENCHMARKS: dict[str, Callable[[str], None]] = {each.__name__: each for each in (physics, articulated, ppo, alone)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("binary")
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(BENCHMARKS)}; all if none is given")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {', '.join(unknown)}; choose from {', '.join(BENCHMARKS)}")
    for name in arguments.names or BENCHMARKS:
        BENCHMARKS[name](arguments.binary)
