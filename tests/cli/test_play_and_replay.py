import json
import subprocess
from pathlib import Path

import pytest

from support import FIXTURES, UTTT, random_game, wait_until
from uttt_env import Game, Record

TRANSCRIPTS = json.loads((FIXTURES / "ultimate-transcripts.json").read_text())["cases"]
X_WINS = TRANSCRIPTS[0]
SAVE = Path("game.json")
PLAY = "play", "--save", SAVE


@pytest.mark.parametrize("case", TRANSCRIPTS, ids=lambda case: case["name"])
def test_the_original_programs_transcripts_play_the_same(uttt, case):
    outcome = uttt(*PLAY, "--opponent", "human", keys=case["keys"])
    game = Record.load(SAVE).game
    assert (outcome.status, game.result, game.moves) == (0, case["result"], case["moves"])
    assert "\n".join(case["picture"]) in outcome.out
    assert outcome.out.count("Refused") == case["refused_entries"]
    Path("moves.txt").write_text(case["keys"])
    for name, notes in ("moves.txt", case["refused_entries"]), (SAVE, 0):
        report = uttt("replay", name, "--json").json
        assert (report["result"], report["moves"]) == (case["result"], case["moves"])
        assert len(report["notes"]) == notes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_prompt_asks_again_and_knows_its_commands(uttt, encoding):
    keys = "hello\r\n9 9\n2\n2\n(2, 2)\nRULES\nhint\n1 1\nundo\n2 2 # again\nsave\nquit\n1 1"
    shown = uttt(*PLAY, keys=keys.encode(encoding)).out
    assert Record.load(SAVE).game.moves == [40, 30, 10, 31]
    for text in "'hello' is not a move", "'9' is not", "Rules: standard", "Hint: board 1", "Saved":
        assert text in shown


def test_bytes_that_are_no_text_do_no_harm(uttt):
    assert uttt(*PLAY, keys=b"\x80\xfe\x1b[2J\x00\n22 22\n").out.count("\x1b") == 0
    assert Record.load(SAVE).game.moves == [40, 30]


def test_restart_keeps_the_score_and_save_finds_a_free_name(uttt):
    Path("uttt-game-1.json").write_text("mine")
    shown = uttt("play", "--opponent", "human", keys=f"{X_WINS['keys']} 1 1\nrestart\nsave\n").out
    assert "with 2 numbers left unused" in shown
    record = Record.load("uttt-game-2.json")
    assert (record.game.moves, record.score["X"]) == ([], 1)


def test_the_starter_is_announced_under_super(uttt):
    shown = {uttt("play", "--rules", "super", "--seed", s).out.splitlines()[1] for s in range(8)}
    assert shown == {f"{who} starts, by the toss of a coin." for who in ("X (human)", "O (cpu)")}


def test_a_killed_game_resumes_where_it_stood(uttt):
    command = [*UTTT, *map(str, PLAY)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert b"Type moves" in process.stdout.readline()  # it asks before it waits for input
        process.stdin.write(b"2 2 2 2\n")
        process.stdin.flush()
        wait_until(lambda: SAVE.exists() and len(Record.load(SAVE).game.moves) == 2)
        process.kill()
    assert str(Game().after([40, 30])) in uttt("play", "--resume", SAVE, keys="2 2").out
    assert Record.load(SAVE).game.moves == [40, 30, 10, 31]


def test_no_file_is_overwritten_unasked(uttt):
    SAVE.write_text('{"format": "uttt-game", "vers')
    assert "already exists" in uttt(*PLAY).error
    assert "truncated" in uttt("play", "--resume", SAVE).error
    assert SAVE.read_text().endswith("vers")
    assert uttt(*PLAY, "--overwrite").status == 0
    assert "under standard rules" in uttt("play", "--resume", SAVE, "--rules", "super").error


def test_replay_shows_every_position_and_names_as_text(uttt):
    game = random_game(0)
    Record(game, {"X": "\x1b[2J[red]x", "O": "a\nb"}).save(SAVE)
    shown = uttt("replay", SAVE).out
    assert all(str(position) in shown for position in game.history())
    assert r"X: \x1b[2J[red]x   O: a\nb" in shown


def test_replay_of_text_under_other_rules(uttt):
    game = random_game(4, "super", "O")
    Path("moves.txt").write_bytes("\r\n".join(map(str, game.moves)).encode("utf-16"))
    options = "--notation", "actions", "--rules", "super", "--first", "O", "--json"
    assert uttt("replay", "moves.txt", *options).json["position"] == game.position()


def test_moves_after_the_end_are_refused(uttt):
    Path("moves.txt").write_text(X_WINS["keys"] + "\n1 1")
    assert "moves.txt: line 2, entry 19 (1 1): the game had" in uttt("replay", "moves.txt").error


def test_a_gif_has_a_frame_for_each_position(uttt):
    image = pytest.importorskip("PIL.Image")
    Record(Game().after(X_WINS["moves"])).save(SAVE)
    assert uttt("replay", SAVE, "--gif", "game.gif").status == 0
    with image.open("game.gif") as gif:
        assert (gif.n_frames, gif.size) == (18, (384, 450))
    from uttt_agents.terminal.animation import captions

    record = Record(Game().after(X_WINS["moves"]), {"X": "Ann", "O": "cpu"})
    assert captions(record, record.game) == ["X: Ann", "O: cpu", "Move 17 of 17. X wins the game"]
    assert "is no .gif" in uttt("replay", SAVE, "--gif", SAVE).error
