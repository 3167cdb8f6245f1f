"""kernel-ref.js, registry.js and their Python twins, on Doppler's corpus and against its code."""

import hashlib
import json
import re

import pytest

import needs
from support.runtimes_out import doppler_corpus, entries_of, import_runtime, node, write_out
from wgslbuild.base.refs import ref_id
from wgslbuild.inputs.project.registry import parse_registry

CAPABILITIES = [{"hasF16": a, "hasSubgroups": b} for a in (False, True) for b in (False, True)]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    registry, sources, _ = doppler_corpus()
    entries = entries_of(sources)
    named = {variant.key: entries[variant.key] for variant in registry.variants}
    return write_out(tmp_path_factory.mktemp("out é #1"), sources, named, registry)


@pytest.fixture
def small(tmp_path):
    variants = {
        "any": {"wgsl": "k.wgsl"},
        "half": {"wgsl": "k.wgsl", "requires": ["shader-f16"]},
        "lanes": {"wgsl": "k.wgsl", "requires": ["subgroups"]},
        "both": {"wgsl": "k.wgsl", "requires": ["subgroups-f16"]},
    }
    registry = parse_registry(json.dumps({"operations": {"op": {"variants": variants}}}), "r.json")
    return write_out(
        tmp_path, {"k.wgsl": "@compute @workgroup_size(1) fn main() {}"}, None, registry
    )


def test_the_users_registry_is_copied_unchanged(out):
    original = (needs.doppler() / "src/config/kernels/registry.json").read_bytes()
    assert (out / "registry.json").read_bytes() == original
    assert (out / "js/registry.json").read_bytes() == original


def test_all_302_variants_resolve_as_in_doppler(out):
    pairs = [[variant.operation, variant.name] for variant in doppler_corpus()[0].variants]
    pairs += [["matmul", "nope"], ["nope", "f32"]]
    body = """
    const assert = await import("node:assert/strict");
    const [theirs, ours] = [await import(given.doppler), await import("./js/registry.js")];
    assert.deepEqual(await ours.getRegistry(), await theirs.getRegistry());
    for (const name of Object.keys(theirs)) assert.equal(typeof ours[name], "function");
    return given.pairs.map((pair) => {
      assert.deepEqual(ours.resolveKernelConfig(...pair), theirs.resolveKernelConfig(...pair));
      return theirs.resolveKernelConfig(...pair);
    });"""
    oracle = (needs.doppler() / "src/config/kernels/registry.js").as_uri()
    configs = node(out, body, {"doppler": oracle, "pairs": pairs})
    assert sum(map(bool, configs)) == 302
    python = import_runtime(out)
    assert [python.resolve_kernel_config(*pair) for pair in pairs] == configs


def test_bindings_merge_as_in_doppler(small):
    base = [{"index": 2, "name": "b"}, {"index": 0, "name": "a"}]
    added = [{"index": 10, "name": "c"}, {"index": 2, "name": "d"}, {"index": 2, "name": "e"}]
    cases = [[base, None], [base, []], [base, added], [[], added]]
    body = """
    const [theirs, ours] = [await import(given.doppler), await import("./js/registry.js")];
    const copies = given.cases.every((args) => ours.mergeBindings(...args) !== args[0]);
    return [copies, ...[theirs, ours].map((m) => given.cases.map((a) => m.mergeBindings(...a)))];"""
    oracle = (needs.doppler() / "src/config/kernels/registry.js").as_uri()
    copies, theirs, ours = node(small, body, {"doppler": oracle, "cases": cases})
    assert copies
    assert ours == theirs == [import_runtime(small).merge_bindings(*case) for case in cases]


def test_availability(small):
    expected = [["any"], ["any", "lanes"], ["any", "half"], ["any", "half", "lanes", "both"]]
    body = """
    const r = await import("./js/registry.js");
    await r.getRegistry();
    const unknown = ["nope", "constructor", "__proto__"].map((name) => [
      r.getOperation(name) === undefined && r.getVariant("op", name) === undefined,
      r.getVariantNames(name), r.isVariantAvailable("op", name, {}),
      r.resolveKernelConfig("op", name),
    ]);
    return [given.map((caps) => r.getAvailableVariants("op", caps)), unknown];"""
    assert node(small, body, CAPABILITIES) == [expected, [[True, [], False, None]] * 3]
    python = import_runtime(small)
    assert [python.get_available_variants("op", caps) for caps in CAPABILITIES] == expected
    assert python.get_variant_names("nope") == []
    assert python.get_operation("nope") is python.get_variant("op", "nope") is None


def test_the_registry_cache(small):
    (small / "other.json").write_text('{"operations": {"other": {"variants": {}}}}')
    (small / "broken.json").write_text("{")
    body = """
    const assert = await import("node:assert/strict");
    const r = await import("./js/registry.js");
    assert.throws(r.getRegistrySync, /not loaded/);
    const [first, second] = await Promise.all([r.getRegistry(), r.getRegistry()]);
    assert.ok(first === second && first === r.getRegistrySync());
    assert.ok(Object.isFrozen(first.operations.op.variants.half.requires));
    r.clearRegistryCache();
    assert.throws(r.getRegistrySync, /not loaded/);
    const overtaken = r.getRegistry();
    r.setRegistryUrl("../other.json");
    await overtaken;
    assert.throws(r.getRegistrySync, /not loaded/);
    const other = await r.getRegistry();
    r.setRegistryUrl("../broken.json");
    await assert.rejects(r.getRegistry, /broken.json is not JSON/);
    (await import("node:fs")).writeFileSync(new URL("broken.json", import.meta.url), "{}");
    assert.deepEqual(await r.getRegistry(), {});
    r.setRegistryUrl(null);
    assert.deepEqual(await r.getRegistry(), first);
    return other;"""
    other = node(small, body)
    python = import_runtime(small)
    assert python.get_operation("op")
    python.set_registry_path(small / "other.json")
    assert python.get_registry() == other == {"operations": {"other": {"variants": {}}}}


def test_refs_and_sources_carry_dopplers_digests(out):
    table = needs.doppler() / "src/config/kernels/kernel-ref-digests.js"
    digests = dict(re.findall(r'"(.+)": "(\w{64})"', table.read_text(encoding="utf-8")))
    pairs = [key.split("#") for key in digests]
    expected = [
        {"id": ref_id(*pair), "version": "1.0.0", "digest": f"sha256:{digest}"}
        for pair, digest in zip(pairs, digests.values(), strict=True)
    ]
    body = """
    const m = await import("./js/index.js");
    for (const key of m.getKernelKeys()) await m.loadSource(m.getKernel(key));
    return given.map((pair) => m.buildKernelRefFromKernelEntry(...pair));"""
    assert len(expected) == 296
    assert node(out, body, pairs) == expected
    python = import_runtime(out)
    assert [python.build_kernel_ref_from_kernel_entry(*pair) for pair in pairs] == expected


def test_legacy_refs(small):
    vectors = json.loads(needs.shared("doppler/legacy-refs.json").read_bytes())
    pairs = [[each["kernel"], each["entry"]] for each in vectors]
    expected = [each["legacyRef"] for each in vectors]
    body = """const m = await import("./js/kernel-ref.js");
    return given.map((pair) => m.buildLegacyKernelRefFromKernelEntry(...pair));"""
    assert node(small, body, pairs) == expected
    build = import_runtime(small).build_legacy_kernel_ref_from_kernel_entry
    assert [build(*pair) for pair in pairs] == expected


def test_sha256_at_every_padding_boundary(small):
    texts = ["x" * length for length in range(200)] + ["größe \U0001f600" * 5000]
    body = 'return given.map((await import("./js/internal/sha256.js")).sha256)'
    assert node(small, body, texts) == [hashlib.sha256(t.encode()).hexdigest() for t in texts]


def test_ref_arguments(small):
    body = """
    const assert = await import("node:assert/strict");
    const m = await import("./js/kernel-ref.js");
    const ref = m.buildKernelRefFromKernelEntry(" k.wgsl ", "  ");
    assert.equal(ref.version, m.KERNEL_REF_VERSION);
    assert.equal(ref.digest, `sha256:${m.getKernelRefContentDigest("k.wgsl")}`);
    assert.throws(() => m.getKernelRefContentDigest("k.wgsl", "nope"), /k.wgsl#nope/);
    for (const blank of ["", " ", null, undefined]) {
      assert.throws(() => m.getKernelRefContentDigest(blank), /file name/);
      assert.throws(() => m.buildKernelRefFromKernelEntry(blank), /file name/);
      assert.throws(() => m.buildLegacyKernelRefFromKernelEntry(blank), /file name/);
      assert.throws(() => m.isKernelRefBoundToKernel(ref, blank), /file name/);
    }
    const bound = [ref, { ...ref, extra: 1 }, Object.assign(Object.create(null), ref)];
    const unbound = [
      null, "k.main", Object.assign([], ref), Object.assign(new (class {})(), ref),
      ...Object.keys(ref).map((field) => ({ ...ref, [field]: "x" })),
      m.buildLegacyKernelRefFromKernelEntry("k.wgsl"),
    ];
    for (const each of bound) assert.equal(m.isKernelRefBoundToKernel(each, "k.wgsl"), true);
    for (const each of unbound) assert.equal(m.isKernelRefBoundToKernel(each, "k.wgsl"), false);
    return ref;"""
    ref, python = node(small, body), import_runtime(small)
    assert python.is_kernel_ref_bound_to_kernel(ref, " k.wgsl", " ")
    assert not python.is_kernel_ref_bound_to_kernel({**ref, "version": "2"}, "k.wgsl")
    assert not python.is_kernel_ref_bound_to_kernel([ref], "k.wgsl")
    with pytest.raises(KeyError, match=r"k\.wgsl#nope"):
        python.get_kernel_ref_content_digest("k.wgsl", "nope")
    with pytest.raises(ValueError, match="file name"):
        python.build_legacy_kernel_ref_from_kernel_entry(" ")
