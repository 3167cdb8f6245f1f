"""Our dialect against npm's `@huggingface/jinja`, which the Hub's loader renders with."""

import json
import os
import random
import subprocess

import pytest

import needs
from support import hub_generator as generate
from support.hub_packages import rendering
from wgslbuild.base.diagnostics import InputError

CASES = int(os.environ.get("WGSLBUILD_DIFFERENTIAL_CASES", "2000"))
ENGINE = """
import { readFileSync } from "node:fs";
import { Template } from "@huggingface/jinja";
const { context, templates } = JSON.parse(readFileSync(0, "utf8"));
const results = templates.map((text) => {
  try {
    return Buffer.from(new Template(text).render(context)).toString();
  } catch {
    return null;
  }
});
process.stdout.write(JSON.stringify(results));
"""


def theirs(templates):
    done = subprocess.run(
        [needs.program("node", "nodejs"), "--input-type=module", "-e", ENGINE],
        cwd=needs.npm_packages("@huggingface/jinja@0.5.10"),
        input=json.dumps({"context": generate.CONTEXT, "templates": templates}).encode(),
        capture_output=True,
        check=True,
    )
    return json.loads(done.stdout)


def ours(template):
    try:
        return rendering(template, generate.CONTEXT).text
    except InputError:
        return None


def an_expression(rng):
    return f"{{{{ {generate.expression(rng)} }}}}"


def a_mistake(rng):
    return generate.mistyped(rng, rng.choice([an_expression, generate.template])(rng))


@pytest.mark.parametrize("make", [an_expression, generate.template, a_mistake])
def test_generated_text_renders_alike(make):
    rng = random.Random(make.__name__)
    bodies = [make(rng) for _ in range(CASES)]
    templates = [generate.PRELUDE + body for body in bodies]
    expected = theirs(templates)
    rendered = sum(result is not None for result in expected)
    assert CASES / 5 < rendered < CASES, "both outcomes must be exercised"
    results = zip(bodies, expected, map(ours, templates), strict=True)
    differences = [result for result in results if result[1] != result[2]]
    assert not sorted(differences, key=lambda result: len(result[0]))[:10]
