"""Plays the viewer's page, without a browser, and prints what it measures as JSON."""

import argparse
import json
import subprocess
import time
from collections.abc import Iterator
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urlsplit

REQUEST = {"size": [960, 540], "overlays": ["goals", "route", "trail", "lidar", "contacts"]}


def frames(url: str, seconds: float, interval: float) -> Iterator[dict[str, Any]]:
    """Each reply, with at least `interval` from one request to the next."""
    address = urlsplit(url)
    connection, end = HTTPConnection(address.netloc), time.monotonic() + seconds
    held: dict[str, Any] = {}
    while (began := time.monotonic()) < end:
        connection.request("POST", f"{address.path}frame", json.dumps(REQUEST | held))
        reply = json.load(connection.getresponse())
        reel = reply["state"]["reel"]
        held = {"edition": reply["edition"], "rows": [reel["branch"], reel["cursor"] + 1]}
        yield reply
        time.sleep(max(0.0, began + interval - time.monotonic()))


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096 / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("subject")
    parser.add_argument("--minutes", type=int, help="watch for so long, at 5 frames a second, and give the memory")
    arguments = parser.parse_args()
    with subprocess.Popen(
        [arguments.binary, "view", arguments.subject, "--port", "0"], stderr=subprocess.PIPE, text=True
    ) as viewer:
        try:
            url = next(line for line in viewer.stderr or [] if "http://" in line).split()[-1]
            sum(1 for _ in frames(url, 2, 0))
            for minute in range(arguments.minutes or 0):
                count = sum(1 for _ in frames(url, 60, 0.2))
                print(json.dumps({"minute": minute + 1, "frames": count, "mb": resident_mb(viewer.pid)}), flush=True)
            if not arguments.minutes:
                scales = [reply["view"]["scale"] for reply in frames(url, 5, 0)]
                print(json.dumps({"frames_per_s": len(scales) / 5, "scale": median(scales)}))
        finally:
            viewer.kill()


if __name__ == "__main__":
    main()
