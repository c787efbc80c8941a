import pytest


@pytest.fixture
def evaluate_once(monkeypatch):
    """At the end of a run alone, for tests that are not about the ten periodic evaluations."""
    monkeypatch.setattr("uttt_agents.training.run._EVALUATIONS", 1)
