"""`js/kernels.js`: every entry point as a named export that holds its own WGSL.

A bundler keeps the exports that an application imports and drops the rest. The kernels are spread
over a few chunk modules. One module for all would be rewritten, and minified, whole after every
edit; one for each, with its types, would triple the files that every build writes and checks.
"""

import hashlib
import json
import re
from collections import Counter
from typing import NamedTuple

from wgslbuild.building.runtimes.rendering import render
from wgslbuild.building.runtimes.signatures import Definition
from wgslbuild.language.wgsl.facts import ManifestEntry

CHUNKS_FOLDER = "js/kernels/"

_KERNELS_PER_CHUNK = 32
_MAX_CHUNKS = 64
_NOT_IN_NAMES = re.compile(r"\W")
_RESERVED_WORDS = frozenset(
    """__proto__ arguments await break case catch class const continue debugger default delete do
    else enum eval export extends false finally for function globalThis if implements import in
    instanceof interface let new null package private protected public return static super switch
    this throw true try typeof undefined var void while with yield""".split()  # noqa: SIM905
)


class Export(NamedTuple):
    """One entry point's part of a chunk module."""

    name: str
    key: str
    """Quoted."""
    kernel: str
    kernel_hash: int
    digest: str
    facts: str
    tables: tuple[str, ...]
    """Its signature and structs as JSON. The same strings as in its listing, so stored once."""


def export_of(key: str, entry: ManifestEntry, facts: str, tables: list[Definition]) -> Export:
    kernel, rows = entry["kernel"], tuple([definition.json for definition in tables])
    # source.js finds a kernel's chunk by the same hash.
    kernel_hash = hashlib.sha256(kernel.encode()).digest()[0]
    name = export_name(kernel, entry["entry"])
    return Export(name, key, kernel, kernel_hash, entry["digest"], facts, rows)


def export_name(kernel: str, entry: str) -> str:
    """`norm/rms.wgsl#main` is `norm_rms`, and `matmul.wgsl#vec4` is `matmul__vec4`."""
    stem = kernel[: -len(".wgsl")] if kernel.lower().endswith(".wgsl") else kernel
    name = _NOT_IN_NAMES.sub("_", stem if entry == "main" else f"{stem}__{entry}")
    if not name.isidentifier():
        name = "".join([letter if f"_{letter}".isidentifier() else "_" for letter in name])
        name = name if name.isidentifier() else f"_{name}"
    return f"{name}_" if name in _RESERVED_WORDS else name


def split_into_chunks(kernels: list[Export]) -> list[list[Export]]:
    """Splits by a hash of the kernel's name, so that adding one kernel seldom moves the others."""
    count = 1
    while count < _MAX_CHUNKS and count * _KERNELS_PER_CHUNK < len(kernels):
        count *= 2
    chunks: list[list[Export]] = [[] for _ in range(count)]
    uses = Counter([kernel.name for kernel in kernels])
    for kernel in kernels:
        # If keys share a name, none gets it. Otherwise adding a file could change what an import
        # means.
        if uses[kernel.name] > 1:
            suffix = hashlib.sha256(kernel.key.encode()).hexdigest()[:8]
            kernel = kernel._replace(name=f"{kernel.name}${suffix}")
        chunks[kernel.kernel_hash % count].append(kernel)
    return chunks


def chunk_module(chunk: tuple[int, tuple[Export, ...], tuple[str, ...]]) -> dict[str, bytes]:
    """Writes a chunk's module from its number, exports and WGSL.

    Its own names start with `$`, as no export does.
    """
    number, kernels, sources = chunk
    parts = [render("chunk.js")]
    variables: dict[str, str] = {}
    for kernel, source in zip(kernels, sources, strict=True):
        if kernel.kernel not in variables:
            variables[kernel.kernel] = f"${kernel.name}$wgsl"
            parts.append(f"const {variables[kernel.kernel]} = `{_escaped(source)}`;\n")
        tables = ",\n".join(kernel.tables)
        parts.append(
            f"export const {kernel.name} = /* @__PURE__ */ $define(\n"
            f'  {kernel.key}, "{kernel.digest}",\n  {kernel.facts},\n'
            f"  {{\n{tables}\n  }},\n  {variables[kernel.kernel]},\n);\n"
        )
    # Part by part: one letter outside ASCII would slow the joining and encoding of all the rest.
    return {f"{CHUNKS_FOLDER}{number}.js": b"\n".join(map(str.encode, parts))}


def read_chunk(text: str) -> dict[str, tuple[str, str]]:
    """The digest and WGSL by key. Raises `ValueError` or `LookupError` if this is no chunk."""
    if "defineKernel" not in text:
        raise ValueError("not a chunk")
    pattern = (
        r"^const (\S+) = `((?:[^`\\]|\\.)*+)`;$"
        r'|^export const [^\n]*\n  ("[^\n]*"), "(\w+)",\n.*?\n  \},\n  (\S+),\n\);$'
    )
    sources, exports = {}, {}
    for variable, literal, key, digest, used in re.findall(pattern, text, re.M | re.S):
        if variable:
            sources[variable] = re.sub(r"\\(.)", r"\1", literal)
        else:
            exports[json.loads(key)] = digest, sources[used]
    return exports


def index_modules(chunks: tuple[tuple[tuple[str, str], ...], ...]) -> dict[str, str]:
    """Writes the indexes from each chunk's names and quoted keys.

    They change only as entry points come and go.
    """
    exports = [
        f'export {{ {", ".join([name for name, _ in chunk])} }} from "./kernels/{number}.js";'
        for number, chunk in enumerate(chunks)
    ]
    types = [
        f"export const {name}: $Kernel<$Signatures[{key}]>;"
        for name, key in sorted([export for chunk in chunks for export in chunk])
    ]
    imports = [f'  () => import("./kernels/{number}.js"),' for number in range(len(chunks))]
    return {
        "js/kernels.js": render("kernels.js", exports="\n".join(exports)),
        "js/kernels.d.ts": render("kernels.d.ts", types="\n".join(types)),
        "js/all-wgsl.js": render("all-wgsl.js", imports="\n".join(imports)),
    }


def _escaped(text: str) -> str:
    """Escapes text for a template literal.

    Normalised WGSL has no carriage return, which one would drop.
    """
    if "$" in text or "`" in text or "\\" in text:
        return text.replace("\\", "\\\\").replace("`", "\\`").replace("${", "\\${")
    return text
