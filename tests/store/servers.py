"""Servers, clusters and clients for the tests, all on loopback and all ended with their test.

$RAMIE_TEST_SERVER names another program than redis-server, such as valkey-server."""

import contextlib
import json
import os
import socket
import subprocess
import tempfile
import threading
import time
import unittest

import redis

SERVER = os.environ.get("RAMIE_TEST_SERVER", "redis-server")
VARIANTS = ("build", "build/asan", "build/tsan")
SOON = 60
# As in docs/scaling-out.md.
RIGHTS = "+info +role +wait +select +ping +time +evalsha +script|load +@hash +@sortedset +@pubsub".split()


def wait_until(condition, what):
    deadline = time.monotonic() + SOON
    while True:
        with contextlib.suppress(redis.ConnectionError):
            if result := condition():
                return result
        if time.monotonic() > deadline:
            raise AssertionError(f"still not so: {what}")
        time.sleep(0.005)


class Case(unittest.TestCase):
    def start(self, *command, **options):
        process = subprocess.Popen(command, text=True, **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def reserve_port(self):
        """A port that is ours even while its server is down. Both sides set SO_REUSEADDR, which
        lets one listen while the other only holds it."""
        holder = self.enterContext(socket.socket())
        holder.bind(("127.0.0.1", 0))
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        return holder.getsockname()[1]

    def front_end(self, store, url):
        """Returns the process and the URL that it serves."""
        process = self.start("build/ramie", "serve", "--store", store.url, url, stdout=subprocess.PIPE)
        return process, process.stdout.readline().strip()

    def run_program(self, program, store, *arguments):
        run = subprocess.run([program, *arguments], text=True, stdout=subprocess.PIPE,
                             stderr=subprocess.STDOUT, env=os.environ | {"RAMIE_TEST_STORE": store.url})
        self.assertEqual(run.returncode, 0, f"{program}\n{run.stdout}")


class Server:
    def __init__(self, case, *settings, password=None):
        self.case, self.port = case, case.reserve_port()
        self.address = f"127.0.0.1:{self.port}"
        self.url = f"redis://{self.address}"
        self.settings = ["--port", str(self.port), "--bind", "127.0.0.1", "--save", "",
                         "--dir", case.enterContext(tempfile.TemporaryDirectory()),
                         "--repl-diskless-sync-delay", "0", *settings]
        self.settings += ["--requirepass", password] if password else []
        self.client = redis.Redis("127.0.0.1", self.port, password=password)
        self.client.response_callbacks = {"INFO": self.client.response_callbacks["INFO"]}
        case.addCleanup(self.client.connection_pool.disconnect)
        self.start()

    def __call__(self, *command):
        return self.client.execute_command(*command)

    def start(self):
        self.process = self.case.start(SERVER, *self.settings, stdout=subprocess.DEVNULL)
        wait_until(lambda: self("PING"), "the server answers")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def scripts_run(self):
        return self("INFO", "commandstats").get("cmdstat_evalsha", {"calls": 0})["calls"]

    def members(self, prefix):
        return [member for key in self("KEYS", "*:order") for member in self("ZRANGE", key, 0, -1)
                if member.startswith(prefix)]

    def is_primary(self):
        return self("ROLE")[0] == b"master"

    def await_replica(self):
        """Until a replica has confirmed a write, so that it would be there after a failover."""
        wait_until(lambda: self("ROLE")[2], "the replica is online")
        self.client.pipeline(transaction=False).eval(
            "redis.set_repl(redis.REPL_ALL); redis.call('PUBLISH', 'ping', '')", 0
        ).execute_command("WAIT", 1, SOON * 1000).execute()


class Cluster:
    """Three primaries, perhaps each with a replica."""

    def __init__(self, case, replicas=True):
        self.servers = []
        for _ in range(6 if replicas else 3):
            bus = case.reserve_port()
            server = Server(case, "--cluster-enabled", "yes", "--cluster-port", str(bus),
                            "--cluster-node-timeout", "3000", "--repl-ping-replica-period", "1",
                            "--cluster-allow-replica-migration", "no")
            server.bus, server.name = bus, server("CLUSTER", "MYID")
            server("CLUSTER", "SET-CONFIG-EPOCH", len(self.servers) + 1)
            self.servers.append(server)
        self.primaries, self.replicas = self.servers[:3], self.servers[3:]
        self.url = self.servers[0].url
        for i, server in enumerate(self.primaries):
            server("CLUSTER", "ADDSLOTSRANGE", i * 16384 // 3, (i + 1) * 16384 // 3 - 1)
        for i, server in enumerate(self.servers):
            for other in self.servers[:i]:
                server("CLUSTER", "MEET", "127.0.0.1", other.port, other.bus)
        for primary, replica in zip(self.primaries, self.replicas):
            wait_until(lambda: primary.name in replica("CLUSTER", "NODES"), "they have met")
            replica("CLUSTER", "REPLICATE", primary.name)
        for server in self.servers:
            wait_until(lambda: b"cluster_state:ok" in server("CLUSTER", "INFO") and
                       server("CLUSTER", "NODES").count(b"slave") == len(self.replicas), "all agree")
        for primary, _ in zip(self.primaries, self.replicas):
            primary.await_replica()

    def slots_in_use(self, server):
        return sorted({server("CLUSTER", "KEYSLOT", key) for key in server("KEYS", "*")})

    def move_slot(self, slot, source, target, between=lambda moved_all: None):
        """As redis-cli does it, but a key at a time."""
        target("CLUSTER", "SETSLOT", slot, "IMPORTING", source.name)
        source("CLUSTER", "SETSLOT", slot, "MIGRATING", target.name)
        while keys := source("CLUSTER", "GETKEYSINSLOT", slot, 2):
            source("MIGRATE", "127.0.0.1", target.port, keys[0], 0, SOON * 1000)
            between(len(keys) == 1)
        for server in dict.fromkeys([target, source, *self.primaries]):
            server("CLUSTER", "SETSLOT", slot, "NODE", target.name)


class Puppet:
    """See puppet.c. An answer is a number or an error's name, and a tuple or None."""

    def __init__(self, case, url, patience=SOON, connects=True):
        self.process = case.start("build/tests/store/puppet", url, str(patience),
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.result, self.problem = self.process.stdout.readline().strip("\n").split(" ", 1)
        case.assertEqual(self.result == "0", connects, self.problem)

    def begin(self, verb, fields=None, number=0, deadline=SOON):
        print(verb, deadline, number, json.dumps(fields), file=self.process.stdin, flush=True)
        return self

    def end(self):
        result, text = self.process.stdout.readline().strip("\n").split(" ", 1)
        return int(result) if result.isdigit() else result, json.loads(text) if text else None

    def __call__(self, *arguments, **options):
        return self.begin(*arguments, **options).end()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def leave(self):
        self.process.stdin.close()
        assert self.process.wait(SOON) == 0


class Proxy:
    """Passes connections on to a server, and can cut one off just as a script's reply comes."""

    def __init__(self, case, server):
        self.listener = case.enterContext(socket.create_server(("127.0.0.1", 0)))
        self.url = f"redis://127.0.0.1:{self.listener.getsockname()[1]}"
        self.port, self.replies, self.dropped = server.port, 0, 0
        self.should_drop = lambda number: False
        threading.Thread(target=self.accept, daemon=True).start()

    def accept(self):
        with contextlib.suppress(OSError):
            while True:
                near, far = self.listener.accept()[0], socket.create_connection(("127.0.0.1", self.port))
                threading.Thread(target=self.carry, args=(near, far), daemon=True).start()
                threading.Thread(target=self.carry, args=(far, near), daemon=True).start()

    def carry(self, source, sink):
        with contextlib.suppress(OSError), source:
            while data := source.recv(1 << 16):
                if data.startswith(b"*4\r\n:"):
                    self.replies += 1
                    if self.should_drop(self.replies):
                        self.dropped += 1
                        break
                sink.sendall(data)
            sink.shutdown(socket.SHUT_RDWR)
