"""Runs the `ramie` program against a server that the test has started.

$RAMIE_PROGRAM names another build of it, such as build/asan/ramie."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "store"))
from servers import SOON, Case, Server, wait_until  # noqa: E402

RAMIE = os.path.abspath(os.environ.get("RAMIE_PROGRAM", "build/ramie"))
for name in ("RAMIE_TOKEN", "RAMIE_TOKEN_FILE"):
    os.environ.pop(name, None)


def text_of(argument):
    return argument if isinstance(argument, (str, Path)) else json.dumps(argument)


class ProgramCase(Case):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def serve(self, *arguments):
        self.server = self.start(RAMIE, "serve", "ramie://127.0.0.1:0", *arguments,
                                 stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
        self.url = self.server.stdout.readline().strip()

    def command(self, verb, *arguments):
        """Arguments that are not text are given as JSON."""
        return [RAMIE, verb, self.url, *map(text_of, arguments)]

    def ramie(self, verb, *arguments, status=0, input=b"", **options):
        """Returns the output, and keeps what was said in self.said."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        run = subprocess.run(self.command(verb, *arguments), input=input, timeout=SOON, **options)
        self.said = (run.stderr or b"").decode(errors="replace")
        self.assertEqual(run.returncode, status, self.said)
        return run.stdout

    def background(self, verb, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return self.start(*self.command(verb, *arguments), **options)

    def refuses(self, reason, verb, *arguments, **options):
        self.ramie(verb, *arguments, status=2, **options)
        self.assertRegex(self.said, reason)

    def lines(self, verb, *arguments):
        return [json.loads(line) for line in self.ramie(verb, *arguments).splitlines()]

    def holds(self, *tuples):
        self.assertCountEqual(self.lines("dump"), tuples)

    def figure(self, head, name):
        rows = self.lines("stats", "--json", "--interval", "0.001")
        return sum(row[name] for row in rows if row.get("head") == head)

    def await_waiter(self, head):
        wait_until(lambda: self.figure(head, "waiters"), f"someone waits for {head}")


class OnServer(ProgramCase):
    def setUp(self):
        super().setUp()
        self.serve()


class OnRedis(ProgramCase):
    def setUp(self):
        super().setUp()
        self.url = Server(self).url
