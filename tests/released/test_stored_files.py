"""Files that release 0.1.0 wrote open, whole, and their digests stay the same."""

import json
import shutil
import tomllib

import needs
from released.surface import HERE
from support.workspace import tree

STORED = HERE / "stored"
ARCHIVE = STORED / "release" / "stored-1.0.0.tar.gz"


def differences(old, new, path="$"):
    """Where `new` lacks or changes something of `old`. It may add members to any object."""
    if isinstance(old, dict) and isinstance(new, dict):
        pairs = [(old[key], new.get(key, "(absent)"), f"{path}.{key}") for key in old]
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = [(item, new[at], f"{path}[{at}]") for at, item in enumerate(old)]
    else:
        return [] if old == new else [f"{path}: {old!r} became {new!r}"]
    return [difference for pair in pairs for difference in differences(*pair)]


def test_the_digest_tables_and_the_wgsl_are_the_same_bytes(built):
    for name in ("digests/kernel-ref-digests.js", "digests/kernel-ref-digests.json"):
        assert (built.root / name).read_bytes() == (STORED / "project" / name).read_bytes()
    assert tree(built.root / "out/wgsl") == tree(STORED / "out/wgsl")


def test_the_manifest_and_the_lock_file_keep_every_value(built):
    for name in ("manifest.json", "kernel-refs.json", "registry.json"):
        old = json.loads((STORED / "out" / name).read_bytes())
        assert differences(old, built.json(f"out/{name}")) == []
    assert all(
        entry["semanticDigest"] for entry in built.json("out/manifest.json")["entries"].values()
    )
    old = tomllib.loads((STORED / "project/digests/wgslbuild.lock").read_text("utf-8"))
    assert differences(old, tomllib.loads(built.read("digests/wgslbuild.lock"))) == []


def test_the_stored_digests_pins_and_accepted_findings_pass_a_strict_check(project):
    result = project.build("--check", "--strict")
    assert (result.status, result.codes, result.counts["accepted"]) == (0, [], 1)


def test_ignoring_wesl_sources_keeps_the_digests(project):
    project.write("kernels/add.wesl", "import package::elsewhere::sum;")
    project.write("kernels/src/more.wesl", project.read("kernels/add.wgsl"))
    config = project.read("wgslbuild.toml")
    project.write("wgslbuild.toml", config.replace("ignore = [", 'ignore = ["**/*.wesl", '))
    assert project.build("--check", "--strict").status == 0


def test_the_outputs_list_still_says_what_may_be_replaced_and_pruned(project):
    shutil.copytree(STORED / "out", project.root / "made")
    project.write("made/wgsl/mine.wgsl", "// not generated")
    (project.root / "kernels/unset.wgsl").unlink()
    assert project.build("--out", "made").status == 0
    assert not (project.root / "made/wgsl/unset.wgsl").exists()
    assert project.read("made/wgsl/mine.wgsl") == "// not generated"


def test_the_device_profile_keeps_its_limits(project):
    allowed = project.json("device.json")["limits"]["maxComputeWorkgroupStorageSize"]
    for extra, codes in ((0, []), (16, ["limit"])):
        project.write(
            "big.wgsl",
            f"var<workgroup> tile: array<u32, {(allowed + extra) // 4}>;\n"
            "@compute @workgroup_size(1) fn main() { tile[0] = 1; }\n",
        )
        flags = ("--json", "--engine", "dawn", "--profile", "captured")
        assert project.run("check", "big.wgsl", *flags).codes == codes


def test_the_baseline_is_compared_with_a_new_run(project):
    needs.adapter()
    flags = ("--json", "--engine", "naga", "--seconds", "0.01", "--baseline", "baseline.json")
    benchmarks = project.run("bench", *flags).report["benchmarks"]
    assert [result["speedup"] > 0 for result in benchmarks] == [True, True]


def test_the_release_verifies_with_its_signature(workspace):
    needs.program("ssh-keygen", "openssh-client")
    result = workspace.run("verify", ARCHIVE, "--key", STORED / "release-key.pub", "--json")
    assert (result.status, result.codes) == (0, [])


def test_the_release_and_the_manifest_do_not_differ_from_a_new_build(built):
    for old in (ARCHIVE, STORED / "out/manifest.json"):
        result = built.run("diff", old, "out", "--json")
        assert (result.status, result.report["changes"]) == (0, [])
