"""SmolVLA beside LeRobot at full size, and its learning at a reduced size. `cargo xtask check smolvla` runs this.

It needs about 16 GB of memory and 15 GB of disk.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PEER = "policies/tests/smolvla_peer.py"
# The SO-101 with its two cameras of 640 x 480, and the whole chunk of 50 steps.
FULL = """
extends = "so101-put"
remove = ["policy.head"]
action.chunk = 50
policy.vla.model = "full"
episode = { duration = 1.6666666666666667, success = "time > 0" }
eval.episodes = 1
train = { steps = 0, worlds = 16, horizon = 1, epochs = 1, minibatch = 16, schedule = "constant", learning_rate = 1e-6 }
checkpoints = { every = 1e4, keep = 1 }
"""
BATCH, STEPS = 4, 3


def rollcage(folder, *arguments):
    """The command's result, and its peak memory in GB."""
    with subprocess.Popen([BINARY, *arguments, "--json"], cwd=folder, stdout=subprocess.PIPE) as child:
        printed, (_, status, usage) = child.stdout.read(), os.wait4(child.pid, 0)
    assert status == 0, arguments
    return json.loads(printed), usage.ru_maxrss * 1024 / 1e9


def train(folder, run, *settings, scenario="full.toml"):
    options = [word for setting in settings for word in ("--set", setting)]
    return rollcage(folder, "train", scenario, "--out", run, *options)


def log(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]


def parity(folder):
    tests = "cargo test --locked --workspace --features torch,mpi --lib are_lerobots -- --ignored --nocapture"
    subprocess.run(tests.split(), env=os.environ | {"ROLLCAGE_SMOLVLA": str(folder / "full")}, check=True)


def full(folder):
    peak = train(folder, "tuned", "train.steps=32", "rewards.stage.expr=sum(joints.position)")[1]
    # With one minibatch an iteration, this is the mean of half the squared logarithm of its ratios.
    divergences = [row["train/kl"] for row in log(folder / "tuned")]
    print(f"PPO: {len(divergences)} iterations in {peak:.1f} GB; train/kl {divergences}")
    assert len(divergences) == 2 and max(divergences) < 1e-6 and peak < 16
    rollcage(folder, "export", "tuned", "--format", "lerobot", "--out", "back", "--steps", "1")
    subprocess.run([sys.executable, folder / "back/check.py"], check=True)


def speed(folder):
    """A chunk for one robot, and a gradient step on frames that neither has seen. LeRobot runs as it loads, which is in
    bfloat16, and in f32."""
    import torch
    from lerobot.policies.factory import make_pre_post_processors
    from lerobot.policies.smolvla.modeling_smolvla import SmolVLAPolicy

    def median_time(work):
        times = []
        for _ in range(1 + STEPS):
            start = time.perf_counter()
            work()
            times.append(time.perf_counter() - start)
        return statistics.median(times[1:])

    def theirs(precision):
        policy = SmolVLAPolicy.from_pretrained(folder / "full")
        policy = policy.float() if precision == "f32" else policy
        before = make_pre_post_processors(policy.config, pretrained_path=str(folder / "full"))[0]
        optimizer = policy.config.get_optimizer_preset().build(policy.get_optim_params())

        def batch(size):
            frames = {name: torch.rand(size, 3, 480, 640) for name in policy.config.image_features}
            frames |= {"observation.state": torch.randn(size, 6), "action": torch.randn(size, 50, 6)}
            return before(frames | {"task": ["Pick up the red cube and put it on the blue plate"] * size})

        def learn():
            policy.forward(many)[0].backward()
            torch.nn.utils.clip_grad_norm_(policy.parameters(), 10)
            optimizer.step()
            optimizer.zero_grad()

        one, many = batch(1), batch(BATCH)
        acting = median_time(lambda: policy.predict_action_chunk(dict(one)))
        policy.train()
        return acting, median_time(learn)

    def ours(precision):
        # The one demonstration has as many frames as the steps take, so each frame goes through the image encoder once.
        cloning = ["collect.episodes=1", f"clone.steps={STEPS}", f"clone.batch={BATCH}", "clone.learning_rate=1e-6"]
        acting = ["train.worlds=1", "train.minibatch=1", f"train.steps={1 + STEPS}", "train.critic_warmup=100"]
        brief = f"episode.duration={BATCH * STEPS / 30}"
        train(folder, precision, f"policy.precision={precision}", brief, *cloning, *acting)
        return (
            statistics.median(row["time/inference_seconds"] for row in log(folder / precision)[1:]),
            statistics.mean(row["time/learning_seconds"] for row in log(folder / precision / "clone")),
        )

    for precision in ["f32", "bf16"]:
        for job, own, other in zip(["a chunk", "a gradient step"], ours(precision), theirs(precision), strict=True):
            print(f"{precision}, {job}: {own:.2f} s against LeRobot's {other:.2f} s, {other / own:.2f} times as fast")


def small(folder):
    keys = ['cameras=["front"]', "state=20", "action=4", "max_action_dim=4"]
    subprocess.run([sys.executable, PEER, "make", "small", folder / "small", *keys], check=True)
    (folder / "small.toml").write_text(Path("tests/apart/smolvla-small.toml").read_text())
    result = train(folder, "learned", scenario="small.toml")[0]["eval"]
    before, after = result["before"]["success_rate"], result["success_rate"]
    print(f"The small model: {before:.1%} after cloning, and {after:.1%} after PPO")
    assert after - before >= 0.15


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in [parity, full, speed, small]}
    BINARY, names = Path(sys.argv[1]) / "debug/rollcage", sys.argv[2:] or list(PARTS)
    if unknown := set(names) - set(PARTS):
        sys.exit(f"there is no part {', '.join(unknown)}; there are {', '.join(PARTS)}")
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as name:
        (Path(name) / "full.toml").write_text(FULL)
        if names != ["small"]:
            subprocess.run([sys.executable, PEER, "make", "full", Path(name) / "full"], check=True)
        for part in names:
            PARTS[part](Path(name))
