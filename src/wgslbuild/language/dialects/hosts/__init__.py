"""WGSL in the strings of a host program. No host code is run."""

import posixpath

_ENDINGS = {
    "javascript": ".js .mjs .cjs .jsx .ts .mts .cts .tsx",
    "rust": ".rs",
    "c++": ".c .cc .cpp .cxx .c++ .h .hh .hpp .hxx .inl .ipp .m .mm .cu",
    "python": ".py .pyw",
}
_LANGUAGES = {ending: name for name, endings in _ENDINGS.items() for ending in endings.split()}


def host_language(file: str) -> str | None:
    return _LANGUAGES.get(posixpath.splitext(file)[1].lower())


def split_source(source: str) -> tuple[str, str]:
    """The file and the string of `app.js#blur`. The string is empty if it names none."""
    file, _, string = source.rpartition("#")
    is_string = host_language(file) and "/" not in string and "." not in string
    return (file, string) if is_string else (source, "")


def names_strings(source: str) -> bool:
    """Whether it is a host file, a glob of them, or a string in one."""
    return host_language(split_source(source)[0]) is not None
