"""The real compilers: verdicts, pipeline constants, a second opinion, crashes and hangs."""

import ast
import errno
import re
import signal
import subprocess
import sys
import time

import psutil
import pytest

import needs
from support.workspace import COMMAND, NO_ADAPTER, Result, kernel
from wgslbuild.base.child import Child
from wgslbuild.building.engines import pool
from wgslbuild.building.engines.engine import KINDS
from wgslbuild.building.engines.naga import without_subgroups_directive
from wgslbuild.building.workspace import Workspace
from wgslbuild.inputs.project.options import Options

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
    # Our types nest 128 deep and Dawn's 255, so this kernel compiles and cannot be reflected.
    deep = "alias A0 = f32;" + "".join(f"alias A{n + 1} = array<A{n}, 1>;" for n in range(130))
    tile = f"{deep} var<private> deep: A130;\nvar<workgroup> tile: array<f32, 5000>;\n"
    workspace.write("kernels/a.wgsl", tile + kernel("tile[0]; _ = &deep"))
    with workspace.open(profiles=("phone",)) as warm:
        for offered, codes in ((20_000, {"reflection"}), (19_984, {"reflection", "limit"})):
            limits = f"limits = {{ maxComputeWorkgroupStorageSize = {offered} }}"
            workspace.write("wgslbuild.toml", f"[profile.phone]\n{limits}\n")
            report = warm.build().report
            assert {diagnostic.code for diagnostic in report.diagnostics} == codes
            assert report.exit_status == ("limit" in codes)


MATRICES = "enable chromium_experimental_subgroup_matrix;\n"
NO_UNIFORMITY = "enable chromium_disable_uniformity_analysis;\n"


@pytest.mark.parametrize(
    ("head", "line"),
    [
        (MATRICES + "alias M = subgroup_matrix_left<f32, 8, 8>;\n", None),
        (MATRICES + "// " + NO_UNIFORMITY, None),
        ("enable f16, /* */ chromium_experimental_subgroup_matrix;\n", None),
        ("// " + MATRICES + NO_UNIFORMITY, 2),
        ("/* subgroup_size_control */\n" + NO_UNIFORMITY, 2),
        (NO_UNIFORMITY + "const chromium_experimental_subgroup_matrix = 1;\n", 1),
        ("// " + MATRICES + "alias M = subgroup_matrix_left<f32, 8, 8>;\n", 2),
        (MATRICES + NO_UNIFORMITY, 2),
        (NO_UNIFORMITY + MATRICES, 1),
        ("enable subgroups, subgroup_size_control;\n" + NO_UNIFORMITY, 2),
        (MATRICES + "enable chromium_experimental_framebuffer_fetch;\n", 2),
        (MATRICES + "requires texel_buffers;\n", 2),
        (MATRICES + "@group(1) @binding(0) var t: binding_array<texture_2d<f32>, 2>;\n", 2),
    ],
)
def test_only_a_real_enable_turns_on_an_experiment_and_only_its_own(warm, tmp_path, head, line):
    (tmp_path / "a.wgsl").write_text(head + kernel())
    diagnostics = warm.check([str(tmp_path / "a.wgsl")]).diagnostics
    assert [d.line for d in diagnostics if d.code == "wgsl"][:1] == ([line] if line else [])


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


def test_a_texture_that_the_adapter_lacks_is_not_blamed_on_naga(workspace):
    needs.adapter()
    handles = (
        "texture_external",
        "texture_storage_2d<r16unorm, write>",
        "texture_storage_2d<bgra8unorm, write>",
        "texture_storage_2d<rgba8unorm, read_write>",
    )
    for number, handle in enumerate(handles):
        text = f"@group(1) @binding(0) var t: {handle};\n" + kernel("f32(textureDimensions(t).x)")
        workspace.write(f"kernels/k{number}.wgsl", text)
    result = workspace.build(engine="auto")
    naga = result.report["engines"][1]
    assert (result.status, naga["unchecked"]) == (0, len(handles))
    assert result.codes == ["feature"] * 3  # each storage format is optional
    assert "its adapter lacks texture_external" in naga["reason"]


@pytest.mark.parametrize("engine", KINDS)
def test_a_verdict_is_keyed_on_all_of_our_code_in_the_engines_process(engine):
    files = [f"building/engines/{engine}.py", "base/channel.py"]  # what `Child` starts
    for file in files:
        nodes = [ast.parse((needs.REPOSITORY / "src/wgslbuild" / file).read_bytes())]
        for node in nodes:
            if not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
                nodes += ast.iter_child_nodes(node)
            names = [node.module] if isinstance(node, ast.ImportFrom) else []
            names += [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            ours = {"/".join(n.split(".")[1:]) + ".py" for n in names if n.startswith("wgslbuild")}
            files += ours - set(files)
    assert sorted(files) == sorted(KINDS[engine].code)
    for folder in {"building", "language", *(file.rpartition("/")[0] for file in files)}:
        package = ast.parse((needs.REPOSITORY / f"src/wgslbuild/{folder}/__init__.py").read_bytes())
        assert len(package.body) == 1, "it has more than a docstring, so it must be listed too"


def test_a_kernel_that_takes_too_much_memory_fails_by_name(workspace, monkeypatch):
    monkeypatch.setattr(pool, "MAX_ENGINE_BYTES", 64 * 2**20)
    workspace.write("kernels/a.wgsl", kernel("1.0"))
    body = "".join(f"data[{i}] += sin(data[{i + 1}]);\n" for i in range(50_000))
    workspace.write("kernels/b_huge.wgsl", kernel(f"0.0;\n{body} _ = 1"))
    workspace.write("kernels/c.wgsl", kernel("nope"))
    with workspace.open(jobs=1) as opened:
        huge, other = opened.build().report.diagnostics
    assert (huge.code, other.code, other.kernel) == ("engine", "wgsl", "c.wgsl")
    assert huge.message == "dawn used more than 64 MiB of memory while compiling b_huge.wgsl"


def test_address_space_that_a_driver_reserves_does_not_count(workspace, monkeypatch):
    needs.adapter()
    monkeypatch.setattr(pool, "MAX_ENGINE_BYTES", 512 * 2**20)  # lavapipe reserves over 1 GiB
    workspace.write("kernels/a.wgsl", kernel())
    with workspace.open(engine="naga") as opened:
        report = opened.build().report
    assert (report.diagnostics, report.counts["validated"]) == ([], 1)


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


def test_the_dlls_beside_dawns_windows_wheel_are_registered_before_it_loads(tmp_path):
    for folder in ("wgpudawn", "wgpudawn.libs"):
        (tmp_path / folder).mkdir()
    (tmp_path / "wgpudawn/__init__.py").write_text("raise SystemExit('the slow layer')")
    (tmp_path / "wgpudawn/_lib.py").write_text("print('loaded')")
    script = "import os; os.add_dll_directory = print\n"
    script += "from wgslbuild.building.engines import dawn; dawn._load_bindings()"
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.splitlines() == [str(tmp_path / "wgpudawn.libs"), "loaded"]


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
    engine = pool.Pool(
        "wgslbuild.building.engines.dawn", size=4, cores=4, jobs_per_worker=1, timeout=60
    )
    job = pool.CompileJob(kernel(), [("main", {})])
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
