"""What the drivers of network servers share.

A server listens on a loopback port of its own choice, and prints a line that ends in HOST:PORT.
"""

import os
import resource
import socket
import subprocess
import sys
import time
from pathlib import Path

REQUEST = b"GET / HTTP/1.1\r\nHost: bench\r\n\r\n"
BODY = b"Hello, World!"


class Server:
    """Runs the program on the first CPUs, one for each worker, and the caller on the others."""

    def __init__(self, *arguments: str):
        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
        cpus, workers = sorted(os.sched_getaffinity(0)), int(os.environ["RAMIE_WORKERS"])
        os.sched_setaffinity(0, cpus[:workers])
        self.process = subprocess.Popen([sys.argv[1], *arguments], stdout=subprocess.PIPE, text=True)
        os.sched_setaffinity(0, cpus[workers:] or cpus)
        self.host, port = self.process.stdout.readline().split()[-1].split(":")
        self.port = int(port)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def connect(self) -> socket.socket:
        """A connection that has had one request answered."""
        peer = socket.socket()
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        peer.connect((self.host, self.port))
        peer.sendall(REQUEST)
        receive_reply(peer)
        return peer

    def cpu_seconds(self) -> float:
        process_clock = ~self.process.pid << 3 | 2  # as clock_getcpuclockid() makes it
        return time.clock_gettime(process_clock)

    def memory(self) -> int:
        """Resident bytes that are its own, with page tables."""
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return 1024 * sum(int(line.split()[1]) for line in lines if line.startswith(("RssAnon", "VmPTE")))


def receive_reply(peer: socket.socket) -> None:
    reply = peer.recv(1024)
    if not (reply.startswith(b"HTTP/1.1 200 ") and reply.endswith(BODY)):
        sys.exit(f"unexpected reply: {reply!r}")


def load_with_wrk(mode: str) -> None:
    """Loads the server over SIZE connections, and prints its CPU a request and the latencies."""
    connections = int(sys.argv[2])
    with Server(mode) as server:
        server.connect().close()
        before = server.cpu_seconds()
        output = subprocess.check_output(
            ["wrk", "-t1", f"-c{connections}", f"-d{1 + connections // 2000}", "--timeout", "10",
             "-s", Path(__file__).with_name("report.lua"), f"http://{server.host}:{server.port}/"],
            text=True)
        used = server.cpu_seconds() - before
    requests, errors, *latencies = map(int, output.splitlines()[-1].split())
    if errors or not requests:
        sys.exit(output)
    print("cpu", used * 1e6 / requests)
    for name, microseconds in zip(("p50", "p90", "p99", "p99.9"), latencies):
        print(name, microseconds)
