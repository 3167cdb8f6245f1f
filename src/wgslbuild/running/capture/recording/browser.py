"""Starting Chromium, and speaking the DevTools protocol to it over a pair of pipes."""

import contextlib
import glob
import itertools
import json
import os
import queue
import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from typing import IO, Any

from wgslbuild.base.diagnostics import UnavailableError
from wgslbuild.base.process_tree import process_tree

_NAMES = (
    *("chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"),
    *("microsoft-edge", "msedge"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    r"%ProgramFiles%\Google\Chrome\Application\chrome.exe",
    r"%LocalAppData%\Google\Chrome\Application\chrome.exe",
    r"%ProgramFiles(x86)%\Microsoft\Edge\Application\msedge.exe",
)
_FLAGS = (
    "--remote-debugging-pipe",
    "--enable-unsafe-webgpu",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-breakpad",
    "--disable-dev-shm-usage",
    "--disable-gpu-watchdog",
    "--disable-background-timer-throttling",
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup",
    "--password-store=basic",
    "--use-mock-keychain",
)
# A page that sends data faster than it is stored waits, so that it does not fill our memory.
_MOST_WAITING_MESSAGES = 64


def find_browser(chosen: str | None) -> str:
    chosen = chosen or os.environ.get("WGSLBUILD_BROWSER")
    for name in [chosen] if chosen else map(os.path.expandvars, _NAMES):
        if path := shutil.which(name):
            return path
    raise UnavailableError(
        f"there is no browser '{chosen}'" if chosen else "no Chromium, Chrome or Edge was found",
        hint="install one (on Debian: apt install chromium), or name it with --browser or "
        "WGSLBUILD_BROWSER",
    )


class Browser:
    def __init__(self, commands: IO[bytes], replies: IO[bytes], log: IO[bytes]) -> None:
        self._commands = commands
        self._log = log
        self._ids = itertools.count(1)
        self._messages: queue.Queue[bytes | None] = queue.Queue(_MOST_WAITING_MESSAGES)
        threading.Thread(target=self._read, args=(replies,), daemon=True).start()

    def send(self, method: str, session: str | None = None, **params: Any) -> int:
        message = {"id": (number := next(self._ids)), "method": method, "params": params}
        with contextlib.suppress(OSError):  # `receive` tells of a browser that has gone
            self._commands.write(
                json.dumps(message | ({"sessionId": session} if session else {})).encode() + b"\0"
            )
            self._commands.flush()
        return number

    def receive(self, seconds: float) -> dict[str, Any]:
        """The next reply or event, or nothing. Raises `EOFError` once the browser has ended."""
        try:
            data = self._messages.get(timeout=seconds)
        except queue.Empty:
            return {}
        if data is None:
            self._log.seek(0)
            raise EOFError(self._log.read().decode(errors="replace").strip().rpartition("\n")[2])
        message: dict[str, Any] = json.loads(data)
        return message

    def _read(self, replies: IO[bytes]) -> None:
        parts: list[bytes] = []
        with replies:
            while chunk := os.read(replies.fileno(), 2**20):
                *ends, rest = chunk.split(b"\0")
                for end in ends:
                    self._messages.put(b"".join([*parts, end]))
                    parts = []
                parts.append(rest)
        self._messages.put(None)


@contextlib.contextmanager
def start_browser(path: str, show: bool) -> Iterator[Browser]:
    flags = [*_FLAGS] if show else [*_FLAGS, "--headless"]
    if sys.platform == "linux":
        # The compositor must run where WebGPU does, or drawing to a canvas loses the device.
        has_gpu = glob.glob("/dev/dri/renderD*") or glob.glob("/dev/nvidia[0-9]*")
        flags += [
            "--enable-features=Vulkan",
            f"--use-angle={'vulkan' if has_gpu else 'swiftshader'}",
        ]
        flags += [] if has_gpu else ["--use-vulkan=swiftshader"]
        flags += [] if show or not has_gpu else ["--disable-vulkan-surface"]
        if os.getuid() == 0:  # Chromium refuses to start its sandbox as root
            flags.append("--no-sandbox")
    with contextlib.ExitStack() as stack:
        scratch = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="wgslbuild-", ignore_cleanup_errors=True)
        )
        log = stack.enter_context(open(os.path.join(scratch, "log"), "w+b"))
        (its_input, ours_out), (ours_in, its_output) = os.pipe(), os.pipe()
        command = [path, *flags, f"--user-data-dir={scratch}", "about:blank"]
        command, options = _with_pipes(command, its_input, its_output)
        environment = {**os.environ, "TMPDIR": scratch}
        stack.enter_context(process_tree(command, stderr=log, env=environment, **options))
        os.close(its_input)
        os.close(its_output)
        commands = stack.enter_context(open(ours_out, "wb", buffering=0))
        yield Browser(commands, open(ours_in, "rb"), log)  # noqa: SIM115 (its reader closes it)


def _with_pipes(command: list[str], reads: int, writes: int) -> tuple[list[str], dict[str, Any]]:
    if sys.platform == "win32":
        import msvcrt

        handles = [msvcrt.get_osfhandle(end) for end in (reads, writes)]
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        flag = "--remote-debugging-io-pipes={},{}".format(*handles)
        startup = subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles})
        return [*command, flag], {"startupinfo": startup, "stdout": subprocess.DEVNULL}
    # Chromium wants them as descriptors 3 and 4, which `subprocess` cannot arrange.
    moved = 'exec "$@" 3<&0 4>&1 0</dev/null 1>&2'
    return ["/bin/sh", "-c", moved, "sh", *command], {"stdin": reads, "stdout": writes}
