"""The real compilers: verdicts, pipeline constants, a second opinion, crashes and hangs."""

import errno
import re
import signal
import subprocess
import time

import psutil
import pytest

import needs
from support.workspace import COMMAND, NO_ADAPTER, Result, kernel
from wgslbuild.base.child import Child
from wgslbuild.engines import pool
from wgslbuild.engines.naga import without_subgroups_directive
from wgslbuild.project.options import Options
from wgslbuild.workspace import Workspace

STORAGE_POINTER = "fn f(p: ptr<storage, array<f32>, read_write>) { (*p)[0] = 1.0; }\n" + kernel()


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    root = str(tmp_path_factory.mktemp("cases"))
    options = Options(project=root, engine="dawn", profiles=("webgpu-default",))
    with Workspace(options, keep_cache=False) as opened:
        yield opened


@pytest.mark.parametrize("case", needs.shared_files("cases", "*.wgsl"))
def test_case_gets_its_verdict_on_its_line(warm, case):
    text = case.read_text(encoding="utf-8")
    expected = re.match(r"// expect: (valid|error pipeline|error line (\d+))", text)
    report = warm.check([str(case)])
    errors = [each for each in report.diagnostics if each.severity == "error"]
    if expected[2]:
        assert [(each.code, each.line) for each in errors] == [("wgsl", int(expected[2]))]
    elif expected[1] == "valid":
        assert {each.code for each in errors} == ({"feature"} if "// needs:" in text else set())
    elif "has no value" in text:
        assert [(each.severity, each.code) for each in report.diagnostics] == [
            ("warning", "override")
        ]
    else:
        assert errors and {each.code for each in errors} <= {"pipeline", "limit"}


def test_columns_count_characters_and_lines_count_newlines(workspace):
    workspace.write("a.wgsl", "// \f \u2028\nfn f() { let größe = 1; _ = nope; }\n")
    (found,) = workspace.run("check", "a.wgsl", "--engine", "dawn", "--json").diagnostics
    assert (found["file"], found["line"], found["column"]) == ("a.wgsl", 2, 29)
    assert [path.name for path in workspace.root.iterdir()] == ["a.wgsl"]


def test_a_pipeline_errors_place_is_counted_the_same_way(workspace):
    overrides = "// \f \u2028\noverride größe = 0u; override PART = 8u / größe;\n"
    workspace.write("a.wgsl", overrides + kernel("f32(PART)"))
    (found,) = workspace.run("check", "a.wgsl", "--engine", "dawn", "--json").diagnostics
    assert (found["code"], found["line"], found["column"]) == ("pipeline", 2, 38)


def test_compiler_warnings_are_reported_and_replayed(workspace):
    workspace.write("kernels/a.wgsl", "fn f() { return; _ = 1; }\n" + kernel())
    cold, warm = workspace.build(), workspace.build("-j", "1")
    assert [(each["severity"], each["code"]) for each in cold.diagnostics] == [("warning", "wgsl")]
    assert (warm.diagnostics, warm.counts["validated"]) == (cold.diagnostics, 0)


@pytest.mark.parametrize(
    ("sets", "expected"),
    [
        ("[{ SPLITS = 4 }, { SPLITS = 2, WIDTH = 8 }]", []),
        ("{ SPLITS = 4, 7 = 8 }", []),
        ("[]", [("override", "kernels/a.wgsl", 1, "no value for SPLITS")]),
        ("[{ SPLITS = 4 }, { SPLITS = 0 }]", [("pipeline", "kernels/a.wgsl", 3, "SPLITS = 0")]),
        (
            "{ SPLITS = 4, WIDHT = 8 }",
            [("pipeline", "wgslbuild.toml", 3, "'WIDHT' is no override")],
        ),
        ("{ SPLITS = -1 }", [("pipeline", "wgslbuild.toml", 3, "not representable")]),
        ("{ SPLITS = 4, WIDTH = 512 }", [("limit", "kernels/a.wgsl", 6, "WIDTH = 512")] * 2),
    ],
)
def test_each_set_of_constants_is_validated(workspace, sets, expected):
    overrides = "override SPLITS: u32;\n@id(7) override WIDTH = 1u;\noverride PART = 8u / SPLITS;\n"
    workspace.write("kernels/a.wgsl", overrides + kernel("f32(PART)", size="WIDTH"))
    workspace.write("wgslbuild.toml", f'[kernel.a]\nsource = "a.wgsl"\noverrides = {sets}\n')
    found = workspace.build().diagnostics
    assert [(each["code"], each["file"], each["line"]) for each in found] == [
        e[:3] for e in expected
    ]
    assert all(e[3] in each["message"] for each, e in zip(found, expected, strict=True))


def test_a_breached_binding_limit_does_not_hide_a_pipeline_error(workspace):
    text = "override ZERO = 0u;\n" + kernel("f32(8u / ZERO)").replace("@group(0)", "@group(5)")
    workspace.write("kernels/a.wgsl", text)
    result = workspace.build()
    assert (result.status, sorted(result.codes)) == (1, ["limit", "pipeline"])


def test_a_size_that_only_dawn_knows_is_held_against_the_profile(workspace):
    tile = "var<workgroup> tile: array<f32, u32(length(vec2(3000.0, 4000.0)))>;\n"
    workspace.write("kernels/a.wgsl", tile + kernel("tile[0]"))
    with workspace.open(profiles=("phone",)) as warm:
        for offered, status in ((20_000, 0), (19_984, 1)):
            limits = f"limits = {{ maxComputeWorkgroupStorageSize = {offered} }}"
            workspace.write("wgslbuild.toml", f"[profile.phone]\n{limits}\n")
            assert warm.build().report.exit_status == status


def test_what_only_naga_refuses_is_a_portability_warning(workspace):
    needs.adapter()
    workspace.write("kernels/pointer.wgsl", STORAGE_POINTER)
    workspace.write("kernels/sum.wgsl", "enable f16, subgroups;\n" + kernel("subgroupAdd(1.0)"))
    result = workspace.build(engine="all")
    assert (result.status, result.err) == (0, "")
    assert [
        (each["code"], each["engine"], each["kernel"], each["line"]) for each in result.diagnostics
    ] == [("portability", "naga", "pointer.wgsl", 1)]
    assert [(each["status"], each["checked"]) for each in result.report["engines"]] == [
        ("ran", 2)
    ] * 2
    assert result.counts["validated"] == 2
    alone = workspace.build(engine="naga")
    assert (alone.status, alone.codes) == (1, ["wgsl"])


def test_without_an_adapter_naga_is_reported_as_not_run(workspace):
    workspace.write("kernels/a.wgsl", kernel())
    auto = workspace.build(engine="auto", env=NO_ADAPTER)
    naga = auto.report["engines"][1]
    assert (auto.status, naga["status"], naga["reason"]) == (0, "unavailable", "no adapter")
    assert "naga: 1 not checked (no adapter)" in workspace.run(env=NO_ADAPTER).out
    for engine in ("all", "naga"):
        result = workspace.build(engine=engine, env=NO_ADAPTER)
        assert (result.status, result.codes) == (3, ["unavailable"])
        assert "mesa-vulkan-drivers" in result.diagnostics[0]["hint"]

    needs.adapter()  # once there is a driver, the remembered absence must not hold
    assert workspace.build(engine="auto").report["engines"][1]["status"] == "ran"


def test_a_feature_that_the_adapter_lacks_is_not_checked(workspace):
    needs.adapter()
    workspace.write("kernels/a.wgsl", "enable subgroups, subgroup_size_control;\n" + kernel())
    result = workspace.build(engine="auto")
    naga = result.report["engines"][1]
    assert (result.status, result.diagnostics, naga["checked"], naga["unchecked"]) == (0, [], 0, 1)
    assert workspace.build(engine="all").status == 3


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("enable subgroups;\nx", " " * 17 + "\nx"),
        ("enable f16, subgroups;", "enable f16           ;"),
        ("enable subgroups,\n f16;", "enable           \n f16;"),
        ("// enable subgroups;", "// enable subgroups;"),
    ],
)
def test_blanking_the_subgroups_directive_keeps_offsets(before, after):
    assert without_subgroups_directive(before) == after


def test_a_crash_fails_that_kernel_and_the_rest_go_on(workspace):
    needs.adapter()
    workspace.write("kernels/a.wgsl", kernel("1.0"))
    workspace.write("kernels/b_deep.wgsl", kernel(" + ".join(["data[0]"] * 50_000)))
    workspace.write("kernels/c.wgsl", kernel("nope"))
    result = workspace.build("-j", "1", engine="naga")
    assert result.status == 1
    assert [(each["code"], each["kernel"]) for each in result.diagnostics] == [
        ("engine", "b_deep.wgsl"),
        ("wgsl", "c.wgsl"),
    ]
    assert "naga crashed" in result.diagnostics[0]["message"]


def start_busy_build(workspace, *flags):
    """A running build, and its engine once that has begun to compile."""
    body = "".join(f"  data[{i}] += sin(data[{i + 1}]);\n" for i in range(1500))
    for index in range(24):
        workspace.write(f"kernels/k{index}.wgsl", kernel(f"{index}.0;\n{body} _ = 1"))
    command = [*COMMAND, "--json", "--engine", "dawn", "-j", "1", *flags]
    process = subprocess.Popen(
        command, cwd=workspace.root, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    while process.poll() is None:
        for child in psutil.Process(process.pid).children():
            if sum(child.cpu_times()[:2]) > 0.15:
                return process, child
        time.sleep(0.005)
    raise AssertionError("the build ended before its engine could be caught")


def result_of(process):
    out, err = process.communicate(timeout=120)
    return Result(process.returncode, out, err)


def test_a_hang_fails_one_kernel_and_is_not_remembered(workspace):
    process, engine = start_busy_build(workspace, "--timeout", "4")
    engine.suspend()
    result = result_of(process)
    (found,) = result.diagnostics
    assert (result.status, found["code"]) == (1, "engine")
    assert f"gave no answer in 4 s while compiling {found['kernel']}" in found["message"]
    again = workspace.run("--json", "--engine", "dawn", "-j", "1", "--timeout", "4")
    assert (again.status, again.counts["validated"]) == (0, 1)


def test_suspending_the_whole_build_is_no_hang(workspace):
    process, engine = start_busy_build(workspace, "--timeout", "4")
    build = psutil.Process(process.pid)
    engine.suspend()
    build.suspend()
    time.sleep(5)
    build.resume()
    time.sleep(1.1)  # a round of the watchdog
    engine.resume()
    assert result_of(process).diagnostics == []


def test_a_pool_makes_do_with_the_processes_that_it_can_start(monkeypatch):
    attempts = []

    def only_one(*arguments, **options):
        attempts.append(arguments)
        assert len(attempts) < 10, "it would try for ever"
        if len(attempts) > 1:
            raise OSError(errno.EAGAIN, "no more processes")
        return Child(*arguments, **options)

    monkeypatch.setattr(pool, "Child", only_one)
    engine = pool.Pool("wgslbuild.engines.dawn", size=4, jobs_per_worker=1, timeout=60)
    job = pool.Job(kernel(), [("main", {})])
    engine.expect(4)
    engine.submit(job)
    engine.wait(job)
    engine.close()
    assert job.verdict == {"messages": [], "pipelines": [None]}


def test_an_engine_killed_from_outside_blames_no_kernel(workspace):
    process, engine = start_busy_build(workspace)
    engine.kill()
    result = result_of(process)
    assert (result.status, result.counts["validated"]) == (0, 24)


def test_an_interrupt_leaves_no_engine_and_no_traceback(workspace):
    process, engine = start_busy_build(workspace)
    process.send_signal(signal.SIGINT)
    result = result_of(process)
    assert (result.status, result.err) == (130, "")
    assert not engine.is_running()
