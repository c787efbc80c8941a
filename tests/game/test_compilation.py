import os
from pathlib import Path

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
