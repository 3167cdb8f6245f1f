"""Recognising a dialect by its syntax, for `init` and for hints on what is not plain WGSL."""

import posixpath
import re
from collections.abc import Collection, Iterable

from wgslbuild.base.paths import path_fault
from wgslbuild.language.wgsl.lexer import without_comments

NAGA_OIL = "naga_oil"
"""Recognised, but not one of ours."""

# The first match decides. Files with only `#ifdef` and the like suit all three.
_SIGNS = {
    NAGA_OIL: r"^[ \t]*#(?:define_import_path\b|import[ \t]+(?:\"|\w+::))",
    "vello": r"#import\b|^[ \t]*#enable\b",
    "gpp": r"^#[ \t]*(?:elifn?def\b|include[ \t]+[^\"\s])",
    "ggml": r"^[ \t]*#[ \t]*(?:if|elif|include|define|undef)\b|^[ \t]+#",
}
_DIRECTIVE = r"^[ \t]*#[ \t]*[a-z]"
_INCLUDE = r'//.*|#import[ \t]+(\w+)|^[ \t]*#[ \t]*include[ \t]*(?:"([^"\n]+)"|(.+))'
# A statement, a comment, or a value that is more than a name. pygfx writes `{$` and `$$`.
_TEMPLATE = r"\{[%$]|\{#\s|^[ \t]*\$\$ |\{\{(?=[^;{}]*+\}\})[^;{}|(\[]*+[|(\[]"
# None of these is valid WGSL.
_PLACEHOLDER = (
    r"\{\{\s*+[^;{}]++\}\}|\$\{[^{}]*+\}|\$\w*|#?(?<!::)(?<!import )\{\w++\}|@\w++@|##\w++##"
    r"|\b__\w+|%\(\w++\)[sd]|(?<=[(<,=:])\s*+%[sdiuf]\b"
)
# Early drafts of WGSL wrote `stage(compute)`. Such a file should fail, not pass for a fragment.
_ENTRY_POINT = (
    r"@\s*+(?:compute|vertex|fragment)\s*+(?:(?:fn|public)\s|[$#{]|@(?!compute|vertex|fragment)\w)"
    r"|(?:@|\[\[)stage\((?:compute|vertex|fragment)\)"
)
_WESL = r"\w::[\w{*]|@(?:if|elif|else)\b"


def guess_dialect(texts: Collection[str]) -> str | None:
    """Returns the dialect that the texts seem to be in, or `None` for plain WGSL."""
    is_wesl = any(
        re.search(_WESL, without_comments(text)) and not is_template(text) for text in texts
    )
    return guess_preprocessor(texts) or ("wesl" if is_wesl else None)


def guess_preprocessor(texts: Iterable[str]) -> str | None:
    """Returns the preprocessor that the texts seem to use, or `None` if none has a directive."""
    code = "\n".join(without_comments(text) for text in texts if "#" in text)
    for dialect, sign in _SIGNS.items():
        if re.search(sign, code, re.MULTILINE):
            return dialect
    return "gpp" if re.search(_DIRECTIVE, code, re.MULTILINE) else None


def is_template(text: str) -> bool:
    """Whether it has Jinja's tags, or the like, beyond names that `replace` could fill."""
    return bool(re.search(_TEMPLATE, without_comments(text), re.MULTILINE))


def placeholders(text: str) -> list[str]:
    """Lists the placeholders that a host would replace, such as `{{name}}` and `$name`."""
    return list(dict.fromkeys(map(str.strip, re.findall(_PLACEHOLDER, without_comments(text)))))


def count_entry_points(text: str) -> int:
    """Counts entry points, even those whose attributes or names are still placeholders."""
    code = without_comments(text)
    return len(re.findall(_ENTRY_POINT, code)) if re.search(r"\bfn\s", code) else 0


def hint_for_plain_wgsl(line: str, text: str) -> str | None:
    """What to do if the compiler has refused `line` because `text` is in another dialect."""
    line = without_comments(line)
    if re.search(_DIRECTIVE, line):
        dialect = guess_preprocessor([text])
        if dialect == NAGA_OIL:
            return "this is naga_oil's syntax: have a [generator] in wgslbuild.toml expand it"
        return f'WGSL has no preprocessor directives: set dialect = "{dialect}" in wgslbuild.toml'
    holes = placeholders(line)
    if is_template(line) or (holes and is_template(text)):
        return "this is a Jinja tag: move the file to templates/, and name it as a 'template'"
    if holes:
        return (
            f"if the host fills {holes[0]} in, give its value under 'replace';"
            " if it is Jinja, move the file to templates/, and name it as a 'template'"
        )
    if re.search(_WESL, line):
        return 'this is WESL: rename the file to end in .wesl, or set dialect = "wesl"'
    return None


def included_files(text: str) -> frozenset[str]:
    """What any of the preprocessors would include, under any defines."""
    names = (
        f"shared/{imported}.wgsl" if imported else (quoted or bare).strip().replace("\\", "/")
        for imported, quoted, bare in re.findall(_INCLUDE, text, re.MULTILINE)
        if imported or quoted or bare
    )
    return frozenset(name for name in names if not path_fault(posixpath.normpath(name)))


def path_segments(text: str) -> frozenset[str]:
    """The words of WESL's imports and paths, among which are the names of the modules."""
    if "::" not in text:
        return frozenset()
    paths = re.findall(r"\bimport\b[^;]*+|\b\w++\s*+::", without_comments(text))
    return frozenset(re.findall(r"\w+", " ".join(paths)))


def package_modules(text: str) -> frozenset[str]:
    """The files or folders, without an extension, that must be at the top of its WESL package."""
    return frozenset(re.findall(r"\bpackage\s*::\s*\{?\s*(\w+)", without_comments(text)))


def super_depth(text: str) -> int:
    """The most `super::` in one WESL path."""
    runs = re.findall(r"\b(?:super\s*::\s*)+", without_comments(text))
    return max((run.count("super") for run in runs), default=0)
