import pytest


@pytest.fixture
def evaluate_once(monkeypatch):
    """At the end of a run alone, for tests that are not about the ten periodic evaluations."""
    monkeypatch.setattr("uttt_agents.training.loop._EVALUATIONS", 1)


@pytest.fixture
def quickly(monkeypatch):
    """Without the export, snapshots and periodic evaluations, for tests of other things."""
    monkeypatch.setattr("uttt_agents.adapters.exporter.Exporter.write", lambda *_: 0.0)
    monkeypatch.setattr("uttt_agents.training.loop.measure", lambda *_: {})
    monkeypatch.setattr("uttt_agents.training.loop.keep_snapshot", lambda *_: None)
    monkeypatch.setattr("uttt_agents.training.loop.plot_scores", lambda *_: None)
    monkeypatch.setattr("uttt_agents.training.loop._EVALUATIONS", 1)
