"""Kills, a full disk and a cap on memory. `cargo xtask check hardship` runs this."""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BRIEF = ["eval.episodes=8", "checkpoints.every=0"]
# One of each kind of trainer and of stage, cut down to seconds.
KILLED = {
    "quadrotor-hover": ["train.steps=1e6"],
    "quadruped-walk": ["train.steps=2e5"],
    "drive-town": ["train.steps=2e5", "map.source=town:0-1", "remove=['splits']", "episode.duration=10"],
    "arm-pick-demos": ["train.steps=1600"],
    "flow-reinflow": ["collect.episodes=8", "clone.steps=300", "train.worlds=256", "train.steps=15000"],
}
KILLS = 10
# Each domain, with the worlds that it ships with and the steps of an iteration.
SIZES = {
    "quadrotor-hover": (256, 64),
    "quadrotor-gates": (128, 32),
    "quadruped-walk": (512, 24),
    "arm-pick": (256, 15),
    "lidar-nav": (512, 32),
    "drive-town": (512, 32),
    "drive-selfplay": (64, 32),
    "race": (1024, 32),
    "quadrotor-swarm": (64, 64, "remove=['teacher', 'distill']"),
    "vla-flow-ppo": (512, 12, "remove=['splits']", "collect.episodes=4", "clone.steps=2", "train.epochs=1"),
}
CAP = 4 << 30


def command(scenario, run, settings):
    options = [word for setting in [*BRIEF, *settings] for word in ("--set", setting)]
    return [BINARY, "train", scenario, "--out", run, "--resume", "--json", *options]


def finish(*job):
    done = subprocess.run(command(*job), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def outcome(run):
    """All that must not depend on how training was interrupted."""
    newest = max((run / "checkpoints").glob("iteration-*.safetensors"), key=lambda path: int(path.stem.split("-")[1]))
    rows = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
    timeless = [{key: value for key, value in row.items() if "time" not in key and key != "seconds"} for row in rows]
    leftovers = [path.name for path in run.rglob("*") if "unfinished" in path.name]
    return newest.read_bytes(), timeless, (run / "eval.json").read_text(), leftovers


def kills(folder):
    chance = random.Random(0)
    for scenario, settings in KILLED.items():
        whole, started, count = folder / scenario, time.perf_counter(), 0
        finish(scenario, whole, settings)
        seconds, runs = time.perf_counter() - started, 0
        while count < KILLS:
            runs += 1
            cut = folder / f"{scenario}-{runs}"
            while count < KILLS:
                with subprocess.Popen(
                    command(scenario, cut, settings), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
                ) as child:
                    try:
                        assert child.wait(chance.uniform(0, 0.4 * seconds)) == 0, child.stderr.read()
                        break
                    except subprocess.TimeoutExpired:
                        child.kill()
                        count += 1
            finish(scenario, cut, settings)
            assert outcome(cut) == outcome(whole), cut
        print(f"{scenario}: killed {count} times in {runs} runs, which all end as the one that was not")


def disk(folder):
    """The disk is a tmpfs that only this check sees. It grows after each failure, so that other writes meet its end."""
    if "ROLLCAGE_OWN_MOUNTS" not in os.environ:
        again = ["unshare", "--map-root-user", "--mount", sys.executable, "-u", __file__, BINARY, "disk"]
        subprocess.run(again, env=os.environ | {"ROLLCAGE_OWN_MOUNTS": "1"}, check=True)
        return
    for scenario in ["quadrotor-hover", "flow-reinflow"]:
        small, settings, size, failures = folder / f"{scenario}-disk", KILLED[scenario], 4096, set()
        finish(scenario, folder / scenario, settings)
        small.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", small], check=True)
        try:
            job = command(scenario, small / "run", settings)
            while (done := subprocess.run(job, capture_output=True, text=True, check=False)).returncode != 0:
                said = " ".join(done.stderr.replace("│", " ").split())
                assert done.returncode == 1 and "No space left on device" in said and "/run" in said, done.stderr
                failures.add(said[said.rindex("/run") :].split(":")[0])
                size = size * 3 // 2
                subprocess.run(["mount", "-o", f"remount,size={size}", small], check=True)
            assert failures and outcome(small / "run") == outcome(folder / scenario)
        finally:
            subprocess.run(["umount", small], check=True)
        print(f"{scenario}: ends the same after the disk was full at", ", ".join(sorted(failures)))


def memory(folder):
    def capped(scenario, worlds, horizon, *settings):
        size = [f"train.worlds={worlds}", f"train.steps={worlds * horizon}"]
        job = command(scenario, folder / f"{scenario}-{worlds}", [*size, *settings])
        with tempfile.TemporaryFile("w+") as said:
            child = subprocess.Popen(job, stdout=said, stderr=said, preexec_fn=cap)  # noqa: PLW1509
            _, status, usage = os.wait4(child.pid, 0)
            said.seek(0)
            return os.waitstatus_to_exitcode(status), said.read(), usage.ru_maxrss * 1024 / 1e6

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (CAP, CAP))

    for scenario, (worlds, *rest) in SIZES.items():
        code, said, peak = capped(scenario, 10 * worlds, *rest)
        assert code == 0, said
        code, said, _ = capped(scenario, 2000 * worlds, *rest)
        assert code == 1 and "needed" in said, said
        print(f"{scenario}: {10 * worlds} worlds train in {peak:.0f} MB, and {2000 * worlds} are refused")


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in [kills, disk, memory]}
    BINARY, names = sys.argv[1], sys.argv[2:] or list(PARTS)
    if unknown := set(names) - set(PARTS):
        sys.exit(f"there is no part {', '.join(unknown)}; there are {', '.join(PARTS)}")
    for part in names:
        with tempfile.TemporaryDirectory() as name:
            PARTS[part](Path(name))
