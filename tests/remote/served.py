"""Runs `ramie serve` for a test, and talks to it in raw RESP."""

import os
import socket
import subprocess
import time
import unittest

import redis

RAMIE = os.environ.get("RAMIE_PROGRAM", "build/ramie")
PATIENCE = 60
ENVIRONMENT = {key: value for key, value in os.environ.items() if not key.startswith("RAMIE_TOKEN")}


def encode(*words):
    words = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%s\r\n" % (len(word), word) for word in words)


class ServerTest(unittest.TestCase):
    def serve(self, *arguments, url="ramie://127.0.0.1:0", token=None):
        """Starts a server, which the other methods then use."""
        self.server = server = subprocess.Popen(
            [RAMIE, "serve", url, *arguments], text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
            env=ENVIRONMENT | ({"RAMIE_TOKEN": token} if token else {}))
        self.addCleanup(self.stop, server)
        self.url = server.stdout.readline().strip()
        self.port = int(self.url.rpartition(":")[2])
        return self.client().execute_command

    def stop(self, server):
        """Returns what the server said."""
        if server.returncode is not None:
            return None
        server.terminate()
        try:
            said = server.communicate(timeout=PATIENCE)[1]
        finally:
            server.kill()
        self.assertEqual(server.returncode, 0, said)
        return said

    def refused(self, *arguments):
        """Returns why a server would not start."""
        run = subprocess.run([RAMIE, "serve", *arguments], env=ENVIRONMENT, text=True,
                             capture_output=True, timeout=PATIENCE)
        self.assertEqual((run.returncode, run.stdout), (2, ""))
        return run.stderr

    def client(self, **options):
        client = redis.Redis("127.0.0.1", self.port, decode_responses=True, socket_timeout=PATIENCE, **options)
        self.addCleanup(client.connection_pool.disconnect)
        return client

    def raw(self, data=b""):
        """Returns a socket that has sent `data`, and a file of its replies."""
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        replies = connection.makefile("rb")
        self.addCleanup(connection.close)
        self.addCleanup(replies.close)
        connection.sendall(data)
        return connection, replies

    def eventually(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.002)

    def fails(self, text, call, *words):
        with self.assertRaisesRegex(redis.RedisError, text):
            call(*words)
