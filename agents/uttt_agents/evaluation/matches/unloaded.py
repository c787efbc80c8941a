"""Many agents, of which only the one that is playing is in memory."""

from uttt_env.players.agent import Agent
from uttt_env.players.make_agent import AgentLike, make_agent


class Unloaded:
    """What a match has to know of an agent beforehand. Making it checks that the agent loads."""

    def __init__(self, source: AgentLike, observation: str = "planes") -> None:
        self._source, self._observation = source, observation
        agent = self.load()
        self.name, self.rules, self.takes_openings = agent.name, agent.rules, agent.takes_openings

    def load(self) -> Agent:
        return make_agent(self._source, self._observation)
