"""The warnings of several matches in one report."""

from collections.abc import Sequence

from uttt_agents.evaluation.checks.match_warnings import forfeit_warning
from uttt_agents.evaluation.matches.results import Evaluation


def merged_warnings(matches: Sequence[Evaluation]) -> list[str]:
    """Each warning once, with a player's forfeits added up."""
    reasons: dict[str, list[str]] = {}
    pairs: dict[str, list[Evaluation]] = {}
    for match in matches:
        own: dict[str, list[str]] = {}
        for name, forfeit in match.forfeits_by_name():
            own.setdefault(name, []).append(forfeit["reason"])
            reasons.setdefault(name, []).append(forfeit["reason"])
        about_forfeits = {forfeit_warning(*entry) for entry in own.items()}
        for warning in (each for each in match.warnings if each not in about_forfeits):
            pairs.setdefault(warning, []).append(match)
    merged = [_with_place(warning, where) for warning, where in pairs.items()]
    return merged + [forfeit_warning(*entry) for entry in reasons.items()]


def _with_place(warning: str, matches: list[Evaluation]) -> str:
    if len(matches) > 1:
        return f"in {len(matches)} matches: {warning}"
    against = f"against {matches[0].opponent}"
    return warning if against in warning else f"{matches[0].agent} {against}: {warning}"
