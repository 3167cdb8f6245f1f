"""Recording a page, with its frames and workers, until its GPU is idle."""

import binascii
import json
import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from wgslbuild.base.diagnostics import (
    Diagnostic,
    InputError,
    Severity,
    UnavailableError,
)
from wgslbuild.running.capture.folder import MAX_BYTES, MAX_LOG_BYTES
from wgslbuild.running.capture.recording.browser import Browser, find_browser, start_browser
from wgslbuild.running.capture.recording.hooks.writer import Log
from wgslbuild.running.capture.recording.servers import Inbox, Site, inbox, served
from wgslbuild.running.capture.recording.settings import Settings

# A page may compile WebAssembly or parse a model for a while before it first uses the GPU.
_IDLE_SECONDS_AT_FIRST = 8
_MOST_SECONDS = 180
# An animation submits for ever, but soon has no new shader to show.
_MOST_SECONDS_REPEATING = 20
_POLL_SECONDS = 0.2
_SECONDS_TO_SETTLE = 3
_MOST_EXCEPTIONS = 3
_ATTACH: dict[str, Any] = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}


class Visit(NamedTuple):
    target: str
    seconds: float | None
    idle: float
    code: str | None
    """JavaScript to run once the page has loaded."""
    browser: str | None
    show: bool


def record_page(visit: Visit, settings: Settings, echo: Callable[[str], None]) -> list[Diagnostic]:
    """Returns what went wrong with the page. `echo` gets each line of its console."""
    with (
        served(visit.target) as site,
        inbox() as posts,
        start_browser(find_browser(visit.browser), visit.show) as browser,
    ):
        session = _Session(browser, site, posts, visit, settings, echo)
        try:
            session.run()
        except EOFError as last_words:
            if not session.page:
                hint = "check that it runs here, or name another with --browser"
                raise UnavailableError(
                    f"the browser did not start: {last_words}", hint=hint
                ) from None
            if not visit.show:
                session.report(f"the browser ended early: {last_words}")
        finally:
            for log in session.logs.values():
                log.close()
        return session.faults


class _Session:
    def __init__(
        self,
        browser: Browser,
        site: Site,
        posts: Inbox,
        visit: Visit,
        settings: Settings,
        echo: Callable[[str], None],
    ) -> None:
        self.page: str | None = None
        self.logs: dict[tuple[str, int], Log] = {}
        self.faults: list[Diagnostic] = []
        self._browser, self._site, self._visit, self._echo = browser, site, visit, echo
        self._folder = settings.folder
        self._script = settings._replace(inbox=posts.url).script("page.js")
        self._posted = posts.received
        self._data: dict[tuple[str, int], list[bytes]] = {}
        self._contexts: set[tuple[str, int]] = set()
        self._polls: dict[int, tuple[tuple[str, int], float]] = {}
        self._targets: set[str] = set()
        self._requests: set[str] = set()
        self._prepared = self._navigation = self._evaluation = 0
        self._started = self._last_busy = time.monotonic()
        self._last_submit: float | None = None
        self._shaders: set[str | None] = set()
        self._last_new_shader = math.inf
        self._has_ended = False

    def report(self, message: str, hint: str | None = None, severity: Severity = "error") -> None:
        self.faults.append(Diagnostic(severity, "application", message, hint=hint))

    def run(self) -> None:
        self._browser.send("Target.setAutoAttach", **_ATTACH)
        polled = 0.0
        while not self._has_ended:
            self._handle(self._browser.receive(_POLL_SECONDS))
            if (now := time.monotonic()) - polled > _POLL_SECONDS:
                if self._is_idle(now):
                    return
                if self._is_out_of_time(now):
                    break
                self._poll(polled := now)
        # What the device is still working on may hold data that the recording needs.
        self._polls.clear()
        self._poll(now := time.monotonic())
        while self._polls and time.monotonic() < now + _SECONDS_TO_SETTLE:
            self._handle(self._browser.receive(_POLL_SECONDS))

    def _is_idle(self, now: float) -> bool:
        is_late = any(now - sent > 2 * _POLL_SECONDS for _, sent in self._polls.values())
        if is_late or not self._navigation or (self._requests and not self._last_submit):
            self._last_busy = now
        wait = self._visit.idle
        if not (self._last_submit or self.faults):
            wait = max(wait, _IDLE_SECONDS_AT_FIRST)
        return not self._visit.show and now - self._last_busy > wait

    def _is_out_of_time(self, now: float) -> bool:
        is_repeating = (self._last_submit or 0) > self._last_new_shader + _MOST_SECONDS_REPEATING
        if self._visit.seconds:
            is_over = now > self._started + self._visit.seconds
        else:
            is_over = not self._visit.show and (is_repeating or now > self._started + _MOST_SECONDS)
        if not is_over:
            return False
        message = f"the page was still busy after {now - self._started:.0f} s, so recording ended"
        self.report(message, "choose the time with --seconds", "note")
        return True

    def _poll(self, now: float) -> None:
        """A context answers once its thread is free and its device has finished."""
        for context in self._contexts - {context for context, _ in self._polls.values()}:
            session, number = context
            expression = "globalThis.wgslbuildSettled?.()"
            sent = self._browser.send(
                "Runtime.evaluate",
                session,
                expression=expression,
                contextId=number,
                awaitPromise=True,
            )
            self._polls[sent] = context, now

    def _handle(self, message: dict[str, Any]) -> None:
        if "id" in message:
            self._on_reply(message["id"], message.get("result") or {}, message.get("error"))
            return
        session, params = message.get("sessionId", ""), message.get("params", {})
        match message.get("method"):
            case "Runtime.bindingCalled":
                self._store((session, params["executionContextId"]), params["payload"])
            case "Target.attachedToTarget":
                self._attach(params["sessionId"], params["targetInfo"])
            case "Runtime.executionContextCreated":
                self._contexts.add((session, params["context"]["id"]))
            case "Runtime.executionContextDestroyed":
                self._forget(lambda context: context == (session, params["executionContextId"]))
            case "Runtime.executionContextsCleared":
                self._forget(lambda context: context[0] == session)
            case "Target.detachedFromTarget":
                self._forget(lambda context: context[0] == params["sessionId"])
                self._has_ended |= params["sessionId"] == self.page
            case "Inspector.targetCrashed" if session == self.page:
                self.report("the page crashed", "it may have run out of memory")
                self._forget(lambda context: True)
                self._has_ended = True
            case "Runtime.consoleAPICalled":
                self._echo(" ".join(map(_describe, params["args"])))
            case "Runtime.exceptionThrown":
                self._note_exception(params["exceptionDetails"])
            case "Page.javascriptDialogOpening":
                self._echo(params["message"])
                self._browser.send("Page.handleJavaScriptDialog", session, accept=True)
            case "Page.loadEventFired" if session == self.page and self._visit.code:
                self._evaluation = self._evaluation or self._browser.send(
                    "Runtime.evaluate",
                    session,
                    expression=self._visit.code,
                    userGesture=True,
                    replMode=True,
                )
            case "Network.requestWillBeSent" if params.get("type") != "EventSource":
                self._requests.add(params["requestId"])
            case "Network.loadingFinished" | "Network.loadingFailed":
                self._requests.discard(params["requestId"])
            case "Network.dataReceived":
                self._last_busy = time.monotonic()
            case "Network.responseReceived" if params["response"]["status"] >= 400:
                self._requests.discard(params["requestId"])
                if not params["response"]["url"].endswith("/favicon.ico"):
                    self._echo("{url}: status {status}".format(**params["response"]))

    def _on_reply(self, number: int, result: dict[str, Any], error: Any) -> None:
        self._polls.pop(number, None)
        if number == self._prepared:  # any sooner, the page could start without the recorder
            self._started = self._last_busy = time.monotonic()
            self._navigation = self._browser.send("Page.navigate", self.page, url=self._site.url)
        elif number == self._navigation:
            if problem := result.get("errorText") or (error and error["message"]):
                hint = "check the address, and that its server is running"
                raise InputError(f"cannot open {self._site.url}: {problem}", hint=hint)
        elif number == self._evaluation and "exceptionDetails" in result:
            self._note_exception(result["exceptionDetails"])

    def _attach(self, session: str, target: dict[str, Any]) -> None:
        send, kind = self._browser.send, target["type"]
        is_new = target["targetId"] not in self._targets  # a service worker is attached twice
        self._targets.add(target["targetId"])
        if is_new and kind in ("page", "iframe", "worker", "shared_worker", "service_worker"):
            send("Runtime.enable", session)
            send("Runtime.addBinding", session, name="wgslbuildSend")
            send(
                "Network.enable",
                session,
                maxTotalBufferSize=1,
                maxResourceBufferSize=1,
                maxPostDataSize=1,
            )
            send("Target.setAutoAttach", session, **_ATTACH)
            if "worker" in kind:
                send("Runtime.evaluate", session, expression=self._script)
            else:
                send("Page.enable", session)
                send("Page.addScriptToEvaluateOnNewDocument", session, source=self._script)
        resumed = send("Runtime.runIfWaitingForDebugger", session)
        if kind == "page" and not self.page:
            self.page, self._prepared = session, resumed

    def _forget(self, is_gone: Callable[[tuple[str, int]], bool]) -> None:
        self._contexts = {context for context in self._contexts if not is_gone(context)}
        self._polls = {n: poll for n, poll in self._polls.items() if not is_gone(poll[0])}
        # A page that reloads may get the same context number, and its objects are numbered anew.
        for context in list(filter(is_gone, self.logs)):
            self.logs.pop(context).close()

    def _store(self, context: tuple[str, int], lines: str) -> None:
        self._last_busy = time.monotonic()
        if context not in self.logs:
            self.logs[context] = Log(self._folder, MAX_BYTES, MAX_LOG_BYTES)
        log = self.logs[context]
        for line in lines.split("\n")[:-1]:
            if line.startswith("="):
                self._data.setdefault(context, []).append(binascii.a2b_base64(line[1:]))
                continue
            if line.startswith("@"):
                self._data[context] = [self._posted.pop(line[1:])]
                continue
            parts, call = self._data.pop(context, None), json.loads(line)
            if call["call"] == "stack":
                call["args"] = list(map(self._site.with_paths, call["args"]))
            log.write(call, None if parts is None else b"".join(parts))
            if call["call"] == "submit":
                self._last_submit = self._last_busy
            elif call["call"] == "createShaderModule" and call.get("data") not in self._shaders:
                self._shaders.add(call.get("data"))
                self._last_new_shader = self._last_busy
        self._has_ended |= log.is_cut

    def _note_exception(self, details: dict[str, Any]) -> None:
        text = _describe(details["exception"]) if "exception" in details else details["text"]
        self._echo(f"Uncaught {text}")
        if len(self.faults) < _MOST_EXCEPTIONS:
            place = f" ({details['url']}:{details['lineNumber'] + 1})" if details.get("url") else ""
            hint = "what it did until then was recorded and checked"
            thrown = self._site.with_paths(text.partition("\n")[0] + place)
            self.report(f"the page threw {thrown}", hint)


def _describe(value: dict[str, Any]) -> str:
    shown = value.get("description", value.get("value", value.get("type", "")))
    return shown if isinstance(shown, str) else json.dumps(shown)
