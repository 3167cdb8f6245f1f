"""Directives that the real preprocessor reads in a way that nobody would intend."""

import re

from wgslbuild.language.dialects.preprocessor.settings import GGML, GPP, VELLO, PreprocessorSettings

Trap = tuple[str, str]
"""A message and a hint."""

_NAME_AND_MORE = re.compile(r"[(!]|\w+(?:[=;,&|]|/[/*])")
_OWN_LINE = "put it on a line of its own"


def in_placement(
    rules: PreprocessorSettings, name: str, before: str, is_conditional: bool
) -> Trap | None:
    """Finds a trap in where a directive stands.

    `before` is the text between the start of the line and the `#`.
    """
    if rules is not VELLO:
        return None
    if not before.strip():
        if name == "enable" and before:
            return "vello leaves an indented #enable as a comment", "start the line with it"
    elif name == "import":
        if is_conditional:
            return "vello keeps the text before #import even in a branch not taken", _OWN_LINE
    elif name not in rules.directives:
        return f"vello never gets past '#{name}'", "remove the '#', or put it in a // comment"
    return None


def in_arguments(rules: PreprocessorSettings, name: str, rest: str) -> Trap | None:
    """Finds a trap in a directive's arguments.

    `rest` is all of the line after the directive's name.
    """
    words = rest.strip()
    if rules is GPP and (trap := _refused_by_gpp(name, rest)):
        return trap
    if name == "else" and words.startswith("if"):
        return f"{rules.name} ignores the condition after #else", _OWN_LINE
    if rules is VELLO and name in ("else", "endif") and words and not words.startswith("/"):
        return f"vello drops the text after #{name}", _OWN_LINE
    if not name.endswith(("def", "define")):
        return None
    first, *others = words.split()
    if name == "define" and re.match(r"\w+\(", first):
        hint = "write a function instead: this #define has no effect"
        return f"{rules.name} has no macros with parameters", hint
    if name != "define" and rules is not GGML:
        whole = rest.lstrip() if rules is GPP else words
        if whole != first:
            return f"{rules.name} reads all of '{whole}' as the name", "end the line after the name"
    if name != "define" and others and others[0].startswith(("&&", "||")):
        return f"#{name} reads only the first name", "test one name at a time"
    if _NAME_AND_MORE.match(first):
        hint = "write the bare name, and a space before anything that follows"
        return f"{rules.name} reads all of '{first}' as the name", hint
    return None


def _refused_by_gpp(name: str, rest: str) -> Trap | None:
    if re.match(r"\t| \s*\S+\t" if name == "define" else r"\t", rest):
        return "gpp does not split a directive at a tab", "use a space"
    if name in ("else", "endif") and rest.strip():
        return f"gpp refuses any text after #{name}", _OWN_LINE
    if name == "include" and (rest.endswith((" ", "\t")) or '"' in rest):
        return f"gpp reads all of '{rest.lstrip()}' as the file's name", "write the bare name"
    return None
