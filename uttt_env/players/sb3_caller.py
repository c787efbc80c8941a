"""The Stable-Baselines3 model that is calling us.

SB3 hands a policy, a schedule and an environment no reference to their model, and has no hook for
them. The call stack is the only place where they can find it.
"""

import sys
from types import FrameType
from typing import Any

from uttt_env.spaces import rules_of


def calling_model(method: str) -> Any:
    """The model whose method of that name has led to this call, or None."""
    sb3 = sys.modules.get("stable_baselines3.common.base_class")
    frame: FrameType | None = sys._getframe(1)
    while sb3 and frame:
        if frame.f_code.co_name == method:
            caller = frame.f_locals.get("self")
            if isinstance(caller, sb3.BaseAlgorithm):
                return caller
        frame = frame.f_back
    return None


def take_rules_of_its_env(model: Any) -> None:
    """A model is saved with its action space, which keeps the old rules after `load(env=...)`."""
    if rules_of(model.env.action_space):
        model.action_space = model.env.action_space
