"""Loads a RESP server: eight connections each store 64 jobs in one pipeline, and fetch them in the
next. Every reply is checked."""

import socket
import sys
from pathlib import Path

from server import Server

CONNECTIONS, DEPTH, DISTINCT_ROUNDS = 8, 64, 16


def bulk(text: str) -> bytes:
    return b"$%d\r\n%s\r\n" % (len(text), text.encode())


def request(*words: str) -> bytes:
    return b"*%d\r\n" % len(words) + b"".join(map(bulk, words))


def pipelines(queue: str, first: int, payload: int, is_redis: bool) -> list[tuple[bytes, bytes]]:
    """The two pipelines of a round, each with its replies."""
    extra, wild = (f',"{"x" * payload}"', ",null") if payload else ("", "")
    jobs = [f'["{queue}",{number}{extra}]' for number in range(first, first + DEPTH)]
    store = ("LPUSH", queue) if is_redis else ("WRITE",)
    fetch = ("RPOP", queue) if is_redis else ("TAKE", f'["{queue}",null{wild}]')
    counts = range(1, DEPTH + 1) if is_redis else [1] * DEPTH
    return [(b"".join(request(*store, job) for job in jobs), b"".join(b":%d\r\n" % count for count in counts)),
            (request(*fetch) * DEPTH, b"".join(map(bulk, jobs)))]


def load(payload: int) -> None:
    rounds = max(1, int(sys.argv[2]) // (2 * DEPTH * CONNECTIONS))
    is_redis = Path(sys.argv[1]).parent.name == "redis"
    scripts = [[pipeline for turn in range(DISTINCT_ROUNDS)
                for pipeline in pipelines(f"job{index}", 100_000 + turn * DEPTH, payload, is_redis)]
               for index in range(CONNECTIONS)]
    with Server() as server:
        peers = [socket.create_connection((server.host, server.port)) for _ in scripts]
        for peer in peers:
            peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        before = server.cpu_seconds()
        for step in range(2 * rounds):
            batch = [script[step % len(script)] for script in scripts]
            for peer, (requests, _) in zip(peers, batch):
                peer.sendall(requests)
            for peer, (_, replies) in zip(peers, batch):
                if peer.recv(len(replies), socket.MSG_WAITALL) != replies:
                    sys.exit("unexpected replies")
        used = server.cpu_seconds() - before
    print("cpu", used * 1e9 / (2 * rounds * DEPTH * CONNECTIONS))
