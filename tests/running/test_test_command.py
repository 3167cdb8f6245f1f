"""`wgslbuild test` on a real adapter: what passes, what fails and what is skipped."""

import json
import shutil
import time

import psutil

import needs
from support.device_operators import ENGINE
from support.device_packages import (
    ENDLESS,
    FOLDER,
    case,
    statuses,
    tensor,
    write_package,
)
from support.sharing_server import nginx
from support.workspace import COMMAND, NO_ADAPTER, tree

IDENTITY = "hub/packages/ai.onnx.Identity"


def tally(result):
    return tuple(result.counts[name] for name in ("passed", "failed", "skipped"))


def test_the_real_identity_package_passes_and_the_folder_stays_clean(workspace, on_device):
    result = on_device("test", needs.shared(IDENTITY))
    assert (result.status, result.diagnostics) == (0, [])
    # All 22 cases run on `copy`, and the 8 that fill whole vectors on `copy_vec4` too.
    assert tally(result) == (30, 0, 0)
    assert result.report["engines"][0]["adapter"]
    assert tree(workspace.root) == {}


def test_identity_broken_on_purpose_fails_even_where_that_variant_loses(workspace, on_device):
    shutil.copytree(needs.shared(IDENTITY), workspace.root / "id", copy_function=shutil.copyfile)
    template = "id/build/webgpu/datamove-elementwise-copy.wgsl.jinja"
    workspace.write(template, workspace.read(template).replace("x[i];", "x[i / 2u];"))
    result = on_device("test", "id", "--case", "ort_float_2x2")
    assert (result.status, tally(result)) == (1, (1, 1, 0))
    (failure,) = result.diagnostics
    assert (failure["variant"], failure["file"]) == ("copy", "id/build/webgpu/test.json")
    assert failure["message"].endswith(
        "output 'y': worst index [1, 1] is 2.0, expected 4.0, "
        "tolerance 0 + 0 * |expected|; 3 of 4 wrong"
    )


def test_every_variant_runs_with_its_repeats_intermediates_and_submits(workspace, on_device):
    def edit(manifest):
        direct, repeated = manifest["variants"]
        repeated["passes"][0]["passes"][0]["submitAfter"] = True
        manifest["variants"] += [
            {**direct, "id": "demoted", "demoteWhen": ["true"]},
            {**direct, "id": "superseded", "priority": 0, "supersededBy": ["direct"]},
            {**direct, "id": "never", "when": ["false"]},
        ]

    write_package(workspace, [case(times=40)], edit=edit)
    result = on_device("test")
    ran = ("direct", "repeated", "demoted", "superseded")
    assert statuses(result) == {("three", variant): "passed" for variant in ran}
    assert [each["message"] for each in result.report["notes"]] == [
        "no case tested 1 variant here: never"
    ]


def test_outputs_and_intermediates_start_poisoned(workspace, on_device):
    def edit(manifest):
        del manifest["variants"][1]["intermediates"][0]["zeroInit"]

    zeros = case(x=(0.0, 0.0, 0.0))
    nans = case("nans") | {"outputs": {"y": tensor(["NaN"] * 3, allowNaN=True)}}
    direct = "if i != 1u { y[i] = x[i] * 3.0; }"
    write_package(workspace, [zeros, nans], edit=edit, direct=direct)
    found = {
        (e["case"], e["variant"]): e.get("message") for e in on_device("test").report["results"]
    }
    assert "worst index [1] was never written" in found["three", "direct"]
    assert "worst index [1] was never written" in found["nans", "direct"]
    assert "is nan, expected 0.0" in found["three", "repeated"]


def test_each_kind_of_skip_says_why_and_is_no_pass(workspace, on_device):
    def edit(manifest):
        manifest["when"] = ["attrs.times != 5 or device.limits.maxBindGroups > 1000000"]
        manifest["variants"][1]["intermediates"][0]["shape"] = (
            "pow(2, 40 if attrs.times == 7 else 4)"
        )

    huge = tensor(shape=[2**40])
    cases = [
        case("bare", expected=False),
        case("gap", skipGpu={"category": "todo", "reason": "not yet"}),
        case("needy", requires={"limits": {"maxStorageBufferBindingSize": 2**50}}),
        case("huge") | {"inputs": {"x": huge}, "outputs": {"y": huge}},
        case("alien") | {"inputs": {"x": tensor(shape=[3], data={"kind": "fractal"})}},
        case("weak", times=5),
        case("scratchy", times=7),
    ]
    write_package(workspace, cases, edit=edit)
    result = on_device("test")
    assert (result.status, tally(result)) == (0, (1, 0, 8))
    why = {each["case"]: each.get("message") for each in result.report["results"]}
    assert "no expected values: name a reference" in why["bare"]
    assert why["gap"] == "skipGpu: not yet"
    assert "needs maxStorageBufferBindingSize" in why["needy"]
    assert "too large for the adapter: 'x' takes 4,398,046,511,104 bytes" in why["huge"]
    assert "too large for the adapter: 'total'" in why["scratchy"]
    assert "unsupported kind" in why["alien"]
    assert "this device runs no variant" in why["weak"]

    text = on_device("test", "--strict", json=False)
    assert text.status == 1
    assert "skipGpu: not yet" in text.out and "too large for the adapter" in text.err
    assert "failed: 1 passed, 0 failed, 8 skipped" in text.out


def test_faults_of_one_case_or_variant_leave_the_others_running(workspace, on_device):
    def edit(manifest):
        manifest["when"] = ["attrs.times > 0"]

    cases = [
        case("unserved", times=0),
        case("misspelt") | {"attrs": {"tmies": 3}},
        case("words") | {"inputs": {"x": tensor([1.0, "two", 3.0])}},
        case(),
    ]
    write_package(workspace, cases, edit=edit, copy="y[i] = total[i] + 1u;")
    workspace.write("kernels/broken/manifest.json", "{")
    result = on_device("test")
    assert (result.status, tally(result)) == (1, (1, 5, 0))
    messages = "\n".join(each["message"] for each in result.diagnostics)
    for part in ("no variant serves it on any device", "tmies", "'two'", "not valid JSON"):
        assert part in messages
    (compile_error,) = (each for each in result.diagnostics if "compile" in each["message"])
    assert (compile_error["file"], compile_error["line"]) == (f"{FOLDER}/copy.wgsl.jinja", 6)


def test_a_hang_fails_its_case_and_the_run_goes_on(workspace, on_device, software_adapter):
    hangs = case("hangs") | {"attrs": {"times": 3, "everyone": True}}
    direct = f"{{% if attrs.everyone %}}{ENDLESS}{{% endif %}} y[i] = x[i] * 3.0;"
    write_package(workspace, [hangs, case("after")], direct=direct)
    result = on_device("test", "--timeout", "8", "--variant", "direct")
    assert statuses(result) == {("hangs", "direct"): "failed", ("after", "direct"): "passed"}
    assert "gave no answer in 8 s" in result.diagnostics[0]["message"]


def test_a_profile_holds_the_plan_and_the_device_to_its_features_and_limits(workspace, on_device):
    def edit(manifest):
        direct = manifest["variants"][0]
        manifest["variants"][1] = {**direct, "id": "half", "requires": {"features": ["shader-f16"]}}

    write_package(workspace, [case(), case("wide", tunables={"WG": 512})], edit=edit)
    assert tally(on_device("test")) == (4, 0, 0)
    held = on_device("test", "--profile", "webgpu-default")
    assert statuses(held) == {("three", "direct"): "passed", ("wide", "direct"): "failed"}


def test_results_are_cached_by_shader_and_data_and_failures_replay(workspace, on_device):
    def origins(*flags):
        result = on_device("test", *flags)
        ran = {(e["case"], e["variant"]) for e in result.report["results"] if e["origin"] == "ran"}
        return result.status, ran

    write_package(workspace, [case("a"), case("b")])
    assert len(origins()[1]) == 4
    write_package(workspace, [case("a"), case("b", x=(1.0, 2.0, 4.0))], direct="y[i] = x[i];")
    assert origins() == (1, {("a", "direct"), ("b", "direct"), ("b", "repeated")})
    assert origins() == (1, set())
    assert len(origins("--no-cache")[1]) == 4


def test_shards_meet_in_a_shared_cache_that_serves_a_machine_with_no_adapter(
    workspace, on_device, tmp_path
):
    write_package(workspace, [case("a"), case("b"), case("c", expected=False)])
    with nginx(tmp_path / "server") as server:

        def shard(part):
            result = on_device("test", "--shard", f"{part}/2", "--remote-cache", server.url)
            return {name for name, _ in statuses(result)}

        def elsewhere():
            flags = "--json", "--cache", "other", "--remote-cache", server.url
            return workspace.run("test", *flags, env=NO_ADAPTER)

        def fell_back(result):
            return "simulated" in [note["code"] for note in result.report["notes"]]

        assert shard(1) == {"a", "c"}
        assert fell_back(elsewhere())
        assert shard(2) == {"b"}
        result = elsewhere()
        assert (result.status, tally(result)) == (0, (4, 0, 2))
        assert not fell_back(result)
        assert {r["origin"] for r in result.report["results"] if r["engine"] != "sim"} == {"remote"}
        (engine,) = (e for e in result.report["engines"][:2] if e["status"] == "cached")
        assert engine["remote"] == 4 and engine["adapter"]

        write_package(workspace, [case("a")], direct="y[i] = 0.0;")
        assert fell_back(elsewhere())


def test_a_port_that_changes_in_place_and_ports_on_the_wrong_side(workspace, on_device):
    def edit(manifest):
        manifest["inputs"]["y"] = {"dtype": "float32"}
        del manifest["variants"][1]

    x, y = tensor([1.0, 2.0]), tensor([10.0, 20.0])
    good = case("good") | {"inputs": {"x": x, "y": y}, "outputs": {"y": tensor([11.0, 22.0])}}
    swapped = good | {"name": "swapped", "inputs": {"y": y}, "outputs": {"x": x}}
    write_package(workspace, [good, swapped, case("no start")], edit=edit, direct="y[i] += x[i];")
    result = on_device("test")
    assert tally(result) == (1, 2, 0)
    assert "'x' is an input" in result.diagnostics[0]["message"]
    assert "'y' changes in place" in result.diagnostics[1]["message"]


def test_a_kernel_that_hangs_does_not_outlive_the_command(workspace, software_adapter):
    write_package(workspace, [case() | {"attrs": {"everyone": True}}], direct=ENDLESS)
    flags = "--engine", ENGINE, "--variant", "direct", "--timeout", "600"
    with psutil.Popen([*COMMAND, "test", *flags], cwd=workspace.root) as command:
        children = []
        while command.poll() is None and sum(each.cpu_times().user for each in children) < 3:
            time.sleep(0.05)
            children = command.children()
        assert command.poll() is None
        command.kill()
    deadline = time.monotonic() + 60
    while any(map(is_alive, children)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_with_no_adapter_the_status_is_3_and_says_what_to_install(workspace):
    write_package(workspace)
    for command in ("test", "--engine", "all"), ("bench",):
        result = workspace.run(*command, "--json", env=NO_ADAPTER)
        assert (result.status, result.codes) == (3, ["unavailable"])
        assert "mesa-vulkan-drivers" in result.diagnostics[0]["hint"]
        assert [each["status"] for each in result.report["engines"][:2]] == ["unavailable"] * 2


def test_mistakes_in_the_command_are_named_before_any_device_opens(workspace):
    def refusal(*arguments):
        result = workspace.run("test", "--json", *arguments, env=NO_ADAPTER)
        return result.status, result.diagnostics[0]["message"]

    assert refusal()[0] == 1 and "has no packages" in refusal()[1]
    assert refusal("nowhere") == (1, "no such folder")
    write_package(workspace)
    assert refusal("--case", "tree") == (2, "no case matches 'tree'")
    assert refusal("--case", "three", "--case", "x*") == (2, "no case matches 'x*'")
    assert refusal("--variant", "dirct") == (2, "no variant matches 'dirct'")
    assert refusal("--overwrite") == (2, "--overwrite goes with --record")
    workspace.write(f"{FOLDER}/test.json", json.dumps({"cases": [{"inputs": {}}]}))
    assert refusal()[0] == 1


def test_a_run_that_reaches_none_of_the_named_variants_does_not_pass(workspace, on_device):
    write_package(workspace, edit=lambda manifest: manifest["variants"][0].update(when=["false"]))
    for command in ("test", "bench"):
        result = on_device(command, "--variant", "direct")
        assert (result.status, result.codes) == (2, ["config"])


def test_right_numbers_do_not_hide_a_wrong_shape_rule(workspace, on_device):
    write_package(workspace, edit=lambda manifest: manifest["outputs"]["y"].update(shape=[1]))
    result = on_device("test", "--strict")
    assert (result.status, tally(result), result.codes) == (1, (2, 0, 0), ["case"])
    assert "gives 'y' the shape [3]; the manifest infers [1]" in result.diagnostics[0]["message"]


def test_a_package_with_digests_under_kernels_is_tested_as_it_is_built(workspace, on_device):
    write_package(workspace)
    workspace.write(f"{FOLDER}/metadata.json", '{"digest": {}}')
    workspace.write("templates/copy.wgsl.jinja", workspace.read(f"{FOLDER}/copy.wgsl.jinja"))
    (workspace.root / FOLDER / "copy.wgsl.jinja").unlink()
    assert tally(on_device("test")) == (2, 0, 0)


def test_a_download_cannot_choose_where_results_are_kept(workspace, on_device):
    write_package(workspace, folder="download/build/webgpu")
    workspace.write("download/build/webgpu/metadata.json", "{}")
    workspace.write("download/wgslbuild.toml", '[paths]\ncache = "../elsewhere"\n')
    before = tree(workspace.root)
    assert tally(on_device("test", "-C", "download", "download")) == (2, 0, 0)
    assert tree(workspace.root) == before
