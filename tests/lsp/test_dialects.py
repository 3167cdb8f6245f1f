"""The server on preprocessors, WESL, lists of variants and generators."""

import json
import shutil
import sys

import pytest

import needs
from support.lsp_client import Editor, covered
from support.workspace import kernel, tree

SHARED = """\
fn scaled(x: f32) -> f32 {
#ifdef fast
  return x * 2.0;
#else
  return x;
#endif
}
#ifdef never
const UNUSED = 1;
#endif
"""
INCLUDES = {
    "ggml": ('#include "common.wgsl"', "kernels/common.wgsl"),
    "gpp": ("#include common.wgsl", "kernels/common.wgsl"),
    "vello": ("#import common", "kernels/shared/common.wgsl"),
}
MAIN = "kernels/main.wgsl"
LIST = [
    {"source": "main.wgsl", "output": "fast.wgsl", "params": {"fast": True}},
    {"source": "main.wgsl", "output": "slow.wgsl"},
]


def write_preprocessed(workspace, dialect):
    directive, include = INCLUDES[dialect]
    workspace.write("wgslbuild.toml", f'dialect = "{dialect}"\nvariants = "list.json"')
    workspace.write("list.json", json.dumps(LIST, indent=1))
    workspace.write(MAIN, f"{directive}\n{kernel('scaled(1.0)')}")
    workspace.write(include, SHARED)
    return include


@pytest.mark.parametrize("dialect", INCLUDES)
def test_a_preprocessors_include(editor, workspace, dialect):
    include = write_preprocessed(workspace, dialect)
    error, hint = editor.edit(include, text := SHARED.replace("2.0", "2u"))
    assert covered(text, error["range"]) == "x * 2u"
    assert "\nin 1 of 2 variants, those with fast = true: fast.wgsl\n" in error["message"]
    assert (hint["code"], covered(text, hint["range"])) == ("inactive", "const UNUSED = 1;")
    assert editor.definitions(MAIN, "scaled") == [("common.wgsl", 1, "scaled")]
    assert editor.definitions(MAIN, "common") == [("common.wgsl", 1, "")]
    assert editor.references(include, "x:") == [("common.wgsl", 3, "x"), ("common.wgsl", 5, "x")]
    assert "UNUSED: abstract-int = 1" in editor.hover(include, "UNUSED")


def test_a_define(editor, workspace):
    include = write_preprocessed(workspace, "ggml")
    editor.type(include, SHARED + "#define GAIN 0.25\n#define ONE scaled(1) // scaled\n")
    assert editor.definitions(include, "scaled(1)") == [("common.wgsl", 1, "scaled")]
    assert editor.hover(include, "// scaled", 3) is None
    editor.type(MAIN, workspace.read(MAIN).replace("1.0", "GAIN"))
    assert editor.definitions(MAIN, "GAIN") == [("common.wgsl", 11, "GAIN")]
    assert editor.references(include, "GAIN") == [("main.wgsl", 5, "GAIN")]
    assert editor.completions(MAIN, "(GA")["GAIN"] == "#define GAIN"
    assert editor.hover(MAIN, "GAIN") == "```wgsl\n// expands to 0.25\nf32\n```"


def test_a_list_of_variants(editor, workspace):
    write_preprocessed(workspace, "ggml")
    assert editor.edit(MAIN) == []
    (error,) = editor.edit("list.json", workspace.read("list.json").replace("params", "parms"))
    assert "did you mean 'params'?" in error["message"]
    # Checked alone, its directives would be errors.
    (warning,) = editor.until(MAIN, bool)
    assert warning["code"] == "unchecked"


def test_wesl(editor, workspace):
    main, module = "kernels/main.wesl", "kernels/lib/math.wesl"
    workspace.write("wgslbuild.toml", "")
    local = "fn helper() -> f32 { return 1.0; }\n"
    workspace.write(main, f"import package::lib::math::half;\n{local}{kernel('half(helper())')}")
    source = "fn half(x: f32) -> f32 { return x * helper(); }\n" + local.replace("1.0", "0.5")
    workspace.write(module, source + "fn spare() {}\n")
    assert editor.edit(main) == []
    (hint,) = editor.edit(module)
    assert covered(workspace.read(module), hint["range"]) == "fn spare() {}"
    for place in ("half;", "half("):
        assert editor.definitions(main, place) == [("math.wesl", 1, "half")]
    assert editor.definitions(main, "math") == [("math.wesl", 1, "")]
    # The linker renames this one, as the root has a namesake.
    assert editor.definitions(module, "helper") == [("math.wesl", 2, "helper")]
    assert editor.references(module, "helper() ->") == [("math.wesl", 1, "helper")]
    assert editor.references(module, "half") == [("main.wesl", 6, "half")]
    (error,) = editor.edit(module, text := source.replace("0.5", "true"))
    assert covered(text, error["range"]) == "return"
    unused = "import package::lib::math::half;\nfn f() -> u32 { return half(1); }"
    assert editor.edit(module, source) == []
    assert [item["code"] for item in editor.edit("kernels/lib/new.wesl", unused)] == ["wgsl"]


def test_what_a_wesl_file_imports_is_known_before_it_is_used(editor, workspace):
    main = "kernels/app/main.wesl"
    workspace.write("wgslbuild.toml", "")
    module = "const TAU = 6.5;\nstruct Ray { far: f32 }\nfn shoot() -> Ray { return Ray(TAU); }\n"
    workspace.write("kernels/app/math.wesl", module)
    head = "import super::math::{\n  shoot,\n  TAU as TURN,\n};\nconst TAU = 1;\n"
    workspace.write(main, head + kernel("1"))
    assert editor.definitions(main, "shoot") == [("math.wesl", 3, "shoot")]
    for place in ("TAU as", "TURN"):
        assert editor.definitions(main, place) == [("math.wesl", 1, "TAU")]
    assert "fn shoot() -> Ray" in editor.hover(main, "shoot")
    editor.type(main, head + kernel("sho"))
    offered = editor.completions(main, "= sho")
    assert (offered["shoot"], "TURN" in offered) == ("fn shoot() -> Ray", True)
    assert "Ray" not in offered
    editor.type(main, head + kernel("shoot()."))
    assert editor.completions(main, "shoot().") == {"far": "f32"}
    editor.type(main, head + kernel("shoot().far"))
    assert editor.references(main, "shoot,") == [("main.wesl", 9, "shoot")]


def test_a_missing_include_marks_its_directive(editor, workspace):
    (workspace.root / write_preprocessed(workspace, "ggml")).unlink()
    (error,) = editor.edit(MAIN)
    assert covered(workspace.read(MAIN), error["range"]) == "#include"


def test_kernels_outside_the_configs_folder(editor, workspace):
    write_preprocessed(workspace, "ggml")
    (workspace.root / "wgslbuild.toml").unlink()
    config = 'dialect = "ggml"\nvariants = "../list.json"\npaths.kernels = "../kernels"'
    workspace.write("build/wgslbuild.toml", config)
    assert editor.edit("build/wgslbuild.toml") == []
    (error,) = editor.edit(MAIN, workspace.read(MAIN).replace("1.0", "missing"))
    assert "in all 2 variants" in error["message"]


@pytest.mark.parametrize("allowed", [False, True])
def test_a_generator_runs_only_if_the_client_allows_it(workspace, allowed):
    script = "import pathlib, sys\npathlib.Path('ran').touch()\n"
    workspace.write("make.py", f"{script}pathlib.Path(sys.argv[1], 'a.wgsl').write_text('fn')")
    command = json.dumps([sys.executable, "make.py", "{out}"])
    workspace.write(MAIN, kernel())
    workspace.write("cases.py", "open(__file__ + '.ran', 'w')")
    config = f'[generator.g]\ncommand = {command}\ninputs = "make.py"\n'
    workspace.write(
        "wgslbuild.toml", f'{config}[kernel.a]\nsource = "main.wgsl"\ncases = "cases.py"'
    )
    before = tree(workspace.root)
    with Editor(workspace.root, options={"runProjectCode": True} if allowed else None) as editor:
        shown = editor.edit("wgslbuild.toml")
        assert editor.edit(MAIN) == []
        if allowed:
            (error,) = editor.until(".wgslbuild/generated/g/a.wgsl", bool)
            assert (error["code"], shown) == ("wgsl", [])
        else:
            assert [item["code"] for item in shown] == ["generator"]
    assert (tree(workspace.root) == before) != allowed
    assert not (workspace.root / "cases.py.ran").exists()


def test_llama_cpps_shared_include(editor, workspace):
    shutil.copy(needs.shared("dialects/llama.cpp.json"), workspace.root)
    shutil.copytree(needs.llama_cpp_shaders(), workspace.root / "kernels")
    workspace.write("wgslbuild.toml", 'dialect = "ggml"\nvariants = ["llama.cpp.json"]')
    name = "kernels/common_decls.tmpl"
    editor.type(name, workspace.read(name) + "\nconst typed = missing;\n")
    # The file also has an error of its own, which a few variants stop at.
    *_, typed = editor.until(name, lambda shown: shown and "'missing'" in shown[-1]["message"])
    assert "so far" in typed["message"]
    assert len(typed["data"]["variants"]) == 1


def test_the_config_may_make_naga_the_judge(editor, workspace):
    needs.adapter()
    text = kernel("missing")
    (by_dawn,) = editor.edit(MAIN, text)
    editor.type("wgslbuild.toml", 'engine = "naga"')
    (by_naga,) = editor.edit(MAIN, text)
    assert "unresolved value" in by_dawn["message"]
    assert "no definition in scope" in by_naga["message"]


def test_a_wesl_package_outside_the_project(editor, workspace):
    (workspace.root / "wgslbuild.toml").unlink()
    workspace.write("app/wgslbuild.toml", 'wesl.packages.noise = "../noise"')
    workspace.write(main := "app/kernels/main.wesl", f"import noise::hash::one;\n{kernel('one()')}")
    workspace.write(module := "noise/hash.wesl", "fn one() -> f32 { return 1.0; }\n")
    assert editor.edit(main) == []
    assert editor.edit(module) == []
    assert editor.definitions(main, "one(") == [("hash.wesl", 1, "one")]
    assert editor.references(module, "one") == [("main.wesl", 5, "one")]


def test_nagas_opinion_must_be_asked_for(editor, workspace):
    needs.adapter()
    text = "fn f(p: ptr<storage, f32>) {}\n" + kernel()
    assert editor.edit(MAIN, text) == []
    with Editor(workspace.root, "--engine", "auto") as thorough:
        assert [item["code"] for item in thorough.edit(MAIN, text)] == ["portability"]
