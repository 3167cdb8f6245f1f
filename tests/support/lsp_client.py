"""An editor's side of the protocol, written apart from the library that the server uses."""

import contextlib
import itertools
import json
import queue
import subprocess
import tempfile
import threading
import time
from pathlib import Path

from support.workspace import COMMAND

PATIENCE = 60
CAPABLE = {
    "window": {"showDocument": {"support": True}},
    "textDocument": {
        "hover": {"contentFormat": ["markdown", "plaintext"]},
        "documentSymbol": {
            "hierarchicalDocumentSymbolSupport": True,
            "symbolKind": {"valueSet": list(range(1, 27))},
        },
        "completion": {"completionItemKind": {"valueSet": list(range(1, 26))}},
        "codeAction": {"codeActionLiteralSupport": {"codeActionKind": {"valueSet": ["source"]}}},
        "publishDiagnostics": {"relatedInformation": True, "tagSupport": {"valueSet": [1]}},
    },
}


def position(text, marker, offset=0, encoding="utf-16-le", unit=2):
    """Of the first `marker` in a text, moved on by `offset` characters."""
    before = text[: text.index(marker) + offset].replace("\r\n", "\n")
    column = len(before.rpartition("\n")[2].encode(encoding)) // unit
    return {"line": before.count("\n"), "character": column}


def covered(text, range_):
    """The part of a text that a range in UTF-16 units covers."""
    lines = [f"{line}\n".encode("utf-16-le") for line in text.replace("\r\n", "\n").split("\n")]
    start, end = (
        sum(map(len, lines[: range_[side]["line"]])) + 2 * range_[side]["character"]
        for side in ("start", "end")
    )
    return b"".join(lines)[start:end].decode("utf-16-le")


class Editor:
    """Files are named from `root`, which a test may change."""

    def __init__(self, root, *flags, capabilities=None, options=None, env=None, start=True):
        self.root = Path(root)
        self.log = tempfile.TemporaryFile()  # noqa: SIM115
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self.log}
        self.process = subprocess.Popen([*COMMAND, "lsp", *map(str, flags)], env=env, **pipes)
        self.texts = {}
        self.shown = {}
        """The last diagnostics for each URI."""
        self.received = []
        self._versions = {}
        self._numbers = itertools.count(1)
        self._messages = queue.SimpleQueue()
        threading.Thread(target=self._read, daemon=True).start()
        if start:
            self.start(capabilities, options)

    def start(self, capabilities=None, options=None, pid=None):
        self.capabilities = self.request(
            "initialize",
            processId=pid,
            rootUri=self.root.as_uri(),
            capabilities=CAPABLE if capabilities is None else capabilities,
            initializationOptions=options,
        )["capabilities"]
        self.notify("initialized")

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        try:
            if not failure:
                self.request("shutdown")
                self.notify("exit")
                assert self.process.wait(PATIENCE) == 0
                assert [m for m in self.received if m.get("method") == "window/showMessage"] == []
        finally:
            self.process.kill()
            self.process.wait()
            with contextlib.suppress(OSError):
                self.process.stdin.close()
            with self.log:
                self.log.seek(0)
                print(self.log.read().decode(), end="")

    def uri(self, name):
        return name if name.startswith("untitled:") else (self.root / name).as_uri()

    def notify(self, method, **params):
        self._send({"method": method, "params": params or None})

    def request(self, method, **params):
        response = self.response(method, **params)
        assert "error" not in response, response["error"]
        return response["result"]

    def response(self, method, **params):
        number = next(self._numbers)
        self._send({"id": number, "method": method, "params": params or None})
        return self.wait_for(lambda message: message.get("id") == number)

    def type(self, name, text=None):
        """Open or change a buffer, without waiting."""
        uri, version = self.uri(name), next(self._numbers)
        text = (self.root / name).read_bytes().decode() if text is None else text
        document = {"uri": uri, "version": version}
        if uri in self.texts:
            changes = [{"text": text}]
            self.notify("textDocument/didChange", textDocument=document, contentChanges=changes)
        else:
            document |= {"languageId": "wgsl", "text": text}
            self.notify("textDocument/didOpen", textDocument=document)
        self.texts[uri], self._versions[uri] = text, version

    def edit(self, name, text=None):
        """The first diagnostics for the new text."""
        self.type(name, text)
        return self.next_diagnostics(name)

    def next_diagnostics(self, name):
        uri = self.uri(name)
        wanted = uri, self._versions.get(uri)

        def is_it(message):
            params = message.get("params", {})
            return "diagnostics" in params and (params["uri"], params.get("version")) == wanted

        return self.wait_for(is_it)["params"]["diagnostics"]

    def until(self, name, holds):
        """A file's diagnostics, once `holds` is true of them."""
        if not holds(self.shown.get(self.uri(name), [])):
            self.wait_for(lambda _: holds(self.shown.get(self.uri(name), [])))
        return self.shown.get(self.uri(name), [])

    def close(self, name):
        uri = self.uri(name)
        del self.texts[uri], self._versions[uri]
        self.notify("textDocument/didClose", textDocument={"uri": uri})

    def close_all(self):
        for uri in self.texts:
            self.notify("textDocument/didClose", textDocument={"uri": uri})
        self.texts, self._versions = {}, {}

    def ask(self, what, name, marker, offset=0, **params):
        uri = self.uri(name)
        if uri not in self.texts:
            self.type(name)
        at = position(self.texts[uri], marker, offset)
        return self.request(
            f"textDocument/{what}", textDocument={"uri": uri}, position=at, **params
        )

    def hover(self, name, marker, offset=0):
        result = self.ask("hover", name, marker, offset)
        return result and result["contents"]["value"]

    def definitions(self, name, marker, offset=0):
        return list(map(self.place, self.ask("definition", name, marker, offset)))

    def references(self, name, marker, offset=0, declaration=False):
        context = {"includeDeclaration": declaration}
        return list(map(self.place, self.ask("references", name, marker, offset, context=context)))

    def completions(self, name, marker):
        """Just after the marker."""
        items = self.ask("completion", name, marker, len(marker))
        return {item["label"]: item.get("detail") for item in items}

    def place(self, location):
        """The file's name, the line from 1, and the text."""
        path = next(path for path in self.root.rglob("*") if path.as_uri() == location["uri"])
        text = self.texts.get(location["uri"]) or path.read_bytes().decode()
        range_ = location["range"]
        return path.name, range_["start"]["line"] + 1, covered(text, range_)

    def wait_for(self, is_it):
        deadline = time.monotonic() + PATIENCE
        while True:
            try:
                message = self._messages.get(timeout=max(deadline - time.monotonic(), 0))
            except queue.Empty:
                raise AssertionError(f"no such message came: {self.received[-3:]}") from None
            assert message, "the server ended"
            self.received.append(message)
            if message.get("method") == "textDocument/publishDiagnostics":
                self.shown[message["params"]["uri"]] = message["params"]["diagnostics"]
            if is_it(message):
                return message

    def _send(self, message):
        if message["params"] is None:
            message["params"] = {} if message["method"] == "initialized" else None
        body = json.dumps({"jsonrpc": "2.0", **message}).encode()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()

    def _read(self):
        with self.process.stdout as stream:
            while header := stream.readline():
                length = int(header.removeprefix(b"Content-Length: "))
                while stream.readline().strip():
                    pass
                self._messages.put(json.loads(stream.read(length)))
        self._messages.put(None)
