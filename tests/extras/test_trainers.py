"""Other trainers learn on the environment as it is."""

import re

import pytest

from support import ROOT, python


@pytest.mark.parametrize("name", ["torchrl_ppo", "tianshou_dqn", "sb3_plain_ppo", "minari_cloning"])
def test_an_example_beats_the_cpu_at_its_default_length(name):
    output = python(ROOT / "examples" / f"{name}.py")
    assert ", 0 illegal moves" in output
    assert float(re.findall(r"score (\d\.\d+)", output)[-1]) >= 0.9
