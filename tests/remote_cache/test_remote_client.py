"""The client against servers that misbehave."""

import base64
import contextlib
import http.server
import re
import ssl
import subprocess
import sys
import threading
import time

import pytest

import needs
from support.sharing_server import entries, nginx, scripted
from wgslbuild.base.diagnostics import ConfigError
from wgslbuild.inputs.db.cache import seal
from wgslbuild.inputs.db.client import MAX_ENTRY_BYTES
from wgslbuild.inputs.db.remote import RemoteCache
from wgslbuild.inputs.db.remote_process import RemoteProcess

KEYS = [f"{number:064x}" for number in range(100)]
PATIENT = 60


def client(url, patience=PATIENT, read_only=False):
    return RemoteCache(url, read_only, patience)


def only_warning(remote):
    _, (warning,) = remote.finish()
    assert (warning.severity, warning.code) == ("warning", "remote-cache")
    return f"{warning.message} {warning.hint}"


def test_round_trip_under_a_path(server):
    remote = client(f"{server.url}/my téam/")
    for key in KEYS:
        remote.publish(key, key[-3:].encode())
    summary, warnings = remote.finish()
    assert (summary["stored"], warnings) == (100, [])
    assert {path.parent.name for path in entries(server)} == {"my téam"}
    assert remote.fetch([*KEYS, "f" * 64]) == {key: key[-3:].encode() for key in KEYS}
    assert remote.finish()[0]["fetched"] == 100


def test_an_entry_too_large_to_fetch_is_not_stored(server):
    remote = client(server.url)
    remote.publish(KEYS[0], bytes(MAX_ENTRY_BYTES))
    assert (remote.finish()[1], entries(server)) == ([], [])


def test_requests_to_a_distant_server_overlap():
    together = threading.Barrier(16, timeout=PATIENT)
    answered = []

    def answer(request):
        answered.append(request)
        # Decided on arrival: the first twenty must be answered, to earn the client its connections.
        is_late = len(answered) > 20
        time.sleep(0.01)
        if is_late and not together.broken:
            try:
                together.wait()
                together.abort()
            except threading.BrokenBarrierError:
                pass
        request.reply(404)

    with scripted(answer) as url:
        remote = client(url, patience=PATIENT / 2)
        assert remote.fetch(KEYS) == {}
        assert remote.finish()[1] == []
    assert together.broken and len(answered) == len(KEYS)


@pytest.mark.parametrize("trickles", [False, True])
def test_a_server_that_never_finishes_is_given_up(trickles):
    released = threading.Event()
    asked = []

    def answer(request):
        asked.append(request.path)
        if trickles:
            request.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 1000000\r\n\r\n")
        while not released.wait(0.02):
            request.wfile.write(b"x" * trickles)

    with scripted(answer) as url:
        remote = client(url, patience=0.2)
        try:
            assert remote.fetch(KEYS) == {}
            remote.publish(KEYS[0], b"1")
            assert "too slow" in only_warning(remote)
            # The next build of a watcher is told again, and does not wait again.
            assert remote.fetch(KEYS) == {}
            assert "too slow" in only_warning(remote)
        finally:
            released.set()
    assert len(asked) <= 4


def test_an_endless_response_is_a_damaged_entry():
    def answer(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n")
        while True:
            request.wfile.write(bytes(2**16))

    with scripted(answer) as url:
        remote = client(url)
        assert remote.fetch(KEYS[:1]) == {}
        assert "1 damaged entry" in only_warning(remote)


def test_a_full_cache_is_still_read():
    writes = []

    def answer(request):
        if request.command == "PUT":
            writes.append(request.path)
            return request.reply(507)
        return request.reply(200, seal(request.path[1:], b"1"))

    with scripted(answer) as url:
        remote = client(url)
        for key in KEYS:
            remote.publish(key, b"2")
        assert len(remote.fetch(KEYS)) == len(KEYS)
        assert "507 Insufficient Storage" in only_warning(remote)
    assert len(writes) <= 32


@pytest.mark.parametrize("status", [403, 405, 409])
def test_only_a_refused_write_gets_a_hint_about_writing(status):
    with scripted(lambda request: request.reply(status)) as url:
        reader, writer = client(url), client(url)
        reader.fetch(KEYS[:1])
        writer.publish(KEYS[0], b"1")
        read, written = only_warning(reader), only_warning(writer)
    advice = re.compile("read-only|PUT on|folder")
    assert advice.search(written) and not advice.search(read)


def test_connections_are_used_again():
    ports = set()

    def answer(request):
        ports.add(request.client_address[1])
        request.reply(404 if request.command == "GET" else 201)

    with scripted(answer) as url:
        remote = client(url)
        for key in KEYS:
            remote.offer(key, b"1")
        assert remote.finish()[0]["stored"] == len(KEYS)
    assert len(ports) < len(KEYS)


def test_the_process_ends_while_a_server_still_trickles():
    released = threading.Event()

    def answer(request):
        request.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
        while not released.wait(0.02):
            request.wfile.write(b"x")

    script = "import sys, wgslbuild.inputs.db.remote as r; "
    script += "r.RemoteCache(sys.argv[1], 0, 0.3).fetch(['a'])"
    with scripted(answer) as url:
        try:
            subprocess.run([sys.executable, "-c", script, url], check=True, timeout=PATIENT)
        finally:
            released.set()


def test_a_client_process_that_dies_is_one_warning_and_starts_again(server):
    with contextlib.closing(RemoteProcess(server.url, read_only=False)) as remote:
        remote.publish(KEYS[0], b"verdict")
        assert remote.finish()[0]["stored"] == 1
        remote._child.kill("was killed")
        assert remote.fetch(KEYS[:1]) == {}
        assert "its client was killed" in only_warning(remote)
        remote.request(KEYS[:1])
        assert remote.fetch(KEYS[1:2]) == {KEYS[0]: b"verdict"}
        assert remote.finish()[1] == []


def test_a_request_does_not_wait_for_the_one_before():
    together = threading.Barrier(2, timeout=PATIENT / 2)

    def answer(request):
        together.wait()
        request.reply(404)

    with scripted(answer) as url, contextlib.closing(RemoteProcess(url, True)) as remote:
        remote.request(KEYS[:1])
        remote.request(KEYS[1:2])
        assert remote.fetch([]) == {}
        assert remote.finish()[1] == []


def test_a_connection_closed_while_idle_is_opened_again():
    def answer(request):
        request.reply(200, seal(request.path[1:], b"1"))
        request.close_connection = True

    with scripted(answer) as url:
        remote = client(url)
        assert len(remote.fetch(KEYS)) == len(KEYS)
        assert remote.finish()[1] == []


@pytest.mark.parametrize("keeps_connections", [False, True])
def test_pythons_own_server_takes_one_connection_at_a_time(keeps_connections):
    held = {}

    def answer(request):
        if request.command == "PUT":
            held[request.path] = request.body
        request.reply(200, held[request.path])
        request.close_connection = not keeps_connections

    with scripted(answer, base=http.server.HTTPServer, backlog=5) as url:
        remote = client(url)
        for key in KEYS:
            remote.publish(key, b"1")
        assert remote.finish()[1] == []
        assert remote.fetch(KEYS) == dict.fromkeys(KEYS, b"1")
        assert remote.finish()[1] == []


def test_a_new_connection_that_is_dropped_is_tried_again():
    seen = set()

    def answer(request):
        if request.path in seen:
            request.reply(200, seal(request.path[1:], b"1"))
        seen.add(request.path)
        request.close_connection = True

    with scripted(answer) as url:
        remote = client(url)
        assert remote.fetch(KEYS[:1]) == {KEYS[0]: b"1"}
        assert remote.finish()[1] == []


def test_a_redirect_is_not_followed(monkeypatch):
    monkeypatch.setenv("WGSLBUILD_CACHE_TOKEN", "s3cret")
    reached = []
    with (
        scripted(reached.append) as elsewhere,
        scripted(lambda request: request.reply(307, Location=elsewhere + request.path)) as url,
    ):
        remote = client(url)
        assert remote.fetch(KEYS) == {}
        assert "redirects are not followed" in only_warning(remote)
    assert reached == []


@pytest.mark.parametrize("speaks_http", [True, False])
def test_credentials_are_sent_and_never_shown(speaks_http):
    seen = []

    def answer(request):
        seen.append((request.path, request.headers["Authorization"]))
        if speaks_http:
            request.reply(401, b"s3cret", phrase="s3cret")
        else:
            request.wfile.write(b"s3cret\r\n")

    with scripted(answer) as url:
        remote = client(url.replace("//", "//me:s3cret%2F@") + "/c?sig=s3cret")
        remote.fetch(KEYS[:1])
        summary, warnings = remote.finish()
    pair = base64.b64encode(b"me:s3cret/").decode()
    assert seen == [(f"/c/{KEYS[0]}?sig=s3cret", f"Basic {pair}")]
    assert summary["url"] == f"{url}/c"
    assert len(warnings) == 1 and "s3cret" not in repr(warnings)


@pytest.mark.parametrize(
    "url",
    [
        "s3cret",
        "ftp://me:s3cret@127.0.0.1",
        "http://",
        "http://me:s3cret/x@127.0.0.1",
        "http://me:1/s3cret@127.0.0.1",
        "http://127.0.0.1:s3cret",
        "http://[s3cret",
        "http://s3cret host",
    ],
)
def test_a_bad_url_is_refused_and_not_echoed(url):
    with pytest.raises(ConfigError) as caught:
        client(url)
    assert "s3cret" not in repr(caught.value.diagnostics)


def test_a_token_cannot_add_a_header(monkeypatch):
    monkeypatch.setenv("WGSLBUILD_CACHE_TOKEN", "s3cret\r\nX: y")
    with pytest.raises(ConfigError, match="WGSLBUILD_CACHE_TOKEN holds") as caught:
        client("http://127.0.0.1")
    assert "s3cret" not in str(caught.value)


def test_the_shipped_server_tells_its_tokens_apart(tmp_path, monkeypatch):
    def attempt(token, key):
        monkeypatch.setenv("WGSLBUILD_CACHE_TOKEN", token)
        remote = client(server.url)
        found = remote.fetch(KEYS[:1])
        remote.publish(key, b"1")
        summary, warnings = remote.finish()
        return (
            len(found),
            summary["stored"],
            [each.message.split(" with ")[1][:3] for each in warnings],
        )

    tokens = {"WGSLBUILD_CACHE_TOKEN": "write", "WGSLBUILD_CACHE_READ_TOKEN": "read"}
    with nginx(tmp_path / "server", **tokens) as server:
        assert attempt("write\r\n", KEYS[0]) == (0, 1, [])
        assert attempt("read", KEYS[1]) == (1, 0, ["403"])
        assert attempt("WRITE", KEYS[1]) == attempt("", KEYS[1]) == (0, 0, ["401"])
        assert attempt("write", "index.html") == (1, 0, ["404"])
        assert [path.name for path in entries(server)] == KEYS[:1]


def test_https_needs_a_trusted_certificate(tmp_path, monkeypatch):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    openssl = needs.program("openssl", "openssl")
    subprocess.run([openssl, *request.split(), "-keyout", key, "-out", certificate], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with scripted(lambda request: request.reply(200, seal(KEYS[0], b"1")), tls) as url:
        remote = client(url)
        assert remote.fetch(KEYS[:1]) == {}
        assert "certificate that is not trusted" in only_warning(remote)
        monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
        remote = client(url)
        assert remote.fetch(KEYS[:1]) == {KEYS[0]: b"1"}
        assert remote.finish()[1] == []
