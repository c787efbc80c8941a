"""A real two-node Ray cluster on loopback."""

import os
import secrets
import socket
import tempfile
from pathlib import Path

import pytest

# Ray reads these on import.
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_AUTH_MODE"], os.environ["RAY_AUTH_TOKEN"] = "token", secrets.token_hex(32)
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # or it swaps 127.0.0.1 for a public address

NODE = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "object_store_memory": 200_000_000}


@pytest.fixture(scope="module")
def cluster():
    from ray.cluster_utils import Cluster

    # Ray's sockets need a short path, which pytest's folders are not.
    folder = tempfile.TemporaryDirectory(prefix="r", ignore_cleanup_errors=True)
    with folder as home, pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", home)
        patch.setenv("RAY_TMPDIR", home)
        # A head that finds no such file asks cloud metadata addresses who it is, even with usage
        # statistics off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        cluster = Cluster(initialize_head=True, head_node_args=NODE | {"include_dashboard": False})
        try:
            cluster.add_node(**NODE)
            assert cluster.address.startswith("127.0.0.1:")
            yield cluster
        finally:
            cluster.shutdown()


@pytest.fixture
def dead_address():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"
