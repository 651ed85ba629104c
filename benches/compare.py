"""Runs Rollcage and its peers one after another on the same cores, and prints the ratios.

The two take turns five times, and each figure is the median. A peer's is that of the better of its
two settings: one thread or shard, and one for each core.
"""

import argparse
import importlib.metadata
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import tomllib

CORES = len(os.sched_getaffinity(0))
REPEATS = 5
ROOT = Path(__file__).absolute().parents[1]
CORPUS = ROOT.parent / "shared/corpus"

# Crazyflow's model has drag, and motors that slow down at another rate than they speed up.
LIKE_CRAZYFLOW = [
    "simulation.integrator=euler",
    "robot.linear_drag=[0.02, 0.02, 0.02]",
    "robot.motor_slowing_factor=1.5",
]
LIKE_RSL_RL = [
    "policy.actor=[64, 64]",
    "policy.critic=[64, 64]",
    "policy.activation=tanh",
    "train.worlds=1024",
    "train.horizon=32",
    "train.epochs=2",
    "train.minibatch=2048",
    "train.schedule=adaptive",
    "train.value_clip=0.2",
    "train.entropy=0.01",
    "train.steps=4e6",
]


def run(command: list[str]) -> dict[str, Any]:
    """The JSON on a command's last line, with its peak memory added as `peak_mb`."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        process = subprocess.Popen(command, stdout=output, stderr=errors)
        _, status, usage = os.wait4(process.pid, 0)
        output.seek(0)
        errors.seek(0)
        if status != 0:
            sys.exit(f"{' '.join(command)} failed:\n{errors.read()}")
        return {**json.loads(output.readlines()[-1]), "peak_mb": usage.ru_maxrss * 1024 / 1e6}


def ours(binary: str, command: str, arguments: list[str], settings: list[str]) -> dict[str, Any]:
    overrides = [word for setting in settings for word in ("--set", setting)]
    with tempfile.TemporaryDirectory() as folder:
        out = ["--out", folder] if command == "train" else []
        return run([binary, command, *arguments, *out, *overrides, "--json"])


def compare(
    measures: dict[str, Callable[[], float]], name: str, script: str, arguments: list[str]
) -> list[dict[str, Any]]:
    """Prints the ratio of each of our measures to one peer. Returns the results of the peer's runs."""
    command = [sys.executable, str(Path(__file__).with_name(script)), *arguments, "--threads"]
    our_speeds: dict[str, list[float]] = {title: [] for title in measures}
    their_runs: dict[int, list[dict[str, Any]]] = {1: [], CORES: []}
    for _ in range(REPEATS):
        for threads, runs in their_runs.items():
            runs.append(run([*command, str(threads)]))
        for title, measure in measures.items():
            our_speeds[title].append(measure())
    theirs = max(([each["steps_per_s"] for each in runs] for runs in their_runs.values()), key=median)
    for title, speeds in our_speeds.items():
        print(f"{title}: Rollcage {spread(speeds)}, {name} {spread(theirs)}")
        print(f"  ratio {median(speeds) / median(theirs):.1f}")
    return [each for runs in their_runs.values() for each in runs]


def spread(speeds: list[float]) -> str:
    unit, size = next((each for each in [("G", 1e9), ("M", 1e6)] if median(speeds) > each[1]), ("k", 1e3))
    return f"{median(speeds) / size:.3g} {unit}/s ({min(speeds) / size:.3g} to {max(speeds) / size:.3g})"


def physics(binary: str) -> None:
    def measure(settings: list[str]) -> float:
        arguments = ["quadrotor-hover", "--worlds", "4096"]
        return float(ours(binary, "bench", arguments, [*LIKE_CRAZYFLOW, *settings])["physics_steps_per_s"])

    held = ["simulation.control_rate=5", "simulation.physics_rate=500"]
    measures = {
        "Physics, a command held for 100 steps as the peer's is": lambda: measure(held),
        "Physics, a new command at every step": lambda: measure([]),
    }
    compare(measures, "Crazyflow", "crazyflow_peer.py", ["--worlds", "4096"])


def articulated(binary: str) -> None:
    # A child's peak memory counts this process's, so MuJoCo and Gymnasium are never imported here.
    gymnasium = Path(str(importlib.metadata.distribution("gymnasium").locate_file("gymnasium")))
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder) / "stack.csv"
        subprocess.run([sys.executable, Path(__file__).with_name("grasp.py"), "--write", script], check=True)
        random = ["--noise", "0.3"]
        jobs = {
            "Barkour": (CORPUS / "mjcf/google_barkour_vb/scene_mjx.xml", random),
            "Go1": (CORPUS / "mjcf-no-visuals/unitree_go1/scene.xml", random),
            "Humanoid": (gymnasium / "envs/mujoco/assets/humanoid.xml", random),
            "Arm with three cubes": (
                ROOT / "examples/scenes/arm-cubes.xml",
                ["--controls", str(script), "--noise", "0.005"],
            ),
        }
        for title, (model, controls) in jobs.items():
            if model.exists():
                compare_with_mujoco(binary, title, [str(model), *controls])
            else:
                print(f"{title}: skipped, since there is no {model}")


def compare_with_mujoco(binary: str, title: str, job: list[str]) -> None:
    """Prints the ratio of the speeds, and our memory, and how long each takes from the file to the first step."""
    results: list[dict[str, Any]] = []

    def measure() -> float:
        # A script is long, so fewer worlds play it.
        results.append(ours(binary, "bench", [*job, "--worlds", "1024" if "--controls" in job else "4096"], []))
        return float(results[-1]["physics_steps_per_s"])

    theirs = compare({title: measure}, "MuJoCo", "mujoco_peer.py", job)
    # Timed without the script, whose reading is no part of loading the model.
    firsts = [ours(binary, "bench", [job[0], "--steps", "1"], []) for _ in range(REPEATS)]
    loads = [median(each["first_step_seconds"] for each in runs) * 1e3 for runs in (firsts, theirs)]
    peak, diverged = (max(each[key] for each in results) for key in ("peak_mb", "diverged"))
    print(f"  {results[0]['worlds']} worlds in {peak:.0f} MB, {diverged} diverged")
    print(f"  first step after {loads[0]:.0f} ms, MuJoCo {loads[1]:.0f} ms")


def cameras(binary: str) -> None:
    camera: dict[str, Any] = {}
    # The second extends the first.
    for title, name in [("A table with 16 primitives", "table.toml"), ("The SO-100", "so100.toml")]:
        path = Path(__file__).with_name("scenes") / name
        scenario = tomllib.loads(path.read_text())
        model, camera = path.parent / scenario["robot"]["file"], camera | scenario["cameras"]["view"]
        if model.exists():
            compare_with_osmesa(binary, title, path, [str(model), json.dumps(camera)])
        else:
            print(f"{title}: skipped, since there is no {model}")


def compare_with_osmesa(binary: str, title: str, scenario: Path, job: list[str]) -> None:
    """Prints the ratio of the frames a second, and how our memory grows with the worlds."""

    def measure(worlds: int, key: str) -> float:
        return float(ours(binary, "bench", [str(scenario), "--worlds", str(worlds)], [])[key])

    compare({title: lambda: measure(256, "frames_per_s")}, "MuJoCo", "render_peer.py", job)
    print("  peak memory:", ", ".join(f"{worlds} worlds {measure(worlds, 'peak_mb'):.0f} MB" for worlds in (16, 4096)))


def driving(binary: str) -> None:
    scenario = str(Path(__file__).with_name("scenes") / "driving.toml")

    def measure(worlds: int, maps: str = "town:0-15") -> dict[str, Any]:
        return ours(binary, "bench", [scenario, "--worlds", str(worlds), "--seconds", "3"], [f"map.source={maps}"])

    measures = {
        "Agent steps, 64 worlds": lambda: float(measure(64)["agent_steps_per_s"]),
        "Agent steps, 256 worlds": lambda: float(measure(256)["agent_steps_per_s"]),
    }
    compare(measures, "highway-env", "highway_peer.py", [])
    for maps in ("town:0", "town:0-63"):
        for worlds in (64, 1024):
            result = measure(worlds, maps)
            print(f"  {maps}, {worlds} worlds: {result['agent_steps_per_s'] / 1e6:.2f} M/s, {result['peak_mb']:.0f} MB")


def ppo(binary: str) -> None:
    def measure() -> float:
        result = ours(binary, "train", ["quadrotor-hover"], LIKE_RSL_RL)
        return float(result["env_steps"] / result["train_seconds"])

    compare({"PPO training": measure}, "rsl_rl", "rsl_rl_peer.py", ["--sizes", *sizes(binary, "quadrotor-hover")])


def sizes(binary: str, scenario: str) -> list[str]:
    """Those of each observation group, and of the action."""
    contract = ours(binary, "inspect", [scenario], [])["contract"]
    groups = [sum(t["size"] * t["history"]["length"] for t in group["terms"]) for group in contract["observations"]]
    return [str(size) for size in [*groups, len(contract["action"]["names"])]]


def walking(binary: str) -> None:
    peaks = []

    def measure() -> float:
        batch = ["train.worlds=512", "train.horizon=24", "train.epochs=3", "train.minibatch=1536", "train.steps=6e5"]
        result = ours(binary, "train", ["quadruped-walk"], batch)
        peaks.append(result["peak_mb"])
        return float(result["env_steps"] / result["train_seconds"])

    with tempfile.TemporaryDirectory() as folder:
        scene = str(Path(folder) / "scene.xml")
        ours(binary, "inspect", ["quadruped-walk", "--mjcf", scene], [])
        arguments = [scene, "--sizes", *sizes(binary, "quadruped-walk")[:2]]
        compare({"Training to walk": measure}, "rsl_rl on MuJoCo", "walking_peer.py", arguments)
    print(f"  peak memory {max(peaks):.0f} MB")


def kernels(binary: str) -> None:
    print("Scenario         Kernel                   Lines  Registers  Stack (B)  Spilled (B)  NVRTC (s)")
    for scenario in ["quadrotor-hover", "quadruped-walk", "arm-pick", "drive-town", "lidar-nav"]:
        with tempfile.TemporaryDirectory() as folder:
            short = ["--set", "train.steps=1", "--set", "eval.episodes=1", "--out", f"{folder}/run", "--json"]
            run(["env", f"ROLLCAGE_CUDA_SOURCE={folder}", binary, "train", scenario, *short])
            found = run([sys.executable, str(Path(__file__).with_name("kernels.py")), folder])["kernels"]
        for each in sorted(found, key=lambda each: -each["seconds"]):
            figures = "{name:22} {lines:7} {registers:10} {stack:10} {spilled:12} {seconds:10.2f}".format(**each)
            print(f"{scenario:16} {figures}")
        print(f"  {len(found)} kernels in {sum(each['seconds'] for each in found):.1f} s")


def viewer(binary: str) -> None:
    for subject in ["quadruped-walk", "drive-town"]:
        result = run([sys.executable, str(Path(__file__).with_name("viewer.py")), binary, subject])
        print(f"{subject}: {result['frames_per_s']:.0f} frames/s, at {result['scale']:.0%} of 960 × 540 on each side")
    seconds: dict[str, list[float]] = {"": [], "--view": []}
    for _ in range(3 * REPEATS):
        for flag, times in seconds.items():
            times.append(ours(binary, "train", ["quadrotor-hover", *flag.split()], [])["train_seconds"])
    plain, watched = (median(times) for times in seconds.values())
    print(f"Training to hover: {plain:.3f} s, and {watched:.3f} s with --view and no page ({watched / plain - 1:+.1%})")


def learning(binary: str) -> None:
    for scenario, seeds in [("quadrotor-hover", 10), ("quadrotor-figure8", 3), ("quadrotor-rates", 3)]:
        runs = [ours(binary, "train", [scenario, "--seed", str(seed)], []) for seed in range(seeds)]
        seconds, peak = median(each["train_seconds"] for each in runs), max(each["peak_mb"] for each in runs)
        print(f"{scenario}: {runs[0]['env_steps'] / 1e6:.2f} M steps in {seconds:.2f} s, peak {peak:.0f} MB")
        print("  success by seed:", *(f"{each['eval']['success_rate']:.3f}" for each in runs))
        print("  RMSE (m) by seed:", *(f"{each['eval']['metrics']['position_rmse']:.3f}" for each in runs))


def scaling(binary: str) -> None:
    print("Worlds   physics M/s   task M/s   peak MB   training M/s   peak MB")
    for worlds in (4096, 40_960, 409_600):
        bench = ours(binary, "bench", ["quadrotor-hover", "--worlds", str(worlds)], [])
        batch = [f"train.worlds={worlds}", "train.horizon=32", "train.minibatch=2048", "train.steps=2.6e7"]
        train = ours(binary, "train", ["quadrotor-hover"], batch)
        simulated = f"{bench['physics_steps_per_s'] / 1e6:13.0f} {bench['env_steps_per_s'] / 1e6:10.1f}"
        trained = f"{train['env_steps'] / train['train_seconds'] / 1e6:14.2f} {train['peak_mb']:9.0f}"
        print(f"{worlds:6} {simulated} {bench['peak_mb']:9.0f} {trained}")


def ranks(binary: str) -> None:
    def measure(count: int) -> dict[str, Any]:
        # A network of its own, with only loopback.
        isolated = ["unshare", "--map-root-user", "--net", "sh", "-ec", 'ip link set lo up; exec "$@"', "sh"]
        launcher = [*isolated, "mpirun", "--allow-run-as-root", "--use-hwthread-cpus", "-n", str(count)]
        with tempfile.TemporaryDirectory() as folder:
            settings = ["--set", "train.steps=1e6", "--set", "eval.episodes=16"]
            return run(
                [*launcher, binary, "train", "quadruped-walk", "--out", folder, "--threads=1", "--json", *settings]
            )

    pairs = [(measure(1), measure(2)) for _ in range(REPEATS)]
    one, two = ([pair[at]["env_steps"] / pair[at]["train_seconds"] for pair in pairs] for at in (0, 1))
    waiting = median(pair[1]["time"]["communication"] / pair[1]["train_seconds"] for pair in pairs)
    print(f"Training to walk, a thread a rank: one rank {spread(one)}, two {spread(two)}")
    print(f"  ratio {median(two) / median(one):.2f}, with {waiting:.0%} of the time in communication")


def python(binary: str) -> None:
    script = [sys.executable, str(Path(__file__).with_name("python_steps.py"))]
    for scenario in ["quadrotor-hover", "quadruped-walk", "arm-pick", "drive-town"]:
        arguments = [scenario, "--worlds", "4096", "--threads", str(CORES)]
        pairs = [
            (
                ours(binary, "bench", [*arguments, "--seconds", "2"], [])["env_steps_per_s"],
                run([*script, *arguments])["steps_per_s"],
            )
            for _ in range(REPEATS)
        ]
        native, through = ([pair[at] for pair in pairs] for at in (0, 1))
        print(f"{scenario}: native {spread(native)}, from Python {spread(through)}")
        print(f"  {median(through) / median(native):.0%}")


BENCHMARKS: dict[str, Callable[[str], None]] = {
    each.__name__: each
    for each in (physics, articulated, cameras, driving, ppo, walking)
    + (viewer, learning, scaling, ranks, python, kernels)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(BENCHMARKS)}; all if none is given")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(BENCHMARKS):
        parser.error(f"there is no benchmark {', '.join(unknown)}; choose from {', '.join(BENCHMARKS)}")
    print(ours(arguments.binary, "bench", ["quadrotor-hover", "--seconds", "0.01"], [])["device"])
    for name in arguments.names or BENCHMARKS:
        BENCHMARKS[name](arguments.binary)
