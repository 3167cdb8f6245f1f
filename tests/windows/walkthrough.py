"""A user's first day, in a new folder. scripts/test-windows runs it on two systems."""

import json
import os
import subprocess
import sys
from pathlib import Path

COMMAND = [sys.executable, "-m", "wgslbuild"]
PROJECT = Path(sys.argv[1]).absolute() / "my projéct"
KERNEL = PROJECT / "kernels" / "add.wgsl"
DAWN = ("--engine", "dawn")


def run(*arguments, status=0):
    print(" ", *arguments, flush=True)
    done = subprocess.run(
        [*COMMAND, *arguments, "--json"], cwd=PROJECT, capture_output=True, timeout=300
    )
    assert done.returncode == status and b"Traceback" not in done.stderr, done
    return json.loads(done.stdout)


def start(*arguments):
    print(" ", *arguments, flush=True)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([*COMMAND, *arguments], cwd=PROJECT, **pipes)


def save(text):
    """As Notepad used to: with a BOM and CRLF."""
    KERNEL.write_text(text, encoding="utf-8-sig", newline="\r\n")


def build_and_edit(text):
    assert run("build")["counts"]["validated"] > 1
    counts = run("build")["counts"]
    assert (counts["validated"], counts["written"]) == (0, 0), counts
    save(text)
    assert run("build", "--check", *DAWN)["ok"], "line endings changed a digest"
    save(f"{text}// é\n")
    assert run("build", *DAWN)["counts"]["validated"] == 1


def watch(text):
    with start("watch", "--json", *DAWN) as process:
        try:
            reports = map(json.loads, process.stdout)
            assert next(reports)["ok"]
            save(f"oops\n{text}")
            fault = next(report for report in reports if not report["ok"])["diagnostics"][0]
            assert (fault["file"], fault["line"]) == ("kernels/add.wgsl", 1), fault
            save(text)
            assert any(report["ok"] for report in reports)
        finally:
            process.terminate()


def language_server(text):
    def send(method, params, **more):
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        process.stdin.flush()

    def receive(is_wanted):
        while True:
            length = int(process.stdout.readline().split(b":")[1])
            while process.stdout.readline().strip():
                pass
            if is_wanted(message := json.loads(process.stdout.read(length))):
                return message

    # VS Code writes a drive as `c%3A`.
    scheme, _, path = KERNEL.as_uri().partition(":///")
    uri = f"{scheme}:///{path[0].lower()}{path[1:].replace(':', '%3A')}"
    with start("lsp", *DAWN) as process:
        send("initialize", {"processId": os.getpid(), "rootUri": None, "capabilities": {}}, id=1)
        receive(lambda message: message.get("id") == 1)
        send("initialized", {})
        document = {"uri": uri, "languageId": "wgsl", "version": 1, "text": f"oops\r\n{text}"}
        send("textDocument/didOpen", {"textDocument": document})
        published = receive(lambda message: message.get("params", {}).get("diagnostics"))["params"]
        assert published["uri"] == uri, published
        assert published["diagnostics"][0]["range"]["start"]["line"] == 0, published
        send("shutdown", None, id=2)
        receive(lambda message: message.get("id") == 2)
        send("exit", None)
    assert process.returncode == 0


def generator():
    script = "import shutil, sys; shutil.copy('kernels/add.wgsl', sys.argv[1] + '/copy.wgsl')"
    config = PROJECT / "wgslbuild.toml"
    before = config.read_bytes()
    command = json.dumps([sys.executable, "-c", script, "{out}"])
    config.write_bytes(before + f"\n[generator.made]\ncommand = {command}\ninputs = []\n".encode())
    assert run("build", *DAWN)["ok"] and (PROJECT / "out/wgsl/made/copy.wgsl").exists()
    config.write_bytes(before)
    assert run("build", *DAWN)["ok"] and not (PROJECT / "out/wgsl/made").exists()


def main():
    PROJECT.mkdir(parents=True)
    run("init")
    text = KERNEL.read_text(encoding="utf-8")
    build_and_edit(text)
    watch(text)
    counts = run("test", "--engine", "sim")["counts"]
    assert counts["passed"] and not counts["failed"] + counts["skipped"], counts
    language_server(text)
    generator()
    # The record of tests names the adapter that ran them, which is not the same on both systems.
    run("release", "--no-test", "--to", "dist", *DAWN)
    (archive,) = (PROJECT / "dist").glob("*.tar.gz")
    run("verify", f"dist/{archive.name}")


if __name__ == "__main__":
    main()
