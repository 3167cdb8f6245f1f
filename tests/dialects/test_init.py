"""`init` in a repository that already has shaders: what it proposes must build."""

import re
import subprocess

import pytest

import needs
from support.workspace import kernel
from wgslbuild.inputs.project.scaffold import create_project

CRATE = '[package]\nname = "%s"\n'

REPOSITORIES = {
    "dialect ggml": (
        {"src/gpu/k.wgsl": '#include "a.wgsl"\n' + kernel("X"), "src/gpu/a.wgsl": "#define X 1.0"},
        ["k.wgsl"],
    ),
    "dialect gpp": ({"s/deep/k.wgsl": "#ifdef A\n#endif\n" + kernel()}, ["k.wgsl"]),
    "dialect vello": (
        {
            'a "é"/k.wgsl': "#import x\n" + kernel(),
            'a "é"/shared/x.wgsl': "const x = 1;",
            "b[1]/k.wgsl": "#define X 1.0\n" + kernel("X"),
        },
        ['a "é"/k.wgsl', "b[1]/k.wgsl"],
    ),
    "3 shaders in gpu/: dialect ggml": (
        {
            "gpu/a/k.wgsl": '#include "common/x.wgsl"\n' + kernel("X"),
            "gpu/b/k.wgsl": kernel("2.0"),
            "gpu/common/x.wgsl": "#define X 1.0",
        },
        ["a/k.wgsl", "b/k.wgsl"],
    ),
    "3 shaders in s/: dialect ggml": (
        {
            "s/k.wgsl": kernel("2.0"),
            "s/sub/k.wgsl": '#include "x.wgsl"\n' + kernel("X"),
            "s/sub/x.wgsl": "const X = 1.0;",
        },
        ["s/k.wgsl", "s/sub/k.wgsl"],
    ),
    "in shaders/: WESL": (
        {"shaders/fx/k.wesl": kernel("package::lib::a::X"), "shaders/lib/a.wesl": "const X = 1.0;"},
        ["fx/k.wgsl"],
    ),
    "in s/: WESL": (
        {"s/fx/k.wesl": kernel("super::super::lib::a::X"), "s/lib/a.wesl": "const X = 1.0;"},
        ["fx/k.wgsl"],
    ),
    "in src/gpu/: WESL": (
        {
            "src/gpu/k.wesl": kernel("package::a::X"),
            "src/gpu/a.wesl": "const X = 1.0;",
            "Cargo.toml": CRATE % "app",
        },
        ["k.wgsl"],
    ),
    "dialect wesl": (
        {"s/k.wgsl": "import package::a::X;\n" + kernel("X"), "s/a.wgsl": "const X = 1.0;"},
        ["k.wgsl"],
    ),
    "will not check 1 shader in s/oil.wgsl: it is written for naga_oil": (
        {"s/oil.wgsl": "#import a::b\n" + kernel(), "s/k.wgsl": kernel()},
        ["k.wgsl"],
    ),
    "in src/: plain WGSL": (
        {"src/a.wgsl": kernel(), "src/ui/b.wgsl": kernel("2.0"), "src/ui/manifest.json": "{}"},
        ["a.wgsl", "ui/b.wgsl"],
    ),
    "plain WGSL": (
        {"k.wgsl": kernel(), "lib/joined[1].wgsl": "const a = 1;", "public/manifest.json": "{}"},
        ["k.wgsl"],
    ),
    "WESL": (
        {
            "app/Cargo.toml": CRATE % "app",
            "app/src/fx/k.wesl": kernel("package::fx::a::X"),
            "app/src/fx/a.wesl": "const X = my_util::math::Y;",
            "util/Cargo.toml": CRATE % "my-util",
            "util/src/math.wesl": "const Y = 1.0;",
        },
        ["app/src/fx/k.wgsl"],
    ),
}


@pytest.mark.parametrize("seen", REPOSITORIES)
def test_the_proposal_builds(workspace, seen):
    files, kernels = REPOSITORIES[seen]
    subprocess.run([needs.program("git", "git"), "init", "-q"], cwd=workspace.root, check=True)
    home = next(iter(files)).rpartition("/")[0] or "."
    strays = ("node_modules/x/bad.wgsl", "built/bad.wgsl", f"{home}/built/bad.wgsl")
    for name, text in {**files, ".gitignore": "built/\n", **dict.fromkeys(strays, "bad")}.items():
        workspace.write(name, text)
    result = workspace.run("init")
    assert (result.status, seen in result.out) == (0, True), result.out
    assert "next: run 'wgslbuild build --keep-going'" in result.out
    with workspace.open() as opened:
        assert [d for d in opened.update().diagnostics if d.code != "ref-id"] == []
    assert sorted(workspace.json("out/manifest.json")["entries"]) == [f"{k}#main" for k in kernels]
    assert not (workspace.root / "templates").exists()


def test_outside_git_it_still_passes_over_node_modules(workspace):
    workspace.write("node_modules/x/bad.wgsl", "bad")
    workspace.write("shaders/k.wgsl", kernel())
    assert workspace.run("init", "--json").report["found"] == [
        "found 1 shader in shaders/: plain WGSL"
    ]


def test_the_starter_fits_the_default_device_and_keeps_the_users_attributes(workspace):
    workspace.write(".gitattributes", "*.wgsl -text")
    workspace.run("init")
    attributes = "*.wgsl -text\n/digests/** text eol=lf linguist-generated\n"
    assert workspace.read(".gitattributes") == attributes
    assert workspace.build("--strict", "--profile", "webgpu-default").status == 0


@pytest.mark.parametrize("kernels", ['"shaders"', '["gpu/shaders", "more"]'])
def test_a_starter_package_goes_into_the_projects_kernels_folder(workspace, kernels):
    workspace.write("wgslbuild.toml", f"paths.kernels = {kernels}")
    workspace.write("more/README", "")
    assert workspace.run("init", "--package").status == 0
    assert workspace.build().counts["packages"] == 1


def init_and_build(workspace, files):
    for name, text in files.items():
        workspace.write(name, text)
    created = create_project(workspace.root)
    with workspace.open() as opened:
        return "\n".join(created.findings), opened.update()


@pytest.mark.parametrize(
    ("name", "text", "why"),
    [
        ("s/oil.wgsl", "#import a::b as c\n" + kernel("c::d"), "naga_oil"),
        ("s/tint.wgsl", "{# a tint #}\n" + kernel("{{ a[1::2] | join }}"), "Jinja"),
        ("s/size.wgsl", '#include "part.wgsl"\n' + kernel(size="{SIZE}"), "holes"),
        ("s/size.tmpl", kernel(size="$SIZE"), "holes"),
        ("src/a.py", 'k = f"@compute @workgroup_size({n}) fn main() {{}}"', "holes"),
        ("index.html", f"<script>k = `{kernel()}`</script>", "not read"),
    ],
)
def test_it_says_what_it_will_not_check_and_so_does_the_build(workspace, name, text, why):
    files = {"s/good.wgsl": kernel(), "s/part.wgsl": "const PART = 1;", name: text}
    said, report = init_and_build(workspace, files)
    assert re.search(f"will not check 1 shader in {name}: .*{why}.*\n.*capture", said), said
    assert (report.diagnostics, report.counts["entriesPassed"]) == ([], 1)
    assert [(note.file, why in note.message) for note in report.notes] == [(name, True)]
    assert "wesl" not in (said + workspace.read("wgslbuild.toml")).lower()


def test_wesl_that_needs_its_hosts_values_is_unchecked_and_other_faults_fail(workspace):
    files = {
        "s/lib.wesl": "@if(A) const X = 1.0;",
        "s/constant.wesl": kernel("f32(constants::N)"),
        "s/flag.wesl": kernel("package::X"),
        "s/no_entry.wesl": "@if(A) @compute @workgroup_size(1) fn main() {}",
        "s/wrong.wesl": kernel("package::typo"),
    }
    said, report = init_and_build(workspace, files)
    assert "will not check 3 shaders" in said and report.counts["unchecked"] == 3
    assert [error.file for error in report.diagnostics] == ["s/wrong.wesl"]


def test_it_builds_strings_and_joins_a_fragment_but_hides_no_mistake(workspace):
    files = {
        "s/common.wgsl": "const X = 1.0;\nfn f() { let typo = 1; }",
        "s/joined.wgsl": kernel("X"),
        "s/by_host.wgsl": kernel("Y"),
        "s/patched.wgsl": kernel("Z"),
        "load.py": "text.replace('Z', '1.0')",
        "src/[id].js": f"k = `{kernel('typo')}`;\nheader = `const Y = ${{y}};`",
    }
    _, report = init_and_build(workspace, files)
    assert [(d.file, d.line) for d in report.diagnostics] == [("src/[id].js", 4)]
    assert [note.file for note in report.notes] == ["s/by_host.wgsl", "s/patched.wgsl"]
    assert report.counts["entriesPassed"] == 1


@pytest.mark.parametrize(
    ("name", "gets_starter"), [("README.md", True), ("package.json", False), ("src/a.rs", False)]
)
def test_the_starter_is_only_for_a_folder_with_no_project(workspace, name, gets_starter):
    _, report = init_and_build(workspace, {name: ""})
    assert (report.ok, (workspace.root / "kernels").exists()) == (gets_starter, gets_starter)


@pytest.mark.parametrize("shader", ["shaders/k.wgsl", "notes.md"])
def test_git_goes_on_seeing_the_users_folders(workspace, shader):
    def git(*arguments):
        command = [needs.program("git", "git"), *arguments]
        return subprocess.run(command, cwd=workspace.root, capture_output=True, text=True).stdout

    git("init")
    for name in (shader, "releases/1.md", "out/1.md"):
        workspace.write(name, kernel())
    git("add", ".")
    create_project(workspace.root)
    assert git("check-ignore", "releases/2.md", "out/2.md", ".wgslbuild/x") == ".wgslbuild/x\n"


@pytest.mark.parametrize("stage", ["[[stage(compute)]]", "@stage(compute)", "@ compute"])
def test_a_shader_with_an_unusual_stage_attribute_is_not_ignored(workspace, stage):
    workspace.write("s/k.wgsl", f"{stage} @workgroup_size(1) fn main() {{}}")
    assert create_project(workspace.root).findings == ["found 1 shader in s/: plain WGSL"]
