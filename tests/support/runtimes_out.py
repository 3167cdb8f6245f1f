"""An out/ folder made without compilers, and running code against it in Node and in Python."""

import functools
import hashlib
import importlib.util
import itertools
import json
import subprocess
import sys

import needs
from wgslbuild.building.outputs.entries import make_entry
from wgslbuild.building.outputs.interface import interface_digest
from wgslbuild.building.outputs.tables import runtime_groups
from wgslbuild.building.runtimes.generate import FileGroup
from wgslbuild.building.runtimes.rendering import fixed_files
from wgslbuild.building.runtimes.routes import route_files
from wgslbuild.inputs.project.registry import parse_registry
from wgslbuild.language.wgsl.reflection import reflect_module
from wgslbuild.language.wgsl.structs import structs_reached

_serial = itertools.count()


def entries_of(sources, constant_sets=(), **extra):
    """Manifest entries for `{kernel: text}`."""
    entries = {}
    for kernel, text in sources.items():
        module = reflect_module(text, {"*": constant_sets})
        for name, facts in module["entries"].items():
            entries[f"{kernel}#{name}"] = {
                **facts,
                **extra,
                "kernel": kernel,
                "entry": name,
                "digest": hashlib.sha256(f"{text}\n@@entry:{name}".encode()).hexdigest(),
                "structs": structs_reached(facts["bindings"], module["structs"]),
            }
    for entry in entries.values():
        entry["interfaceDigest"] = interface_digest(entry)
    return entries


def generate(entries, sources=None, registry=None, rules=()):
    """A kernel with no text in `sources` gets an empty one."""
    texts = {entry["kernel"]: "" for entry in entries.values()} | (sources or {})
    made = [make_entry(entry, {}, derive=registry is None) for entry in entries.values()]
    files = dict(fixed_files())
    for group in (FileGroup(route_files, rules), *runtime_groups(made, texts, registry)):
        files |= group.files()
    return files


def write_out(out, sources, entries=None, registry=None, rules=()):
    files = generate(entries or entries_of(sources), sources, registry, rules)
    files.update({f"wgsl/{kernel}": text.encode() for kernel, text in sources.items()})
    for path, data in files.items():
        (out / path).parent.mkdir(parents=True, exist_ok=True)
        (out / path).write_bytes(data)
    return out


@functools.cache
def doppler_corpus():
    """Doppler's registry, the text of the kernels that it names, and their modules' facts."""
    root = needs.doppler() / "src"
    path = root / "config/kernels/registry.json"
    registry = parse_registry(path.read_text(encoding="utf-8"), "registry.json")
    sources, sets = {}, {}
    for variant in registry.variants:
        sources[variant.wgsl] = (root / "gpu/kernels" / variant.wgsl).read_text(encoding="utf-8")
        sets.setdefault(variant.wgsl, {}).setdefault(variant.entry, []).append(variant.constants)
    return registry, sources, {k: reflect_module(text, sets[k]) for k, text in sources.items()}


def node(folder, body, given=None):
    """What an async function body returns. It sees `given`, and `attempt(f)` for its errors."""
    script = folder / f"script{next(_serial)}.mjs"
    script.write_text(
        'import { readFileSync } from "node:fs";\n'
        'const given = JSON.parse(readFileSync(0, "utf8"));\n'
        "const attempt = async (f) => {\n"
        "  try { return await f(); } catch (error) { return { error: error.message }; }\n"
        "};\n"
        f"console.log(JSON.stringify(await (async () => {{\n{body}\n}})() ?? null));\n",
        encoding="utf-8",
    )
    result = subprocess.run(
        [needs.program("node", "nodejs"), script],
        input=json.dumps(given),
        capture_output=True,
        encoding="utf-8",
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def import_runtime(out):
    """The generated package, under a name of its own so that builds do not mix."""
    name = f"wgsl_kernels_{next(_serial)}"
    spec = importlib.util.spec_from_file_location(name, out / "python/wgsl_kernels/__init__.py")
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
