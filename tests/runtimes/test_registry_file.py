"""Reading a hand-kept registry, deriving one, and correcting one."""

import json

import pytest

from support.drift import check_drift
from support.runtimes_out import doppler_corpus, entries_of, generate
from wgslbuild.base.diagnostics import InputError
from wgslbuild.building.runtimes.correction import correct_registry
from wgslbuild.building.runtimes.derived import variant_features
from wgslbuild.inputs.project.registry import parse_registry
from wgslbuild.language.wgsl.reflection import reflect_module

SHADER = """enable f16;
struct U { n: u32, eps: f32 }
override WG = 64u;
@group(0) @binding(0) var<uniform> u: U;
@group(0) @binding(1) var<storage, read> a: array<f16>;
@group(1) @binding(1) var<storage, read_write> b: array<f16>;
@compute @workgroup_size(WG) fn main() { b[u.n] = a[0]; }
@compute @workgroup_size(2, 3) fn clear() { b[0] = 0; }
"""
MODULES = {"k.wgsl": reflect_module(SHADER, {})}


def derive(entries):
    return parse_registry(generate(entries)["registry.json"].decode(), "registry.json")


def test_only_wgsl_is_required():
    text = '{"operations": {"op": {"variants": {"v": {"wgsl": "k.wgsl"}}}}}'
    [variant] = parse_registry(text, "r.json").variants
    assert (variant.id, variant.key, variant.constants) == ("op/v", "k.wgsl#main", {})
    assert variant.workgroup is variant.bindings is variant.uniforms is None


def test_dopplers_registry():
    variants = {variant.id: variant for variant in doppler_corpus()[0].variants}
    assert (len(variants), len({variant.key for variant in variants.values()})) == (302, 296)
    field = variants["rep_penalty/default"].uniforms.fields[2]
    assert (field.name, field.type, field.offset) == ("penalty", "f32", 8)


def test_a_malformed_registry_gets_every_fault_with_its_path():
    text = """{"operations": {
      "a": [],
      "b c": {"baseBindings": [{"index": -1, "type": "storge"}, 5],
        "baseUniforms": {"size": "16", "fields": [{"name": "n", "type": "u32"}]},
        "variants": {
          "v": {"wgls": "k.wgsl", "workgroup": [1, 1.5], "requires": "subgroups"},
          "w": {"wgsl": " ", "entryPoint": 1, "wgslOverrides": {"N": "8"}}}},
      "d": {}}}"""
    with pytest.raises(InputError) as caught:
        parse_registry(text, "r.json")
    faults = caught.value.diagnostics
    assert [(x.line, x.message.replace('$.operations["b c"]', "")) for x in faults] == [
        (2, "$.operations.a must be an object, not a list"),
        (3, '.baseBindings[0].type must be a binding type, not "storge"'),
        (3, ".baseBindings[0].index must be a whole number from 0 up, not -1"),
        (3, ".baseBindings[1] must be an object, not 5"),
        (4, '.baseUniforms.size must be a whole number from 0 up, not "16"'),
        (4, ".baseUniforms.fields[0] has no 'offset'"),
        (6, ".variants.v has no 'wgsl'"),
        (6, ".variants.v.workgroup[1] must be a whole number from 0 up, not 1.5"),
        (6, '.variants.v.requires must be a list, not "subgroups"'),
        (7, '.variants.w.wgsl must be a name, not " "'),
        (7, ".variants.w.entryPoint must be a string, not 1"),
        (7, '.variants.w.wgslOverrides.N must be a finite number or a boolean, not "8"'),
        (8, "$.operations.d has no 'variants'"),
    ]
    assert faults[6].hint == "rename 'wgls' to 'wgsl'"


def test_any_wrong_value_is_an_input_error_or_harmless():
    sound = derive(entries_of({"k.wgsl": SHADER}, [{"WG": 8}])).data

    def mutations(value):
        yield from (None, True, -1, 1.5, "x", [], [None], {}, {"x": None})
        if isinstance(value, dict):
            for key, child in value.items():
                yield {k: v for k, v in value.items() if k != key}
                yield from ({**value, key: changed} for changed in mutations(child))
        elif isinstance(value, list) and value:
            yield from ([changed, *value[1:]] for changed in mutations(value[0]))

    refused = 0
    for data in mutations(sound):
        try:
            registry = parse_registry(json.dumps(data, indent=1), "r.json")
        except InputError as error:
            refused += 1
            assert all(each.message.startswith("$") and each.line for each in error.diagnostics)
        else:
            corrected = parse_registry(correct_registry(registry, MODULES), "r.json")
            assert check_drift(corrected, MODULES) == []
    assert refused > 200


def test_derived_names():
    source = {"k.wgsl": SHADER}
    entries = {
        **entries_of({"dir/Plain.WGSL": SHADER}),
        **entries_of(source, [{"WG": 8}, {"WG": 16}], group="named"),
        **entries_of({"t_f16_8.wgsl": SHADER}, [{"WG": 8}], group="t", params={"wg": 8}),
        **entries_of({"other/t_f16_8.wgsl": SHADER}, group="t", params={"wg": 4}),
    }
    variants = {variant.id: variant for variant in derive(entries).variants}
    assert sorted(variants) == [
        *("dir/Plain/clear", "dir/Plain/default"),
        *("named/WG_16", "named/WG_8", "named/clear_WG_16", "named/clear_WG_8"),
        *("t/f16_8", "t/f16_8_3", "t/f16_8_clear", "t/f16_8_clear_4"),
    ]
    assert variants["named/WG_16"].constants == {"WG": 16}
    assert variants["named/WG_16"].workgroup == [16, 1, 1]
    assert [(b.group, b.index) for b in variants["t/f16_8"].bindings] == [(0, 0), (0, 1), (1, 1)]
    assert variants["t/f16_8_clear"].uniforms is None
    routable = variant_features(entries, None)
    assert {f"{op}/{name}" for op in routable for name in routable[op]} == set(variants)


def test_a_derived_registry_does_not_drift():
    _, sources, _ = doppler_corpus()
    registry = derive(entries_of(sources))
    assert len(registry.variants) >= 296
    assert check_drift(registry, {k: reflect_module(text, {}) for k, text in sources.items()}) == []


def test_correcting_dopplers_registry():
    registry, _, modules = doppler_corpus()
    drifted = {found.variant for found in check_drift(registry, modules)}
    corrected = parse_registry(correct_registry(registry, modules), "r.json")
    assert len(drifted) > 60
    assert check_drift(corrected, modules) == []
    assert correct_registry(corrected, modules) == corrected.text
    ours = ("bindingsOverride", "uniformsOverride", "workgroup", "requires")
    for variant in registry.variants:
        before, after = (
            each.data["operations"][variant.operation]["variants"][variant.name]
            for each in (registry, corrected)
        )
        assert all(after[key] == before[key] for key in before if key not in ours)
        assert after == before or variant.id in drifted


def test_a_correction_keeps_the_users_text():
    text = """{
  "owner": "größe", "ratio": 1.50,
  "operations": {"op": {
    "baseUniforms": {"n": {"type": "f32", "offset": 0, "note": "kept"}},
    "variants": {
      "v": {"wgsl": "k.wgsl", "workgroup": [8,8], "cost": 1e3}
    }
  }}
}
"""
    assert (
        correct_registry(parse_registry(text, "r.json"), MODULES)
        == """{
  "owner": "größe", "ratio": 1.50,
  "operations": {"op": {
    "baseUniforms": {
      "n": {
        "type": "u32",
        "offset": 0,
        "note": "kept"
      },
      "eps": {
        "type": "f32",
        "offset": 4
      }
    },
    "variants": {
      "v": {"wgsl": "k.wgsl", "workgroup": [64, 1, 1], "cost": 1e3, "requires": ["shader-f16"]}
    }
  }}
}
"""
    )
