"""`trusted:FILE.zip`: a Stable-Baselines3 model with all its pickles, which may run code."""

from pathlib import Path

from uttt_agents.loading.python_file import FromSource
from uttt_agents.loading.source import modules_in
from uttt_env.players.agent import Agent
from uttt_env.players.make_agent import make_agent
from uttt_env.players.names import TRUSTED, AgentName, file_kind, without_trust
from uttt_env.support.files import user_path


class TrustedModel(FromSource):
    def __init__(self, path: Path, setting: str | None) -> None:
        from uttt_agents.loading.sb3_file import agent_from_file

        with modules_in(path.resolve().parent), modules_in(Path.cwd()):
            super().__init__(agent_from_file(path, setting, trusted=True))
        self._source = path.resolve(), setting and str(user_path(setting).resolve())


def trusted_from_name(rest: str, observation: str) -> Agent:
    """Only the file that is named is trusted. Other kinds of agent load as they always do."""
    name = AgentName.parse(rest)
    if name.wrappers:
        return make_agent(f"{without_trust(name.wrappers)}{TRUSTED}:{name.target}", observation)
    if name.path and file_kind(name.path) == ".zip":
        return TrustedModel(name.path, name.setting)
    return make_agent(rest, observation)
