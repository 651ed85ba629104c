import json
import subprocess
import sys

import pytest


def command(*arguments):
    done = subprocess.run([sys.executable, "-m", "rollcage", *map(str, arguments), "--json"], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout)


@pytest.fixture(name="command")
def command_fixture():
    return command


@pytest.fixture(scope="session")
def hover(tmp_path_factory):
    """A run that the package's own command has trained."""
    run = tmp_path_factory.mktemp("runs") / "my hover é"
    assert command("train", "quadrotor-hover", "--out", run)["eval"]["success_rate"] > 0.9
    return run
