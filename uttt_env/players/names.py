"""An agent's name, taken apart once: its wrappers, its built-in agent or file, and its setting."""

import contextlib
import functools
import os
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from uttt_env.errors import FileError
from uttt_env.players.agent import Agent
from uttt_env.players.baselines import BASELINES

# Groups of entry points. A factory may return anything that `make_agent` takes.
NAME_GROUP = "uttt_env.agents"  # NAME[:ARGUMENT] -> factory(argument or None)
FILE_GROUP = "uttt_env.agent_files"  # PATH.SUFFIX[:ARGUMENT] -> factory(path, argument or None)
WRAPPER_GROUP = "uttt_env.agent_wrappers"  # NAME:REST -> factory(rest, observation)

TRUSTED = "trusted"  # the wrapper under which a model's pickles may run
_SOURCE, _EXPORT, _COMMAND = ".py", ".onnx", "exec"
_CHECKPOINTS = "checkpoint.npz", "checkpoint.zip"  # of runs whose model is a separate file
_OBJECT = " (a Python object)"  # how a run's settings write an agent that has no name to load
_WITH_WEIGHTS = re.compile(r"([^\0]+?\.py):(\w+):([^\0]+)", re.I)
_WITH_KEY = re.compile(r"(.+\.\w+):(.*)")
_WITH_STATISTICS = re.compile(r"(.+?):((?:[A-Z]:)?[^:]+\.pkl)", re.I)  # perhaps on a drive
TORCH_FILES = ".pt", ".pth", ".safetensors"


@dataclass(frozen=True)
class AgentName:
    """For "noisy:0.2:runs/a:100", the wrappers "noisy:0.2:" and the target "runs/a:100".

    Attributes:
        family: The built-in or registered agent that the target names, such as "mcts".
        path: Or else the file that it points to, such as runs/a/model.npz.
        setting: What follows either after a colon.
        weights: What follows the setting of a source file, as in "net.py:Net:weights.pt".
        key: What follows those to choose within a checkpoint, as in "weights.pt:policy_net".
        is_object: Whether it only labels an object that was passed in Python.
    """

    wrappers: str
    target: str
    family: str | None = None
    path: Path | None = None
    setting: str | None = None
    weights: Path | None = None
    key: str | None = None
    is_object: bool = False

    @classmethod
    def parse(cls, name: str | os.PathLike[str]) -> "AgentName":
        text = os.fspath(name)
        # The result of `train` means its own model, whatever else its folder's name could mean.
        if (model := getattr(name, "model", None)) and not _means(text, Path(model)):
            return cls.parse(Path(model))
        if text.endswith(_OBJECT):
            return cls("", text, is_object=True)
        wrapper = "|".join(map(re.escape, registered(WRAPPER_GROUP)))
        target = re.sub(f"^(({wrapper}):([0-9.][0-9.e-]*(ms|s)?:)?)+", "", text)
        wrappers, (family, colon, setting) = text.removesuffix(target), target.partition(":")
        if wrappers and not isinstance(name, str) and names_a_file(text):
            return cls.parse(f"./{text}")
        if target in BASELINES or family in registered(NAME_GROUP):
            built_in = cls(wrappers, target, family, setting=setting if colon else None)
            # A `Path`, or the result of `train`, means what is on the disk.
            means_a_file = not isinstance(name, str) and built_in.hides_a_file
            return cls.parse(f"{wrappers}./{target}") if means_a_file else built_in
        if (parts := _WITH_WEIGHTS.fullmatch(target)) and not os.path.exists(target):
            source = Path(os.path.expanduser(parts[1]))
            return cls(wrappers, target, None, source, parts[2], *weights_and_key(parts[3]))
        return cls(wrappers, target, None, *_file_and_setting(target))

    @classmethod
    def of(cls, agent: object) -> "AgentName":
        """The name of anything that `make_agent` takes."""
        if isinstance(agent, str | os.PathLike):
            return cls.parse(agent)
        label = agent.name if isinstance(agent, Agent) else getattr(agent, "__name__", None)
        return cls.parse(f"{label or type(agent).__name__}{_OBJECT}")

    @property
    def is_source(self) -> bool:
        return self.path is not None and self.path.suffix.lower() == _SOURCE

    @property
    def is_command(self) -> bool:
        # Not by `family` alone: another package's wrapper may have settings of any form.
        return _COMMAND in self.target.split(":")[:-1]

    @property
    def runs_code(self) -> bool:
        """Whether the user has to give it, so that a stored name is never enough."""
        is_trusted = TRUSTED in str(self).split(":")[:-1]
        return self.is_object or self.is_source or self.is_command or is_trusted

    @property
    def hides_a_file(self) -> bool:
        """Whether it is built in, although a model or a run here has the same name."""
        return self.family is not None and names_a_file(self.target)

    def at(self, path: Path) -> "AgentName":
        """The same agent, from another file."""
        target = str(path) if self.setting is None else f"{path}:{self.setting}"
        return replace(self, target=target, path=path)

    def __str__(self) -> str:
        return self.wrappers + self.target


def weights_and_key(name: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """For "checkpoint.pt:policy_net", the file and the key of a `state_dict` in it."""
    text = os.path.expanduser(name)
    parts = None if os.path.exists(text) else _WITH_KEY.fullmatch(text)
    return (Path(parts[1]), parts[2]) if parts else (Path(text), None)


def file_kind(path: Path) -> str:
    """Its suffix; or ".zip" or ".pt" for an archive of SB3 or torch, which may have any name."""
    suffix = path.suffix.lower()
    if os.path.isfile(path) and (suffix == ".zip" or suffix[1:] not in registered(FILE_GROUP)):
        with (
            contextlib.suppress(Exception),
            zipfile.ZipFile(path) as archive,
        ):  # its reader reports damage
            if "policy.pth" in archive.namelist():
                return ".zip"
            if any(name.endswith("/data.pkl") for name in archive.namelist()):
                return ".pt"
    return suffix


def without_trust(name: str) -> str:
    """The name of the same player, without leave to run its pickles."""
    return re.sub(f"(?<![^:]){TRUSTED}:", "", name)


def names_a_file(text: str) -> bool:
    """Whether `text` would name a model that exists, if it had no other meaning."""
    with contextlib.suppress(FileError):
        path = _file_and_setting(text)[0]
        return path is not None and os.path.exists(path)
    return True  # a folder with several models


def _means(text: str, model: Path) -> bool:
    with contextlib.suppress(FileError):
        return AgentName.parse(Path(text)).path == model
    return False


def told_apart(agents: Sequence[object], names: Sequence[str]) -> list[str]:
    """`names`, with its place in front where an object has the name of another before it."""
    first_of_name: dict[str, object] = {}
    distinct = []
    for place, (agent, name) in enumerate(zip(agents, names, strict=True), 1):
        first = first_of_name.setdefault(name, agent)
        both_named = all(isinstance(each, str | os.PathLike) for each in (first, agent))
        distinct.append(name if first is agent or both_named else f"{place}: {name}")
    return distinct


def agent_names() -> list[str]:
    """The names that `make_agent` knows, those of other installed packages included."""
    return [*BASELINES, *sorted(registered(NAME_GROUP))]


def model_suffixes() -> list[str]:
    return [f".{name}" for name in registered(FILE_GROUP) if f".{name}" != _SOURCE]


@functools.cache
def registered(group: str) -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group=group)}


def _file_and_setting(target: str) -> tuple[Path | None, str | None]:
    if "\0" not in target:
        whole = os.path.expanduser(target)
        parts = _WITH_STATISTICS.fullmatch(whole)
        stem, last_part = parts.groups() if parts else whole.rpartition(":")[::2]
        for spelling, setting in (whole, None), (stem, last_part):
            if path := spelling and _model_file(spelling):
                return path, setting
    return None, None


def _model_file(spelling: str) -> Path | None:
    """Like SB3, this finds "model.zip" from "model"; and it finds a run's model from its folder."""
    has_a_known_suffix = Path(spelling).suffix.lower() in (_SOURCE, *model_suffixes())
    if has_a_known_suffix and not os.path.isdir(spelling):
        return Path(spelling)
    inside = [Path(spelling, f"model{suffix}") for suffix in model_suffixes()]
    models = [path for path in inside if os.path.isfile(path)]
    if file_kind(Path(spelling)) == ".zip":  # SB3 adds no suffix to a name such as "lr0.003"
        return Path(spelling)
    has_checkpoint = any(os.path.isfile(Path(spelling, name)) for name in _CHECKPOINTS)
    if os.path.isfile(archive := f"{spelling}.zip"):
        if models or has_checkpoint:
            raise FileError(
                f"{spelling} could mean {archive} or the folder {os.path.join(spelling, '')}; "
                "write the one that you mean"
            )
        return Path(archive)
    if not has_checkpoint:  # without a checkpoint, an ONNX file is only an export of the model
        models = [path for path in models if path.suffix != _EXPORT] or models
    if len(models) > 1:
        names = " and ".join(path.name for path in models)
        raise FileError(f"{spelling}: it holds {names}; name the file that you mean")
    return models[0] if models else None
