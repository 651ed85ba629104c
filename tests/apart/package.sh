#!/bin/bash
# Installs the Python package as users do, each time in a new environment outside the checkout. From git it installs the
# last commit. It builds in release three times, with the dependencies kept in `target`.
# `cargo xtask check package` runs it.
# Usage: package.sh [wheel] [git] [vla]
set -euo pipefail
source=$(realpath "$(dirname "$0")/../..")
unset LIBTORCH LD_LIBRARY_PATH PYTHONPATH
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$source/target}
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

# Trains a scenario with an environment's command, and has its Python run the policy for some episodes.
try() {
  "$1/bin/rollcage" train "$2" --out "$1-run" "${@:4}"
  "$1/bin/python" - "$1-run" "$3" <<'END'
import sys
import rollcage

env, successes = rollcage.make(sys.argv[1], seed=1), 0
policy = rollcage.load_policy(sys.argv[1], env)
for _ in range(20):
    observation, info = env.reset()
    policy.reset()
    while "summary" not in info:
        observation, *_, info = env.step(policy(observation))
    successes += info["summary"]["success"]
assert successes >= int(sys.argv[2]), successes
print(f"passed: {sys.argv[1]} succeeds in {successes:.0f} of 20 episodes from Python")
END
}

(($#)) || set -- wheel git vla
for way in "$@"; do
  python3 -m venv "$way"
  case $way in
  wheel)
    wheel/bin/pip wheel --quiet --no-deps --wheel-dir wheels "$source"
    ls wheels/rollcage-*-abi3-*.whl
    wheel/bin/pip install --quiet wheels/*.whl
    wheel/bin/python -c 'import importlib.util, sys; sys.exit(importlib.util.find_spec("torch") is not None)'
    try wheel quadrotor-hover 17
    ;;
  git)
    git/bin/pip install --quiet --no-cache-dir "git+file://$source"
    try git quadrotor-hover 17
    ;;
  vla)
    vla/bin/pip install --quiet "git+file://$source#subdirectory=python/vla"
    try vla vla-flow-ppo 1 --set train.steps=2e4 --set eval.episodes=100 --set "remove=['splits']"
    ;;
  *) echo "there is no way $way" >&2 && exit 2 ;;
  esac
done
