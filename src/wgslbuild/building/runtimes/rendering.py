"""The runtimes' fixed files and templates, and how users' text is written into them."""

import functools
import json
import os
import re
from collections.abc import Iterator
from string import Template

PYTHON_PACKAGE = "python/wgsl_kernels"

_HERE = os.path.dirname(__file__)
# Our own commands use these too, so that they cannot disagree with the runtime.
_SHARED_MODULES = {
    "matcher.py": "../routing/matcher.py",
    "_codecs.py": "codecs.py",
    "_grid.py": "grid.py",
}
_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False)

to_json = _ENCODER.encode
quote = json.encoder.encode_basestring
"""A JSON string, which is also a JavaScript, TypeScript and Python string."""


@functools.cache
def fixed_files() -> dict[str, bytes]:
    """What is the same for every project, by its path under out/."""
    files = dict(_tree(os.path.join(_HERE, "assets", "js"), "js"))
    files.update(_tree(os.path.join(_HERE, "assets", "python"), PYTHON_PACKAGE))
    for name, source in _SHARED_MODULES.items():
        files[f"{PYTHON_PACKAGE}/{name}"] = _read(os.path.join(_HERE, source))
    return files


def render(template: str, **values: str) -> str:
    text = _template(template).substitute(values)
    # These two end a line for older JavaScript parsers. They can stand only inside strings.
    return text.replace("\u2028", "\\u2028").replace("\u2029", "\\u2029")


def render_js(template: str, json_text: str) -> str:
    """A module around a JSON value."""
    return render(template, json=js_literal(json_text).rstrip())


def js_literal(json_text: str) -> str:
    """In a literal, a plain `__proto__` key would not be data."""
    if '"__proto__":' not in json_text:
        return json_text
    return re.sub(r'(?<!\\)"__proto__":', '["__proto__"]:', json_text)


def json_block(items: list[str], indent: str, brackets: str = "[]") -> str:
    """A list or an object with one item on each line. `indent` is that of its closing bracket."""
    if not items:
        return brackets
    inner = f",\n{indent}  ".join(items)
    return f"{brackets[0]}\n{indent}  {inner}\n{indent}{brackets[1]}"


@functools.cache
def _template(name: str) -> Template:
    return Template(_read(os.path.join(_HERE, "templates", f"{name}.tmpl")).decode())


def _tree(folder: str, prefix: str) -> Iterator[tuple[str, bytes]]:
    for name in sorted(os.listdir(folder)):
        if name == "internal":
            yield from _tree(os.path.join(folder, name), f"{prefix}/{name}")
        elif name.endswith((".js", ".ts", ".json", ".py", ".typed")):
            yield f"{prefix}/{name}", _read(os.path.join(folder, name))


def _read(path: str) -> bytes:
    """Reads an asset with LF line ends, whatever the checkout that we were installed from."""
    with open(path, "rb", buffering=0) as file:
        return file.read().replace(b"\r\n", b"\n")
