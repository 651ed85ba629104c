"""Trains each shipped scenario as it stands, with seed 0, and prints a table of the results."""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

from compare import run

# These are tasks for other scenarios to extend, so their scripted expert is evaluated.
UNTRAINED = ["put-in", "so101-put"]
LEFT_OUT = {"so101-smolvla": "Not measured: it is sized for a GPU"}
# What says most about a scenario beside its rate of success.
METRICS = {
    "position_rmse": ("{:.3f} m RMSE", ["quadrotor-figure8"]),
    "velocity_error": ("{:.2f} m/s of error", ["quadruped-walk", "quadruped-terrain"]),
    "driving_score": ("a driving score of {:.1f}", ["drive-town", "drive-bev", "drive-flow-grpo"]),
}


def success(evaluation: dict[str, Any]) -> str:
    low, high = evaluation["success_interval"]
    return f"{evaluation['success_rate']:.1%} ({100 * low:.1f} to {100 * high:.1f})"


def remarks(name: str, result: dict[str, Any]) -> str:
    evaluation = result["eval"]
    found = [text.format(evaluation["metrics"][key]) for key, (text, names) in METRICS.items() if name in names]
    others = {"from {:.1%} as cloned": evaluation.get("before"), "its teacher {:.1%}": result.get("teacher")}
    text = "; ".join(found + [text.format(other["success_rate"]) for text, other in others.items() if other])
    return text[:1].upper() + text[1:]


def cells(binary: str, name: str, folder: Path) -> list[str]:
    if name in LEFT_OUT:
        return ["", "", "", "", LEFT_OUT[name]]
    if name in UNTRAINED:
        return ["", "", "", success(run([binary, "eval", name, "--expert", "--json"])), "The scripted expert"]
    started = time.perf_counter()
    result = run([binary, "train", name, "--out", str(folder / name), "--json"])
    seconds, steps = time.perf_counter() - started, result["env_steps"]
    return [
        f"{steps / 1e6:.1f} M" if steps >= 500_000 else f"{steps:,}" if steps else "",
        f"{seconds:.1f} s" if seconds < 10 else f"{seconds:,.0f} s",
        f"{result['peak_mb']:,.0f} MB",
        success(result["eval"]),
        remarks(name, result),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", help="a `rollcage` with the feature `torch`")
    parser.add_argument("names", nargs="*", help="all if none is given")
    parser.add_argument("--out", type=Path, help="a folder that keeps the runs")
    arguments = parser.parse_args()
    shipped = [each["name"] for each in run([arguments.binary, "init", "--json"])["scenarios"]]
    if unknown := set(arguments.names) - set(shipped):
        parser.error(f"there is no scenario {', '.join(unknown)}; choose from {', '.join(shipped)}")
    print("| Scenario | Steps | Time | Memory | Success | Notes |\n|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as temporary:
        for name in arguments.names or shipped:
            print(f"| `{name}` |", " | ".join(cells(arguments.binary, name, arguments.out or Path(temporary))), "|")
