"""Results that depend on the order of atomic operations, and algorithms that allow any order."""

import numpy as np
import pytest

from support.simulation import run


def findings(body, size=16, groups=1):
    wgsl = f"""enable subgroups; @group(0) @binding(0) var<storage, read_write> y: array<u32>;
    @group(0) @binding(1) var<storage, read_write> all: array<atomic<u32>>;
    var<workgroup> ours: array<atomic<u32>, {size}>; var<workgroup> list: array<u32, {size}>;
    @compute @workgroup_size({size})
    fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) l: u32) {{
      let i = id.x; {body}
    }}"""
    y = np.zeros(size * groups, np.uint32)
    return run(wgsl, {"y": y, "all": y}, groups).findings


TOTAL = "atomicAdd(&ours[0], i); {} y[i] = atomicLoad(&ours[0]);"
APPEND = """if l == 0u {{ atomicStore(&ours[0], 0u); }} {}
    list[atomicAdd(&ours[0], 1u)] = i; workgroupBarrier();
    if l == 0u {{ atomicMax(&all[0], atomicLoad(&ours[0])); }}"""


@pytest.mark.parametrize(
    ("body", "size", "groups"),
    [
        (TOTAL.format(""), 16, 3),
        ("atomicStore(&ours[l], i + 1u); y[i] = atomicLoad(&ours[l ^ 1u]);", 16, 1),
        ("atomicStore(&all[0], i);", 1, 4),
        ("atomicStore(&all[0], atomicLoad(&all[0]) + 1u);", 16, 1),
        (
            "if i == 0u { atomicStore(&all[0], 0u); } storageBarrier(); atomicAdd(&all[0], 1u);",
            8,
            2,
        ),
        ("atomicAdd(&all[0], 1u); if i == 0u { y[0] = atomicLoad(&all[0]); }", 1, 3),
        ("y[i] = atomicAdd(&all[0], i);", 16, 1),
        ("let old = atomicLoad(&all[0]); atomicCompareExchangeWeak(&all[0], old, old + 1u);", 8, 1),
        ("atomicAdd(&ours[0], subgroupAdd(0u) + 1u); y[i] = atomicLoad(&ours[0]);", 64, 1),
    ],
)
def test_an_order_that_shows(body, size, groups):
    assert [(f.code, f.severity) for f in findings(body, size, groups)] == [
        ("atomic-order", "warning")
    ]


@pytest.mark.parametrize(
    "body",
    [
        TOTAL.format("workgroupBarrier();"),
        APPEND.format("workgroupBarrier();"),
        "atomicStore(&all[i], i); y[i] = atomicLoad(&all[i]);",
        "if i % 3u == 0u { y[atomicAdd(&all[0], 1u)] = i; }",
        "y[i] = atomicAdd(&all[i % 3u], 1u);",
        "let at = atomicAdd(&all[0], i % 2u); if i % 2u == 1u { y[at] = i; }",
        "y[i] = atomicExchange(&all[i % 3u], i);",
        "if atomicAdd(&all[0], 1u) == 47u { atomicStore(&all[1], 7u); }",
        """loop { let old = atomicLoad(&all[0]);
          let sum = bitcast<u32>(bitcast<f32>(old) + 0.1 * f32(i));
          if atomicCompareExchangeWeak(&all[0], old, sum).exchanged { break; } }""",
        "if i >= 16u { while atomicLoad(&all[i - 16u]) == 0u {} } atomicStore(&all[i], i + 1u);",
    ],
)
def test_any_order_will_do(body):
    assert findings(body, groups=3) == []


def test_both_operations_and_both_results_are_named():
    (finding,) = findings(APPEND.format(""))
    assert finding.site.text == "atomicAdd(&ours[0], 1u)"
    assert [site.text for site, _ in finding.related] == ["atomicStore(&ours[0], 0u)"]
    assert finding.message.startswith("`all[0]` is 16 or ")
    assert "workgroupBarrier()" in finding.hint
