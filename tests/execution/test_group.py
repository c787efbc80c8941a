"""What four workers exchange, and where they listen."""

import os
import tempfile
from concurrent.futures import ThreadPoolExecutor

import pytest

pytest.importorskip("sb3_contrib")
import psutil
import torch

from platforms import ON_WINDOWS
from uttt_agents.execution.distributed import Place
from uttt_agents.execution.distributed.launching import local_group, new_prefix
from uttt_env import WorkerError


@pytest.fixture(scope="module")
def seen():
    """By rank."""
    earlier = {each.laddr for each in psutil.Process().net_connections()}  # those of other tests

    def exchange(group):
        rank = group.rank
        weights = [torch.zeros(2, 3).T.requires_grad_() for _ in range(3)]
        weights[0].grad = rank * torch.arange(6.0).view(2, 3).T
        weights[1].grad = torch.ones(3, 2) if rank == 2 else None
        buffers = [torch.tensor([-(2**40) - 1 - rank]), torch.full((2, 2), 0.1 + rank).T]
        calls, call = [], group._link.call
        group._link.call = lambda *arguments: (calls.append(arguments[0]), call(*arguments))
        clock = group.average_gradients(weights, buffers, 0.25 + rank)
        averaging = [*calls], clock, group.average_gradients([torch.zeros(1)], [], rank or None)
        copied = [torch.tensor(2**40 + rank), torch.tensor([rank == 0]), torch.ones(1).expand(3)]
        group.copy_from_first(copied)
        sockets = [each for each in psutil.Process().net_connections() if each.laddr not in earlier]
        own = {
            "gradients": [each.grad for each in weights],
            "averaging": averaging,
            "buffers": buffers,
            "copied": [each.tolist() for each in copied],
            "told": group.from_first({"text": "é" * (5 - rank)}),
            "numbers": [group.number_from_first(number) for number in (0.1 + rank, rank or None)],
            "addresses": sorted({each.laddr.ip.removeprefix("::ffff:") for each in sockets}),
            "process": os.getpid(),
        }
        return group.from_each(own)

    with local_group(4, exchange) as group:
        return exchange(group)


def test_gradients_are_averaged_also_where_some_workers_have_none(seen):
    for worker in seen:
        everywhere, in_one, nowhere = worker["gradients"]
        assert torch.equal(everywhere, 1.5 * torch.arange(6.0).view(2, 3).T)
        assert torch.equal(in_one, torch.full((3, 2), 0.25))
        assert nowhere is None


def test_one_collective_call_also_brings_the_first_workers_clock_and_buffers(seen):
    for worker in seen:
        assert worker["averaging"] == (["allreduce"], 0.25, None)
        counter, statistics = worker["buffers"]
        assert counter.item() == -(2**40) - 1
        assert torch.equal(statistics, torch.full((2, 2), 0.1))


def test_all_get_the_first_workers_values_exactly(seen):
    for worker in seen:
        assert worker["copied"] == [2**40, [True], [1, 1, 1]]
        assert (worker["told"], worker["numbers"]) == ({"text": "ééééé"}, [0.1, None])


def test_local_workers_listen_on_loopback_only(seen):
    listed = [worker["addresses"] for worker in seen]
    if ON_WINDOWS:  # Wine does not always know whose a socket is
        listed = [addresses or max(listed) for addresses in listed]
    assert listed == [["127.0.0.1"]] * 4


def test_the_first_worker_is_the_caller_and_the_others_end_with_the_block(seen):
    first, *others = (worker["process"] for worker in seen)
    assert (first, len(set(others))) == (os.getpid(), 3)
    assert not any(map(psutil.pid_exists, others))


def test_a_worker_that_ends_before_it_connects():
    with (
        pytest.raises(WorkerError, match="worker 1 exited with status 7"),
        local_group(2, lambda _group: os._exit(7)) as group,
    ):
        group.wait_until_loaded()


@pytest.mark.parametrize("users", [None, "eth7"])
def test_the_users_network_interface_is_ignored_and_put_back(monkeypatch, users):
    monkeypatch.delenv("GLOO_SOCKET_IFNAME", raising=False)
    if users:
        monkeypatch.setenv("GLOO_SOCKET_IFNAME", users)
    with local_group(2, lambda group: group.from_each(group.rank)) as group:
        assert group.from_each(group.rank) == [0, 1]
        assert os.environ.get("GLOO_SOCKET_IFNAME") == users


def test_workers_need_no_temporary_folder(monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "removed")
    with local_group(2, lambda group: group.from_each(group.rank)) as group:
        assert group.from_each(group.rank) == [0, 1]


def test_each_attempt_agrees_on_a_new_prefix_whatever_earlier_ones_left():
    store, prefixes = torch.distributed.FileStore("store"), []
    for order in [0, 1, 2], [2, 1, 0], [0, 2, 1]:
        with ThreadPoolExecutor(3) as pool:
            (prefix,) = set(pool.map(lambda rank: new_prefix(store, Place(rank, 3)), order))
        prefixes.append(prefix)
    assert len(set(prefixes)) == 3
