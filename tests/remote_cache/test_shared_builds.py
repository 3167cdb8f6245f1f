"""Clones that meet in a cache on real nginx."""

import itertools
import shutil
import socket

import psutil
import pytest

import needs
from support.device_packages import write_package
from support.sharing_server import entries, nginx
from support.workspace import NO_ADAPTER, Workspace, kernel

KERNELS = 8


@pytest.fixture
def clone(tmp_path):
    numbers = itertools.count()

    def make(kernels=KERNELS):
        workspace = Workspace(tmp_path / f"clone {next(numbers)}")
        for number in range(kernels):
            workspace.write(f"kernels/k{number}.wgsl", kernel(f"{number}.0"))
        return workspace

    return make


def shared(workspace, server, *arguments, **options):
    return workspace.build("--remote-cache", server.url, *arguments, **options)


def test_a_second_clone_validates_nothing_and_says_why(clone, server):
    first, second = clone(), clone()
    assert shared(first, server).counts["validated"] == KERNELS
    result = shared(second, server)
    assert (result.status, result.counts["validated"], result.codes) == (0, 0, [])
    assert result.report["engines"][0]["remote"] == KERNELS
    assert result.report["remoteCache"]["fetched"] == KERNELS
    assert second.outputs() == first.outputs()
    # The origin stays with the entry.
    assert f"{KERNELS} from the remote cache" in second.run("--engine", "dawn").out


def test_a_failure_is_shared_as_it_was_found(clone, server):
    first, second = clone(1), clone(1)
    for each in (first, second):
        each.write("kernels/k0.wgsl", kernel("nothing"))
    found, replayed = shared(first, server), shared(second, server)
    assert (replayed.status, replayed.counts["validated"]) == (1, 0)
    assert replayed.diagnostics == found.diagnostics and found.codes == ["wgsl"]


def test_a_warm_machine_fills_an_empty_cache_once(clone, server):
    warm = clone()
    warm.build()
    assert shared(warm, server).report["remoteCache"]["stored"] == KERNELS
    assert shared(warm, server).report["remoteCache"]["stored"] == 0
    assert shared(clone(), server).counts["validated"] == 0


def test_entries_from_one_cache_are_not_passed_to_another(clone, server, tmp_path):
    shared(clone(), server)
    reader = clone()
    shared(reader, server)
    with nginx(tmp_path / "other") as other:
        assert shared(reader, other).status == 0
        assert entries(other) == []


def test_read_only_reads_and_never_writes(clone, server):
    shared(clone(3), server)
    reader = clone()
    for validated in (KERNELS - 3, 0):
        assert shared(reader, server, "--remote-read-only").counts["validated"] == validated
    assert len(entries(server)) == 3


def test_shards_split_the_work_and_leave_none(clone, server):
    shards = [clone(), clone(), clone()]
    results = [
        shared(each, server, "--shard", f"{number}/3") for number, each in enumerate(shards, 1)
    ]
    counts = [each.counts["validated"] for each in results]
    assert sum(counts) == KERNELS and max(counts) < KERNELS
    assert results[0].report["engines"][0]["unchecked"] == KERNELS - counts[0]
    assert [each.outputs() for each in shards] == [{}, {}, {}]
    assert shared(clone(), server).counts["validated"] == 0


def test_doppler_in_two_shards_then_on_a_machine_with_no_adapter(clone, server):
    needs.adapter()
    source = needs.doppler() / "src"
    doppler = ["--kernels", source / "gpu/kernels"]
    doppler += ["--registry", source / "config/kernels/registry.json"]
    shards = [
        shared(clone(0), server, *doppler, "--shard", n, engine="all") for n in ("1/2", "2/2")
    ]
    assert sum(each.counts["validated"] for each in shards) == 296
    result = shared(clone(0), server, *doppler, engine="all", env=NO_ADAPTER)
    assert (result.status, result.counts["validated"], result.counts["entries"]) == (0, 0, 296)
    naga = result.report["engines"][1]
    assert (naga["name"], naga["status"], naga["remote"]) == ("naga", "cached", 296)
    assert naga["adapter"] == shards[0].report["engines"][1]["adapter"]
    assert "portability" in result.codes and "remote-cache" not in result.codes


def test_damaged_entries_are_redone_and_replaced(clone, server):
    first, second = clone(), clone()
    shared(first, server)
    files = entries(server)
    sound = [path.read_bytes() for path in files]
    damage = [
        b"",
        sound[1][:-1],
        sound[2].replace(b"null", b'"no"'),
        sound[4],
        b"<html>Sign in</html>",
    ]
    for path, data in zip(files, damage, strict=False):
        path.write_bytes(data)
    result = shared(second, server, "--strict")
    assert (result.status, result.codes, result.counts["validated"]) == (0, ["remote-cache"], 5)
    assert "5 damaged entries (5 replaced)" in result.diagnostics[0]["message"]
    assert second.outputs() == first.outputs()
    assert [path.read_bytes() for path in files] == sound

    files[0].write_bytes(b"again")
    assert shared(first, server).counts["validated"] == 0
    assert files[0].read_bytes() == sound[0]


def test_a_server_that_cannot_store_costs_one_warning(clone, server):
    shutil.rmtree(server.entries.with_name("uploads"))
    server.entries.with_name("uploads").write_bytes(b"")
    workspace = clone()
    result = shared(workspace, server, "--strict")
    assert (result.status, result.codes) == (0, ["remote-cache"])
    assert "PUT with 500" in result.diagnostics[0]["message"]
    assert workspace.outputs() == workspace.clean_outputs()


def test_a_server_that_is_down_costs_one_warning_and_no_secret(clone):
    workspace = clone()
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"http://me:s3cret@127.0.0.1:{reserved.getsockname()[1]}"
        env = {"WGSLBUILD_CACHE_TOKEN": "s3cret"}
        result = workspace.run("--engine=dawn", "--strict", "-v", "--remote-cache", url, env=env)
    assert result.status == 0 and result.err.count("warning[remote-cache]") == 1
    assert "s3cret" not in result.out + result.err
    assert not any(b"s3cret" in p.read_bytes() for p in workspace.root.rglob("*") if p.is_file())
    assert workspace.outputs() == workspace.clean_outputs()


@pytest.mark.parametrize("how", ["kill", "suspend"])
def test_nginx_stops_in_mid_build(clone, server, how):
    shared(clone(3), server)
    workspace = clone()
    master = psutil.Process(server.process.pid)
    processes = [master, *master.children()]
    try:
        with workspace.open(strict=True, remote_cache=server.url) as warm:
            submit = warm.checker.start

            def submit_then_stop(*kernels):
                modules = submit(*kernels)
                for process in processes:
                    getattr(process, how)()
                return modules

            warm.checker.start = submit_then_stop
            report = warm.build().report
    finally:
        for process in processes if how == "suspend" else ():
            process.resume()
    assert report.ok and [each.code for each in report.diagnostics] == ["remote-cache"]
    assert (report.details["remoteCache"]["fetched"], report.counts["validated"]) == (3, 5)
    assert workspace.outputs() == workspace.clean_outputs()


def test_a_release_redoes_what_came_from_the_cache(clone, server):
    shared(clone(5), server)
    workspace = clone()
    assert shared(workspace, server).counts["validated"] == 3
    release = ["release", "--json", "--engine", "dawn", "--remote-cache", server.url]
    result = workspace.run(*release)
    assert (result.status, result.counts["validated"]) == (0, 5)
    assert "remote" not in result.report["engines"][0]
    assert workspace.run(*release).counts["validated"] == 0


def test_a_release_runs_again_the_tests_that_came_from_the_cache(clone, server):
    needs.adapter()
    first, second = clone(0), clone(0)
    flags = ("--json", "--engine", "naga")
    for each in (first, second):
        write_package(each)
        tested = each.run("test", *flags, "--remote-cache", server.url)
    assert {each["origin"] for each in tested.report["results"]} == {"remote"}
    assert second.run("release", *flags, "--allow-stale").status == 0
    assert {each["origin"] for each in second.run("test", *flags).report["results"]} == {"cache"}


def test_an_empty_url_means_no_cache(clone):
    result = clone(1).build("--remote-cache", "")
    assert result.status == 0 and "remoteCache" not in result.report
