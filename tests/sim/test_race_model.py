"""Seeded patterns of accesses and barriers, judged by comparing every pair of accesses."""

import itertools
import random

import numpy as np
import pytest

from support.simulation import run
from wgslbuild.running.sim import kernel, races

LANES, GROUPS, CELLS = 4, 5, 20
# Each is WGSL and Python alike.
INDICES = ["g * 4 + l", "g * 4 + l", "g * 4 + (l + 1) % 4", "g * 4", "(g * 4 + l + 4) % 20"]
INDICES += ["l", "l", "3 - l", "l + 4", "0", "(l + g) % 4"]
GUARDS = ["l < 4", "l < 4", "l == 0", "l == 3", "g == 0", "g == 4", "g * 4 + l == 9", "l == g"]
UNIFORM_GUARDS = ["g < 5", "g < 5", "g < 5", "g % 2 == 0", "g > 0"]


def pattern(source, space):
    steps = []
    for _ in range(source.randint(2, 7)):
        if source.random() < 0.4:
            barrier = source.choice([space, space, space, "storage", "workgroup", "return"])
            guard = "g == 1" if barrier == "return" else source.choice(UNIFORM_GUARDS)
            steps.append((barrier, guard, None))
        steps.append((source.choice(["read", "write"]), *map(source.choice, (GUARDS, INDICES))))
    return steps


def as_wgsl(steps, space, same_value=False):
    """Step n is on line n + 1."""
    actions = {
        "read": "sum += cells[{index}];",
        "write": "cells[{index}] = 1;" if same_value else "cells[{index}] = {value} + g * 4 + l;",
        "return": "return;",
    }
    lines = [
        f"if {guard} {{ {actions.get(kind, kind + 'Barrier();')} }}".replace(
            "{index}", str(index)
        ).replace("{value}", str(100 * number + 100))
        for number, (kind, guard, index) in enumerate(steps)
    ]
    storage = "@group(0) @binding(0) var<storage, read_write>"
    declaration = storage if space == "storage" else "var<workgroup>"
    header = (
        f"{declaration} cells: array<u32, {CELLS}>; @compute @workgroup_size({LANES}) fn main("
        "@builtin(local_invocation_index) l: u32, @builtin(workgroup_id) id: vec3u) {"
        "let g = id.x; var sum = 0u; "
    )
    return header + "\n".join(lines) + "}"


def racing_lines(steps, space):
    accesses = []
    for group, lane in itertools.product(range(GROUPS), range(LANES)):
        names, barriers = {"g": group, "l": lane}, 0
        for line, (kind, guard, index) in enumerate(steps, 1):
            if not eval(guard, names):
                continue
            if kind == "return":
                break
            barriers += kind == space
            if index:
                cell = eval(index, names), group if space == "workgroup" else None
                accesses.append((cell, group, lane, barriers, kind, line))
    return {
        frozenset((a[5], b[5]))
        for a, b in itertools.combinations(accesses, 2)
        if a[0] == b[0]
        and "write" in (a[4], b[4])
        and (a[1] != b[1] or (a[2] != b[2] and a[3] == b[3]))
    }


@pytest.mark.parametrize("space", ["storage", "workgroup"])
@pytest.mark.parametrize("batch", [1, 2, GROUPS])
@pytest.mark.parametrize("listed", [0, 2**21], ids=["reads in tables", "reads in a list"])
def test_a_race_is_found_exactly_when_there_is_one(space, batch, listed, monkeypatch):
    monkeypatch.setattr(kernel, "_BATCH_INVOCATIONS", batch * LANES)
    monkeypatch.setattr(races, "_LISTED_LIMIT", listed)
    source, verdicts = random.Random(f"{space}{batch}{listed}"), []
    for _ in range(100):
        steps = pattern(source, space)
        wgsl, expected = as_wgsl(steps, space), racing_lines(steps, space)
        buffers = {"cells": np.zeros(CELLS, np.uint32)}
        findings = run(wgsl, buffers, GROUPS).findings
        reported = {frozenset((f.site.line, f.related[0][0].line)) for f in findings}
        assert reported <= expected, wgsl
        assert bool(reported) == bool(expected), wgsl
        verdicts.append(bool(expected))

        # If all write the same value, only a race with a read is an error.
        findings = run(as_wgsl(steps, space, True), buffers, GROUPS).findings
        has_read = any(steps[line - 1][0] == "read" for pair in expected for line in pair)
        assert any(f.severity == "error" for f in findings) == has_read, wgsl
    assert 5 <= sum(verdicts) <= 95
