import os
import sys

import pytest

from uttt_agents.execution.pools import open_pool


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has a priority for each thread")
@pytest.mark.parametrize(("background", "lowered_by"), [(False, 0), (True, 10)])
def test_only_background_threads_get_a_lower_priority(background, lowered_by):
    ours = os.nice(0)
    with open_pool(threads=1, background=background) as pool:
        assert pool.submit(os.nice, 0).result() == min(ours + lowered_by, 19)
    assert os.nice(0) == ours


def test_ray_never_starts_a_head_of_its_own(uttt, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)  # so that a failure here cannot start one
    assert "running cluster" in uttt("tournament", "cpu", "random", "--ray", "local").error
