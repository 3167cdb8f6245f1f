"""One rule for values: what a case binds, both runtimes bind too, or they say so."""

import re
import warnings
from pathlib import Path

import numpy as np
import pytest

from support.runtimes_out import import_runtime, node, write_out
from support.values import TABLE, source
from support.workspace import Workspace


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    sources = {f"{name}.wgsl": source(row) for name, row in TABLE.items()}
    return write_out(tmp_path_factory.mktemp("out"), sources)


@pytest.fixture(scope="module")
def in_javascript(out):
    values = ", ".join(f"{name}: {row.javascript or row.python}" for name, row in TABLE.items())
    body = f"""const {{ getKernel }} = await import("./js/index.js");
    const results = {{}};
    for (const [name, value] of Object.entries({{ {values} }})) {{
      const warned = [];
      console.warn = (message) => warned.push(message);
      const {{ v }} = getKernel(`${{name}}.wgsl#main`).bindings;
      const pack = () => Buffer.from(v.pack(value)).toString("hex");
      results[name] = [await attempt(() => pack() && pack()), warned];
    }}
    return results;"""
    return node(out, body)


@pytest.fixture(scope="module")
def kernels(out):
    return import_runtime(out).KERNELS


def in_python(packer, row):
    value = eval(row.python, {"np": np})
    with warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        try:
            packer.pack(value)
            result = packer.pack(value).hex()
        except ValueError as error:
            result = {"error": str(error)}
    return result, [str(warning.message) for warning in warned]


@pytest.mark.parametrize("name", TABLE)
def test_both_runtimes(name, kernels, in_javascript):
    row = TABLE[name]
    expected = row.warned or (None if row.only_in_cases else row.stored)
    packer = kernels[f"{name}.wgsl#main"].bindings["v"]
    for result, warned in in_javascript[name], in_python(packer, row):
        if expected is None:
            assert result["error"].startswith("v")
        else:
            assert result == expected.hex()
        assert len(warned) == bool(row.warned)


def test_the_warning_names_a_form_for_each_meaning(out, in_javascript):
    (message,) = in_javascript["uint8"][1]
    assert "new DataView(" in message and "Uint32Array.from(" in message
    packer = import_runtime(out).KERNELS["uint8.wgsl#main"].bindings["v"]
    (message,) = in_python(packer, TABLE["uint8"])[1]
    assert ".tobytes()" in message and ".astype(np.uint32)" in message


@pytest.fixture(scope="module")
def in_cases(tmp_path_factory):
    """The errors by row. A kernel leaves its buffer alone, so a case must expect what it bound."""
    workspace = Workspace(tmp_path_factory.mktemp("cases"))
    table = '[kernel.{0}]\nsource = "{0}.wgsl"\ncases = "cases/{0}.py"\n'
    workspace.write("wgslbuild.toml", "".join(map(table.format, TABLE)))
    for name, row in TABLE.items():
        stored = (row.stored or bytes(16 if row.type == "vec4f" else 4))[: row.size]
        case = f"dict(workgroups=1, inputs=dict(v={row.python}), expected=dict(v={stored!r}))"
        workspace.write(f"cases/{name}.py", f"import numpy as np\ndef test_it(): return {case}")
        workspace.write(f"kernels/{name}.wgsl", source(row))
    result = workspace.run("test", "--json", "--engine", "sim", "-j", "1")
    errors = [d for d in result.diagnostics if d["severity"] == "error"]
    assert result.counts["passed"] == len(TABLE) - len(errors), result.out
    return {Path(error["file"]).stem: error["message"] for error in errors}


@pytest.mark.parametrize("name", TABLE)
def test_cases(name, in_cases):
    if TABLE[name].stored:
        assert name not in in_cases
    else:
        assert re.search(r": '?v(\.at|')? (must|has|holds) ", in_cases[name])
