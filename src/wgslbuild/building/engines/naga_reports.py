"""Reading naga's error reports, which wgpu gives only as text."""

import re

from wgslbuild.language.wgsl.lexer import plain_code

TYPE_CHECKING = False
if TYPE_CHECKING:
    from wgslbuild.building.engines.protocol import Message

# These are compiled on first use, since most kernels have no report.
_BOILERPLATE = (
    r"Validation Error|Caused by:|In wgpuDevice\w+|Shader (?:'' parsing|validation) error:"
)
_OVER_ADAPTER_LIMIT = (
    r"exceeds the max_\w+ limit|Too many bindings|is greater than the maximum"
    r"|must be less or equal to|exceeds device bind group limit|exceeds the limit"
)
_LACKING_FORMAT = r"access to storage textures with format \w+ is not supported"
_LACKING_FEATURE = (
    r"Capabilities(?:\(|::)(\w+)|`(wgpu_\w+)`(?: enable)? extension is not supported"
    r"|Features .*?\((\w+).* are required"
)
# wgpu's own features, as they were written before its present syntax.
_OLDER_SYNTAX = r"unknown [\w ]+: `(push_constant|second_blend_source)`|`(wgpu_\w+)` .* not enabled"
# What WebGPU has and an adapter may not. Other capabilities, such as FLOAT64, are wgpu's own.
_WEBGPU_FEATURES = (
    "texture_external",
    "subgroup",
    "immediates",
    "cube_array_textures",
    "multisampled_shading",
    "shader_float16_in_float32",
    "storage_texture_16bit_norm_formats",
)


def blame_on_adapter(errors: str) -> str | None:
    """Returns why this adapter refuses the code, if another might accept it as WebGPU."""
    if (feature := lacking_feature(errors)) in _WEBGPU_FEATURES:
        return f"its adapter lacks {feature}"
    if re.search(_LACKING_FORMAT, errors):
        return "its adapter lacks a storage texture format"
    if re.search(_OVER_ADAPTER_LIMIT, errors):
        return "the kernel is over its adapter's limits"
    return None


def lacking_feature(errors: str) -> str | None:
    found = re.search(_LACKING_FEATURE, errors)
    return found[found.lastindex or 0].lower() if found else None


def older_syntax(errors: str) -> str | None:
    found = re.search(_OLDER_SYNTAX, errors)
    return found and f"it uses {found[1] or found[2]} as only older versions of wgpu allow"


def read_report(report: str, text: str, entry: str | None = None) -> "Message":
    """Returns a report's words without the source excerpt, and always a place in `text`."""
    lines = (re.sub(_BOILERPLATE, "", line).strip() for line in report.split("\n"))
    prose = (
        line.removeprefix("= ") for line in lines if line and not re.match(r"[\d ]*[│┌·]", line)
    )
    words = ": ".join(dict.fromkeys(prose))
    place = re.search(r"┌─ \w*:(\d+):(\d+)", report)
    if place and int(place[1]) <= text.count("\n") + 1:
        underline = re.search(r"(?m)^ *│ +(\^+)", report)
        line, column, length = int(place[1]), int(place[2]), len(underline[1]) if underline else 0
    else:
        start = _subject(words, plain_code(text), entry)
        line, column, length = text.count("\n", 0, start) + 1, start - text.rfind("\n", 0, start), 0
    return {"severity": "error", "text": words, "line": line, "column": column, "length": length}


def _subject(words: str, code: str, entry: str | None) -> int:
    """The offset of what a report with no place names, or else of an entry point."""
    named = re.search(r"Entry point (\S+) at|Function \[\d+\] '([^']+)'", words)
    function = (named[1] or named[2]) if named else entry
    if function and (head := re.search(rf"\bfn\s+({re.escape(function)})\s*\(", code)):
        argument = re.search(r"Argument (\d+) varying", words)
        return _parameter(code, head.end(), int(argument[1])) if argument else head.start(1)
    mentioned = (rf"\b({re.escape(word)})\b" for word in re.findall(r"['`](\w+)['`]", words))
    for pattern in (*mentioned, r"@\s*(?:compute|vertex|fragment)\b[^{]*?\bfn\s+(\S)"):
        if found := re.search(pattern, code):
            return found.start(1)
    return 0


def _parameter(code: str, start: int, index: int) -> int:
    """The offset of a parameter, in the list that begins at `start`."""
    depth = 0
    for offset, character in enumerate(code[start:], start):
        if index == 0 and not character.isspace():
            return offset
        depth += (character in "(<") - (character in ")>")
        index -= character == "," and depth == 0
    return start
