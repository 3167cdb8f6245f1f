"""Generation is stable and incremental, and users' names stay data."""

import ast
import json
import shutil
import subprocess
import sys

from support.runtimes_out import entries_of, generate, import_runtime, node, write_out
from wgslbuild.building.routing.rules import parse_rules
from wgslbuild.building.runtimes.bundling import read_chunk
from wgslbuild.releases.interface import Comparable, breaks


def shader(field="n", comment=""):
    return f"""{comment}
struct U {{ {field}: u32 }}
@group(0) @binding(0) var<uniform> u: U;
@compute @workgroup_size(1) fn main() {{ _ = u; }}
"""


def test_a_comment_changes_only_the_digest_tables_and_one_chunk():
    sources = {f"k{number}.wgsl": shader() for number in range(100)}
    entries = entries_of(sources)
    before = generate(entries, sources)
    edit = {"k7.wgsl": shader(comment="//\n")}
    after = generate(entries | entries_of(edit), sources | edit)
    *tables, chunk = [path for path in after if after[path] != before[path]]
    assert tables == ["js/digests.js", "python/wgsl_kernels/digests.json"]
    assert b"export const k7 " in after[chunk]
    assert len([path for path in after if path.startswith("js/kernels/")]) == 4


def test_every_kernel_is_exported_with_its_text_under_a_name_of_its_own(tmp_path):
    names = {
        "norm/rms.wgsl": "norm_rms",
        "Größe 2.WGSL": "Größe_2",
        "3d.wgsl": "_3d",
        "x².wgsl": "x_",
        "default.wgsl": "default_",
        "__proto__.wgsl": "__proto___",
        "$define.wgsl": "_define",
        "Object.wgsl": "Object",
    }
    comment = "// `${x}` \\n \\u{ $ </script> \x00 \u2028"
    sources = dict.fromkeys([*names, "a-b.wgsl", "a_b.wgsl"], shader(comment=comment))
    sources["norm/rms.wgsl"] += "@compute @workgroup_size(1) fn wide() {}"
    body = """const { loadSource } = await import("./js/runtime.js");
    const exported = Object.entries(await import("./js/kernels.js"));
    return Promise.all(exported.map(async ([name, k]) => [k.key, name, await loadSource(k)]));"""
    out = write_out(tmp_path, sources)
    shutil.rmtree(out / "wgsl")
    exported = node(out, body)
    assert all(text == sources[key.rpartition("#")[0]] for key, _, text in exported)
    chunk = read_chunk((out / "js/kernels/0.js").read_bytes().decode())
    assert {key: text for key, (_, text) in chunk.items()} == {k: text for k, _, text in exported}
    by_key = {key: name for key, name, _ in exported}
    clashing = {by_key.pop(f"a{mark}b.wgsl#main") for mark in "-_"}
    assert [name[:4] for name in clashing] == ["a_b$", "a_b$"]
    assert by_key.pop("norm/rms.wgsl#wide") == "norm_rms__wide"
    assert by_key == {f"{kernel}#main": name for kernel, name in names.items()}


def test_the_interface_digest_changes_with_all_that_breaks_a_host_and_not_with_the_code():
    def entry(text):
        return entries_of({"a.wgsl": text})["a.wgsl#main"]

    base = "override K = 1;\n" + shader().replace("_ = u;", "_ = u; _ = K;")
    old = entry(base)
    for before, after in [("K = 1", "K = 2"), ("_ = u;", "\n\nlet a = u.n + 1;")]:
        assert entry(base.replace(before, after))["interfaceDigest"] == old["interfaceDigest"]
    for before, after in [
        ("n: u32", "n: i32"),
        ("n: u32", "@size(8) n: u32"),
        ("@binding(0)", "@binding(1)"),
        ("<uniform>", "<storage>"),
        ("size(1)", "size(2)"),
        ("K = 1", "K: i32"),
        ("override K", "@id(3) override K"),
        ("override K", "enable f16; override K"),
    ]:
        new = entry(base.replace(before, after))
        assert new["interfaceDigest"] != old["interfaceDigest"], after
        assert breaks(Comparable(old), Comparable(new)), after


def test_equal_structs_are_written_once():
    entries = entries_of({"a.wgsl": shader(), "b.wgsl": shader(), "c.wgsl": shader("m")})
    data = json.loads(generate(entries)["python/wgsl_kernels/descriptions.json"])
    assert [len(data[table]) for table in ("structs", "signatures", "kernels")] == [2, 2, 3]


def test_generation_imports_nothing_heavy():
    script = (
        "import sys; from wgslbuild.building.outputs.tables import runtime_groups; "
        "[group.files() for group in runtime_groups([], {}, None)]; "
        "sys.exit(bool({'jinja2', 'numpy', 'wgpu'} & sys.modules.keys()))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_awkward_names_stay_data(tmp_path):
    text = """struct größe { lambda: u32, toString: u32, 𐐀: f32 }
    struct number { def: größe }
    override True: bool;
    @group(0) @binding(0) var<uniform> valueOf: number;
    @compute @workgroup_size(1) fn δ() { _ = valueOf; _ = True; }"""
    names = ["__proto__", 'a"__proto__', "it's\\n", "${x}$json `", "*/ </script>", "a\nb\u2028𐐀"]
    entries = {}
    for number, name in enumerate(names):
        entries |= entries_of({f"{name}#{number}.wgsl": text}, [{"True": True}], group=name)
    lists = {name: [{"match": {name: name}, "value": {name: name}}] for name in names}
    rules = parse_rules(json.dumps(lists), 'r".json', dict(zip(names, names, strict=True)))
    out = write_out(tmp_path, {}, entries, None, [rules])
    value = {"def": {"lambda": 1, "toString": 2, "𐐀": 0.5}}
    packed = bytes.fromhex("01000000 02000000 0000003f")

    body = """const m = await import("./js/index.js");
    await m.getRegistry();
    return given.names.map((name) => {
      const { wgsl, entryPoint } = m.resolveKernelConfig(name, "δ");
      const kernel = m.getKernel(`${wgsl}#${entryPoint}`);
      const bytes = [...new Uint8Array(kernel.bindings.valueOf.pack(given.value))];
      const route = `r".json#${name}`;
      const select = (context) => attempt(() => m.selectRoute(route, context));
      return Promise.all([kernel.key, bytes, select({ [name]: name }), select({})]);
    }).reduce(async (all, each) => [...(await all), await each], []);"""
    unmatched = {"error": "No rule matches the context {}."}
    assert node(out, body, {"names": names, "value": value}) == [
        [key, list(packed), {name: name}, unmatched]
        for key, name in zip(entries, names, strict=True)
    ]

    python = import_runtime(out)
    for key, name in zip(entries, names, strict=True):
        assert python.KERNELS[key].bindings["valueOf"].pack(value) == packed
        assert python.select_route(f'r".json#{name}', {name: name}) == {name: name}
        assert python.get_variant_names(name) == ["δ"]
    types = ast.parse((out / "python/wgsl_kernels/signatures.py").read_bytes())
    assert [key.value for key in types.body[-1].value.args[1].keys] == list(entries)


def test_structs_nested_past_the_compilers_limit_get_its_error(workspace):
    chain = "".join(f"struct S{n + 1} {{ inner: S{n} }}\n" for n in range(1000))
    workspace.write(
        "kernels/k.wgsl", f"alias S0 = u32;\n{chain}" + shader().replace("u32", "S1000")
    )
    assert workspace.build().codes == ["wgsl"]
