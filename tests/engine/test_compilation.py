import os
from pathlib import Path

from platforms import windows_lacks
from support import python

CALLEE = "from uttt_env.engine.jit import kernel\n@kernel\ndef inner(): return {}\n"
CALLER = """
from callee import inner, kernel
@kernel
def outer(): return inner()
print(outer(), sum(outer.stats.cache_hits.values()))
"""


def run_kernel(value, **variables):
    Path("callee.py").write_text(CALLEE.format(value))
    if not Path("caller.py").exists():
        Path("caller.py").write_text(CALLER)
    return python("-B", "caller.py", env=os.environ | variables).split()


def test_the_cache_is_used_until_a_callee_in_another_file_changes():
    assert run_kernel(1) == ["1", "0"]
    assert run_kernel(1) == ["1", "1"]
    assert run_kernel(2) == ["2", "0"]


@windows_lacks("variable that moves the user's cache folder")
def test_kernels_run_where_nothing_is_writable():
    Path("__pycache__").touch()  # a file in the way stops even root
    nowhere = str(Path("__pycache__/cache").absolute())
    variables = {"HOME": nowhere, "XDG_CACHE_HOME": nowhere, "NUMBA_CACHE_DIR": nowhere}
    assert [run_kernel(1, **variables) for _ in range(2)] == [["1", "0"]] * 2


def test_a_damaged_cache_is_compiled_again():
    run_kernel(1, NUMBA_CACHE_DIR="cache")
    for path in Path("cache").rglob("*.nb?"):
        path.write_bytes(path.read_bytes()[:30])
    assert run_kernel(1, NUMBA_CACHE_DIR="cache") == ["1", "0"]
    assert run_kernel(1, NUMBA_CACHE_DIR="cache") == ["1", "1"]


def test_help_loads_no_torch_and_compiles_nothing():
    code = """
import sys
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    from uttt_agents.cli.app import run
    run(["--help"])
print(len(compiled.buffer), {"torch", "textual", "matplotlib", "ray"} & set(sys.modules))
"""
    output = python("-c", code, env=os.environ | {"NUMBA_CACHE_DIR": "empty"})
    assert "tournament" in output
    assert output.endswith("\n0 set()\n")


def test_a_constant_from_another_folder_is_part_of_the_key():
    Path("far").mkdir()
    Path("caller.py").write_text(CALLER)
    Path("callee.py").write_text("from far.away import VALUE\n" + CALLEE.format("VALUE"))
    for value in 1, 2:
        Path("far/away.py").write_text(f"VALUE = {value}")
        assert python("-B", "caller.py").split() == [str(value), "0"]


def test_a_failed_write_leaves_no_new_key_on_old_code():
    run_kernel(1, NUMBA_CACHE_DIR="cache")
    old_code = {path: path.read_bytes() for path in Path("cache").rglob("*.nbc")}
    Path("caller.py").write_text(f"{CALLER}# numba now starts its file names anew")
    run_kernel(2, NUMBA_CACHE_DIR="cache")
    for path, data in old_code.items():
        path.write_bytes(data)
    assert run_kernel(2, NUMBA_CACHE_DIR="cache")[0] == "2"


def test_disabling_numbas_jit_gives_a_clear_error():
    code = "import uttt_env\ntry: uttt_env.Game().play(0)\nexcept uttt_env.UtttError as e: print(e)"
    told = python("-c", code, env=os.environ | {"NUMBA_DISABLE_JIT": "1"})
    assert "cannot run under NUMBA_DISABLE_JIT=1" in told
