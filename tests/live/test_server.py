"""The development server, over real connections."""

import json
import os
import socket

import pytest

from support.live_watcher import Watcher
from support.workspace import Workspace, kernel


def events(watcher):
    connection = watcher.connect()
    connection.request("GET", "/events")
    with connection.getresponse() as response:
        assert response.headers["Content-Type"] == "text/event-stream"
        for line in response:
            if line.startswith(b"data: "):
                yield json.loads(line.removeprefix(b"data: "))


def served(watcher, outputs):
    """What the server has for each file of `out/` among `outputs`, and what they hold."""
    wanted = {name[3:]: data for name, data in outputs.items() if name.startswith("out/")}
    del wanted["/.wgslbuild-outputs"]
    return {path: watcher.get(path).body for path in wanted}, wanted


@pytest.fixture(scope="module")
def steady(tmp_path_factory):
    """A server whose project no test changes."""
    project = Workspace(tmp_path_factory.mktemp("steady") / "project")
    project.write("kernels/é #1.wgsl", kernel())
    project.write("secret.txt", "secret")
    project.write("out/page.html", "<p>mine</p>")
    project.write("out/.env", "secret")
    project.write("outer/secret.txt", "secret")
    os.symlink("../secret.txt", project.root / "out/link.txt")
    os.symlink("../outer", project.root / "out/folder")
    watcher = Watcher(project, "--serve", "0", "--allow-host", "dev.example.test")
    yield watcher
    watcher.stop()


def test_it_serves_out_with_types_that_browsers_accept(steady):
    assert steady.first["url"].startswith("http://127.0.0.1:")
    source = steady.get("/wgsl/%C3%A9%20%231.wgsl?v=1")
    assert (source.status, source.body.decode()) == (200, kernel())
    assert source.headers["Cache-Control"] == "no-store"
    assert steady.get("/js/hot.js").headers["Content-Type"].startswith("text/javascript")
    assert steady.get("/page.html").body == b"<p>mine</p>"
    head = steady.get("/page.html", "HEAD")
    assert (head.body, head.headers["Content-Length"]) == (b"", "11")


@pytest.mark.parametrize(
    "path",
    [
        "/secret.txt",
        "/../secret.txt",
        "/%2e%2e/secret.txt",
        "/..%2fsecret.txt",
        "/..%5csecret.txt",
        "/wgsl/../../secret.txt",
        "/link.txt",
        "/folder/secret.txt",
        "/.env",
        "/wgsl",
        "/wgsl/",
        "/page.html%00",
        "/%ff",
        "/entry?key=none",
        "/entry",
        "/status?kernel=../secret.txt",
    ],
)
def test_it_serves_no_other_file(steady, path):
    assert steady.get(path).status == 404


def test_an_absolute_path_names_no_file(steady):
    for slashes in ("", "/", "/%2F"):
        path = (steady.workspace.root / "secret.txt").as_posix()
        assert steady.get(f"{slashes}/{path.lstrip('/')}").status == 404


@pytest.mark.parametrize(
    ("host", "is_answered"),
    [
        ("localhost:5173", True),
        ("LOCALHOST", True),
        ("app.localhost", True),
        ("127.0.0.1:1", True),
        ("[::1]:8000", True),
        ("dev.example.test:8443", True),
        ("example.test", False),
        ("localhost.example.test", False),
        ("127.0.0.1.example.test", False),
        ("localhost@example.test", False),
        ("192.0.2.1", False),
        ("", False),
    ],
)
def test_hosts_and_origins(steady, host, is_answered):
    status = 200 if is_answered else 403
    assert steady.get("/manifest.json", Host=host).status == status
    response = steady.get("/manifest.json", Origin=f"http://{host}")
    assert response.status == status
    allowed = response.headers["Access-Control-Allow-Origin"]
    assert allowed == (f"http://{host}" if is_answered else None)


@pytest.mark.parametrize("path", ["/", "/events", "/status", "/entry?key=x", "/js/index.js"])
def test_every_route_refuses_a_sandboxed_page(steady, path):
    assert steady.get(path, Origin="null").status == 403


def test_events_carry_changed_keys_digests_and_diagnostics(project, watch):
    watcher = watch("--serve", "0")
    stream = events(watcher)
    assert next(stream)["changed"] == project.json("digests/kernel-ref-digests.json")

    project.write("kernels/a.wgsl", kernel("3.0"))
    event = next(stream)
    digest = project.json("digests/kernel-ref-digests.json")["a.wgsl#main"]
    assert (event["ok"], event["changed"]) == (True, {"a.wgsl#main": digest})

    project.write("kernels/a.wgsl", kernel("oops"))
    event = next(stream)
    assert (event["ok"], event["changed"], event["removed"]) == (False, {}, [])
    assert [(each["file"], each["line"]) for each in event["diagnostics"]] == [
        ("kernels/a.wgsl", 4)
    ]

    (project.root / "kernels/a.wgsl").unlink()
    assert next(stream)["removed"] == ["a.wgsl#main"]
    stream.close()


@pytest.mark.parametrize("broken_at_start", [False, True])
@pytest.mark.parametrize("broken", [kernel("oops"), "", b"\xff"], ids=["wgsl", "empty", "bytes"])
def test_a_broken_kernel_holds_up_no_other(project, watch, broken, broken_at_start):
    if broken_at_start:
        project.build()
        project.write("kernels/a.wgsl", broken)
    watcher = watch("--serve", "0")
    on_disk = project.outputs()
    project.write("kernels/a.wgsl", broken)
    project.write("kernels/b.wgsl", kernel("3.0", size=32))
    assert not watcher.until(lambda report: "kernels/b.wgsl" in report["changed"])["ok"]
    assert project.outputs() == on_disk
    assert json.loads(watcher.get("/entry?key=a.wgsl%23main").body)["source"] == kernel("1.0")

    twin = Workspace(project.root.with_name("twin"))
    twin.write("kernels/a.wgsl", kernel("1.0"))
    twin.write("kernels/b.wgsl", kernel("3.0", size=32))
    twin.build()
    found, wanted = served(watcher, twin.outputs())
    assert found == wanted


def test_a_broken_config_leaves_all_as_it_was(project, watch):
    watcher = watch("--serve", "0")
    project.write("wgslbuild.toml", "[")
    watcher.failure()
    found, wanted = served(watcher, project.outputs())
    assert found == wanted
    assert json.loads(watcher.get("/status").body)["report"]["diagnostics"][0]["code"] == "config"


def test_an_out_folder_that_holds_the_sources_is_not_served_whole(project, watch):
    watcher = watch("--serve", "0", "--out", ".")
    assert watcher.get("/wgsl/a.wgsl").status == 200
    assert watcher.get("/kernels/a.wgsl").status == 404


def test_wrong_usage(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = project.run("watch", "--serve", taken.getsockname()[1])
    assert (result.status, "choose another port" in result.err) == (2, True)
    assert project.run("watch", "--serve", "65536").status == 2
    assert project.run("watch", "--serve", "0", "--allow-host", "*").status == 2
