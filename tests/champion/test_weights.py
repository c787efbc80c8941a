import json
from pathlib import Path

import numpy as np
import pytest

from uttt_agents import evaluate, make_agent
from uttt_agents.champion.network import LIMITS, Network, shapes
from uttt_agents.champion.weights import SHIPPED, load_network, save_network
from uttt_env import PRESETS, AgentError, FileError

STANDARD = SHIPPED / "standard.npz"
pytestmark = pytest.mark.kernels


@pytest.mark.parametrize("name", PRESETS)
def test_each_preset_ships_with_small_weights_of_its_own(name):
    path = SHIPPED / f"{name}.npz"
    assert path.stat().st_size <= 1_000_000
    assert load_network(path).rules == PRESETS[name]


def test_a_file_is_an_agent_that_brings_its_rules():
    name = f"{SHIPPED / 'super.npz'}:20"
    ours, shipped = (
        evaluate(name, "mcts:20", 20),
        evaluate("champion:20", "mcts:20", 20, rules="super"),
    )
    assert (ours.rules, ours.by_seat) == ("super", shipped.by_seat)
    with pytest.raises(AgentError, match="weights for super rules, not for standard"):
        evaluate(name, rules="standard")


def test_a_saved_network_gives_the_kernels_the_same_numbers():
    generator = np.random.default_rng(0)
    weights = {
        name: generator.uniform(-LIMITS[name], LIMITS[name], shape).astype(np.float32)
        for name, shape in shapes(24).items()
    }
    network = Network(weights, PRESETS["super"])
    save_network(network, Path("saved.npz"))
    for before, after in zip(network.tables, load_network(Path("saved.npz")).tables, strict=True):
        assert np.array_equal(before, after)


def as_version(version):
    return lambda about: np.array(
        json.dumps(json.loads(about.item()) | {"version": version}).encode()
    )


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("boards", lambda array: array[:8], '"boards" must be float32'),
        ("output", lambda array: array.astype(np.float64), '"output" must be float32'),
        ("turn", lambda array: array[:, :3], '"turn" is 3 wide'),
        ("bias", lambda array: array * np.nan, '"bias" holds values that are not finite'),
        ("output", lambda array: array + 999, '"output" holds values beyond'),
        ("bias", lambda array: array.astype(object), "damaged"),
        ("forced", lambda array: np.full_like(array, -32768), '"forced" holds values beyond'),
        ("bias", lambda array: array.astype(np.int16), '"bias" must be float32'),
        ("about", as_version(1), 'version 1 needs an array "boards"'),
        ("bias", None, '"bias" is missing'),
        ("about", None, "not a uttt-weights file"),
        ("about", as_version(3), "version 3"),
    ],
)
def test_bad_weights_are_refused_by_name(name, change, cause):
    with np.load(STANDARD) as archive:
        arrays = dict(archive)
    array = arrays.pop(name)
    np.savez("bad.npz", **arrays, **({name: change(array)} if change else {}))
    with pytest.raises(FileError, match=f"^bad.npz: .*{cause}"):
        make_agent("bad.npz")


def test_truncated_and_missing_files():
    Path("cut.npz").write_bytes(STANDARD.read_bytes()[:5000])
    with pytest.raises(FileError, match=r"cut\.npz: damaged"):
        make_agent("cut.npz")
    with pytest.raises(FileError, match=r"gone\.npz: cannot read"):
        make_agent("gone.npz")
