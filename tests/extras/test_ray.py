import json
import re
import subprocess
from pathlib import Path

from support import ROOT, UTTT, python, wait_until
from uttt_agents.champion.weights import load_network


def played(folder):
    """Every game that a tournament kept, without its times."""
    return [
        (path.name, game["number"], game["moves"])
        for path in sorted(Path(folder, "games").glob("*.json"))
        for game in json.loads(path.read_text())["games"]
    ]


def free_cpus(cluster):
    code = (
        f"import ray; ray.init('{cluster.address}'); print(ray.available_resources().get('CPU', 0))"
    )
    return float(python("-c", code).split()[-1])


def test_a_tournament_gives_the_same_table_on_ray(uttt, cluster):
    arguments = "tournament", "random", "mcts:20", "champion:1", "--games", "60", "--json"
    on_ray = json.loads(python(*UTTT[1:], *arguments, "--out", "ray", "--ray", cluster.address))
    local = uttt(*arguments, "--out", "local").json
    assert (on_ray["table"], on_ray["ratings"]) == (local["table"], local["ratings"])
    assert played("ray") == played("local")


def test_selfplay_runs_on_ray(cluster):
    options = "--minutes", 0.05, "--width", 32, "--ray", cluster.address
    python(*UTTT[1:], "selfplay", "--out", "run", *options)
    assert load_network(Path("run/model.npz")).settings["reached"]["examples"] >= 2000


def test_rllib_learns_with_env_runners_on_both_nodes(cluster):
    options = "--address", cluster.address, "--runners", 2, "--iterations", 25
    output = python(ROOT / "examples/rllib_ppo.py", *options)
    assert "on 2 node(s)" in output
    assert ", 0 illegal moves" in output
    assert float(re.search(r"interval (\d\.\d+)", output)[1]) > 0.56


def test_killing_a_node_loses_and_repeats_no_game(uttt, cluster):
    arguments = "tournament", "mcts:1000", "mcts:500", "--games", "800"
    command = [*UTTT, *arguments, "--out", "ray", "--ray", cluster.address]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        wait_until(lambda: played("ray") and free_cpus(cluster) == 0)
        cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
        assert len(played("ray")) < 800
    assert process.returncode == 0
    uttt(*arguments, "--out", "local")
    assert [number for _, number, _ in played("ray")] == list(range(800))
    assert played("ray") == played("local")


def test_an_unreachable_address_fails_and_keeps_the_checkpoints(uttt, dead_address):
    uttt("selfplay", "--out", "run", "--minutes", 0.01, "--width", 32)
    before = Path("run/checkpoint.npz").read_bytes()
    command = [*UTTT, "selfplay", "--out", "run", "--overwrite", "--ray", dead_address]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert f"cannot reach a Ray cluster at {dead_address}" in line
    assert Path("run/checkpoint.npz").read_bytes() == before
