"""A real two-node Ray cluster on loopback."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from support import python, wait_until

RAY = Path(sys.executable).with_name("ray")
os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # or Ray swaps 127.0.0.1 for a public address


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Cluster:
    def __init__(self, home):
        self.address = f"127.0.0.1:{free_port()}"
        self.home = home
        self.nodes = []
        # A head that finds no such file asks cloud metadata addresses who it is, even with usage
        # statistics off.
        (home / "ray_bootstrap_config.yaml").write_text("{}")

    def add_node(self, *options, cpus=1):
        """Returns once the node has started."""
        log = self.home / f"node-{len(self.nodes)}.log"
        command = [
            *(RAY, "start", "--block", "--node-ip-address=127.0.0.1", "--disable-usage-stats"),
            *(f"--num-cpus={cpus}", "--object-store-memory=200000000"),
            *("--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"),
            *(options or [f"--address={self.address}"]),
        ]
        variables = os.environ | {"HOME": str(self.home), "PYTHONUNBUFFERED": "1"}
        with log.open("w") as output:
            node = subprocess.Popen(command, env=variables, stdout=output, stderr=output)
        self.nodes.append(node)
        wait_until(lambda: "runtime started" in log.read_text() or node.poll() is not None)
        assert node.poll() is None, log.read_text()
        return node

    def kill(self, node):
        """End a node and everything that it started, with no warning."""
        import psutil

        with contextlib.suppress(psutil.NoSuchProcess):
            for process in [*psutil.Process(node.pid).children(recursive=True), node]:
                with contextlib.suppress(psutil.NoSuchProcess):
                    process.kill()
        node.wait()

    def busy_cpus(self):
        code = f"""
import ray
ray.init("{self.address}")
print(ray.cluster_resources()["CPU"] - ray.available_resources().get("CPU", 0))
"""
        return float(python("-c", code).split()[-1])


@pytest.fixture(scope="module")
def cluster():
    # Ray's sockets need a short path, which pytest's folders are not.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as home:
        cluster = Cluster(Path(home))
        port = cluster.address.split(":")[1]
        try:
            cluster.add_node(
                "--head", f"--port={port}", "--include-dashboard=false", f"--temp-dir={home}"
            )
            cluster.add_node()
            yield cluster
        finally:
            for node in reversed(cluster.nodes):
                if node.poll() is None:
                    cluster.kill(node)


@pytest.fixture
def dead_address():
    return f"127.0.0.1:{free_port()}"
