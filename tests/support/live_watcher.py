"""A real `wgslbuild watch` process, and waiting for what it prints."""

import http.client
import json
import os
import queue
import signal
import subprocess
import threading
import time
from urllib.parse import urlsplit

import psutil

from support.workspace import COMMAND

PATIENCE = 90


def eventually(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came to pass"
        time.sleep(0.01)
    return result


class Watcher:
    def __init__(self, workspace, *arguments, engine="dawn", as_json=True, env=None):
        self.workspace = workspace
        self.process = subprocess.Popen(
            [*COMMAND, "watch", "--engine", engine, *["--json"] * as_json, *arguments],
            cwd=workspace.root,
            env={**os.environ, "PYTHONIOENCODING": "utf-8", **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if as_json else subprocess.STDOUT,
            encoding="utf-8",
            start_new_session=True,
        )
        self._lines = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        self.first = self.next() if as_json else self.text()

    def _read(self):
        for line in self.process.stdout:
            self._lines.put(line)
        self._lines.put(None)

    def line(self):
        line = self._lines.get(timeout=PATIENCE)
        assert line is not None, self.process.stderr and self.process.stderr.read()
        return line

    def text(self):
        """All that is printed for one build."""
        text = self.line()
        while not text.endswith(" ms)\n"):
            text += self.line()
        return text

    def next(self):
        return json.loads(self.line())

    def until(self, condition):
        while not condition(report := self.next()):
            pass
        return report

    def failure(self):
        return self.until(lambda report: not report["ok"])

    def success(self):
        return self.until(lambda report: report["ok"])

    def agrees_with_a_clean_build(self):
        """Outputs are on disk by the time of a report, so it is enough to look after each."""
        wanted = self.workspace.clean_outputs()
        while not self._holds(wanted):
            self.next()
        return True

    def _holds(self, wanted):
        try:
            return self.workspace.outputs() == wanted
        except FileNotFoundError:  # a build is pruning, so a report will follow
            return False

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def connect(self):
        return http.client.HTTPConnection(urlsplit(self.first["url"]).netloc, timeout=PATIENCE)

    def get(self, path, method="GET", **headers):
        connection = self.connect()
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def stop(self):
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGTERM)
        self.process.wait(PATIENCE)
        self._reader.join()
        self.process.stdout.close()
        if self.process.stderr and not self.process.stderr.closed:
            with self.process.stderr as stream:
                printed = stream.read()
            assert "Traceback" not in printed, printed
