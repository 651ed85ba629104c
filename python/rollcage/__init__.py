"""Rollcage's scenarios as Gymnasium environments, and its trained policies as functions."""

from ._env import Env, make
from ._native import VERSION as __version__
from ._native import Error
from ._policy import Policy, load_policy
from ._vector import VectorEnv, make_vec

__all__ = ["Env", "Error", "Policy", "VectorEnv", "__version__", "load_policy", "make", "make_vec"]
