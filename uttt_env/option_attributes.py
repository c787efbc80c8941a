"""Changing an environment's options, also as attributes, where that must not pass unnoticed."""

import warnings
from typing import Any

from uttt_env.episodes import Episodes
from uttt_env.errors import OptionError, UtttWarning
from uttt_env.options import EnvOptions, Opponents, Options
from uttt_env.render.renderer import LIST_MODES, RENDER_MODES, Renderer
from uttt_env.support import checks

OPTION_NAMES = frozenset([*EnvOptions.__annotations__, "threads"])


class OptionAttributes:
    """Setting `opponent` or `render_mode` acts, and setting another option is refused."""

    _render_modes: tuple[str, ...] = (*RENDER_MODES, *LIST_MODES)
    _renderer: Renderer

    def __setattr__(self, name: str, value: Any) -> None:
        if name in OPTION_NAMES and name in vars(self) and not _is_same(vars(self)[name], value):
            self._change_option(name, value)
        super().__setattr__(name, value)

    def _show_options(self, options: Options, **more: object) -> None:
        """Called by `__init__`. What a subclass has set before it stays."""
        shown = {name: value for name, value in vars(options).items() if name in OPTION_NAMES}
        shown["opponent"] = options.opponent
        mode = self._checked_mode(options.render_mode)
        vars(self).update(shown | more | vars(self), render_mode=mode)

    def _change_option(self, name: str, value: Any) -> None:
        advice = "only set_opponent and render_mode change an environment that exists"
        if not type(self).__module__.startswith("uttt_env."):  # the name may be a subclass's own
            warnings.warn(f"setting {name} changes no option; {advice}", UtttWarning, stacklevel=3)
        elif name == "render_mode":
            self._renderer.mode = self._checked_mode(value)
        elif name == "opponent" and hasattr(self, "set_opponent"):
            self.set_opponent(value)
        else:
            raise OptionError(f"{name} is fixed; {advice}")

    def _checked_mode(self, mode: object) -> str | None:
        return checks.choice("render_mode", mode, (None, *self._render_modes))


class AgainstOpponents(OptionAttributes):
    """What the environments over `Episodes` have in common."""

    _episodes: Episodes

    def set_opponent(self, opponent: Opponents) -> None:
        """Change the opponent of every game from the next reply on."""
        self._episodes.set_opponent(opponent)
        vars(self)["opponent"] = opponent

    def substitute_opponent(self, opponent: Opponents | None) -> None:
        """Change the opponent for a while, as for self-play. None brings the earlier one back."""
        self._episodes.substitute_opponent(opponent)
        vars(self)["opponent"] = self._episodes.options.opponent

    def _lend_opponent(self, opponent: Opponents) -> None:
        self._episodes.lend_opponent(opponent)

    def _limit_loan(self, steps: float) -> bool:
        return self._episodes.limit_loan(steps)

    @property
    def _renderer(self) -> Renderer:  # type: ignore[override]
        return self._episodes.renderer


def _is_same(old: object, new: object) -> bool:
    is_plain = isinstance(old, str | int | tuple) and type(new) is type(old)
    return old is new or (is_plain and old == new)
