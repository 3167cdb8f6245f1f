"""Proposing a config for a repository that already has shaders."""

import json
import os
import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple

from wgslbuild.base.diagnostics import InputError, plural
from wgslbuild.base.paths import is_wesl, path_fault
from wgslbuild.inputs.db.files import Files
from wgslbuild.language.dialects.detect import (
    NAGA_OIL,
    guess_dialect,
    included_files,
    package_modules,
    path_segments,
    super_depth,
)
from wgslbuild.language.wgsl.entry_points import find_entry_points

_ENDINGS = (".wgsl", ".wesl")
_PACKAGES = "node_modules"


class Proposal(NamedTuple):
    config: str
    findings: list[str]
    """What was seen, a line for each folder."""


def propose_config(root: str) -> Proposal | None:
    """`None` if there are no shaders."""
    files = Files(root)
    texts = {name: _text(files, name) for name in _shader_files(files)}
    if not texts:
        return None
    needed = {name: _search_folders(files, name, text) for name, text in texts.items()}
    folders = _by_folder(files, needed)
    # A file that includes its neighbours needs its own folder listed, even inside another.
    searched = [*folders]
    for name, options in needed.items():
        if options and max(filter(name.startswith, searched), key=len) not in options:
            searched.append(options[0])
    dialects = {
        folder: guess_dialect([texts[name] for name in names if not is_wesl(name)])
        for folder, names in folders.items()
    }
    # Kernels are named from a single folder, or else from the project.
    base = "" if len(searched) > 1 else searched[0]
    lines = ["# Proposed by `wgslbuild init`, from the shaders that it found.", ""]
    ours = {dialect for dialect in dialects.values() if dialect and dialect != NAGA_OIL}
    if len(ours) == 1:
        lines.append(f"dialect = {_quote(*ours)}")
    if ours - {"wesl"}:
        lines += [
            "# A file is built with no defines until its variants are listed, here or in JSON:",
            '# variants = [{ source = "a.wgsl", output = "a_f16.wgsl", params = { F16 = true } }]',
        ]
    if "wgpu" in _text(files, "Cargo.toml"):
        lines += ["# If the shaders run only on native wgpu, let its compiler judge them:"]
        lines += ['# engine = "naga"']
    lines += _ignore_setting(files, texts, folders, dialects, searched, base)
    named = [folder.rstrip("/") or "." for folder in searched]
    lines += ["", "[paths]", f"kernels = {_quote(named[0]) if len(named) == 1 else _list(named)}"]
    lines.append('releases = "releases"')
    for folder, dialect in dialects.items():
        if len(ours) > 1 and dialect in ours:
            lines += ["", f"[kernel.{_quote(folder.rstrip('/'))}]"]
            lines += [f"source = {_quote(_literal(folder) + '**')}", f"dialect = {_quote(dialect)}"]
    lines += _wesl_settings(files, texts, folders)
    findings = [_finding(folder, folders[folder], dialects[folder]) for folder in folders]
    return Proposal(re.sub("\n{3,}", "\n\n", "\n".join(lines) + "\n"), findings)


def _shader_files(files: Files) -> list[str]:
    listed = files.git(files.root, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    names: Iterable[str] = (
        os.fsdecode(listed).split("\0") if listed else files.walk(files.root, _is_own)
    )
    return sorted(
        name
        for name in set(names)
        if name.lower().endswith(_ENDINGS)
        and not name.startswith("out/")
        and not any(part == _PACKAGES or part[:1] == "." for part in name.split("/"))
        and not path_fault(name)
        and files.type_of(name) == "file"
    )


def _is_own(folder: str) -> bool:
    return posixpath.basename(folder) != _PACKAGES


def _text(files: Files, name: str) -> str:
    try:
        return files.text(name)
    except InputError:  # the build says what is wrong with it
        return ""


def _folders_above(name: str) -> list[str]:
    """Each with a final `/`, from the project's own, which is the empty string."""
    return ["", *(name[: slash.end()] for slash in re.finditer("/", name))]


def _search_folders(files: Files, name: str, text: str) -> list[str]:
    """The folders above a file from which its includes and imports resolve, the likeliest first.

    Empty if the file gives no clue.
    """
    above, depth = _folders_above(name), super_depth(text)
    wanted = [[file] for file in included_files(text)]
    wanted += ([top, *(top + end for end in _ENDINGS)] for top in package_modules(text))
    found = {
        folder: sum(any(files.type_of(folder + path) for path in paths) for paths in wanted)
        for folder in reversed(above[: len(above) + 1 - depth])
    }
    most, usual = max(found.values(), default=0), _home(files, name)
    best = [folder for folder in found if found[folder] == most and (most or depth > 1)]
    return sorted(best, key=lambda folder: folder != usual)


def _by_folder(files: Files, needed: dict[str, list[str]]) -> dict[str, list[str]]:
    """The outermost folders that hold shaders. `needed` has each one's `_search_folders`."""
    anchors = tuple({options[0] for options in needed.values() if options})
    folders = {*anchors, *(_home(files, name) for name in needed if not name.startswith(anchors))}
    grouped: dict[str, list[str]] = {}
    for name in needed:
        outermost = next(folder for folder in _folders_above(name) if folder in folders)
        grouped.setdefault(outermost, []).append(name)
    return grouped


def _home(files: Files, name: str) -> str:
    """A file's kernels folder, going by its path alone."""
    above = _folders_above(name)
    if above[1:2] == ["kernels/"]:
        return "kernels/"
    crates = (folder for folder in above if is_wesl(name) and _crate_of(files, folder))
    return next(crates, above[-1])


def _crate_of(files: Files, folder: str) -> str | None:
    """The name of the Rust crate whose `src` this is. WESL's paths start there, as Bevy's do."""
    if not f"/{folder}".endswith("/src/"):
        return None
    name = re.search(r'^name\s*=\s*"([\w-]+)"', _text(files, f"{folder[:-4]}Cargo.toml"), re.M)
    return name[1].replace("-", "_") if name else None


def _ignore_setting(
    files: Files,
    texts: dict[str, str],
    folders: dict[str, list[str]],
    dialects: dict[str, str | None],
    searched: list[str],
    base: str,
) -> list[str]:
    reasons = {
        "Not part of the repository's shaders.": [
            name for folder in folders for name in _strays(files, folder, texts)
        ],
        "No entry point. If the host joins one to a kernel, name it in that kernel's `prepend`.": (
            _unused(searched, texts)
        ),
        "Written for naga_oil. A [generator] can expand them.": [
            name
            for folder in folders
            for name in folders[folder]
            if dialects[folder] == NAGA_OIL and guess_dialect([texts[name]])
        ],
    }
    lines = []
    for reason, names in reasons.items():
        if names:
            lines.append(f"  # {reason}")
        lines += (f"  {_quote(_literal(name.removeprefix(base)))}," for name in names)
    return ["ignore = [", *lines, "]"] if lines else []


def _strays(files: Files, folder: str, shaders: Iterable[str]) -> list[str]:
    """Files that a build would pick up but should not, such as shaders that git ignores."""
    wanted = {*shaders, *(above for name in shaders for above in _folders_above(name))}
    seen = []

    def enter(inner: str) -> bool:
        if not _is_own(inner):
            seen.append(f"{folder}{inner}/")
        return _is_own(inner)

    inside = [folder + name for name in files.walk(files.path(folder[:-1] or "."), enter)]
    packages = {posixpath.dirname(name) for name in inside if name.endswith(".wgsl.jinja")}
    for name in inside:
        # A web app's manifest would be taken for a package's.
        is_foreign = name.endswith("/manifest.json") and posixpath.dirname(name) not in packages
        if is_foreign or name.lower().endswith(_ENDINGS):
            seen.append(name)
    outermost = (
        next((part for part in (*_folders_above(name), name) if part not in wanted), "")
        for name in seen
    )
    return sorted(
        {name.rstrip("/") for name in outermost if name and not path_fault(name.rstrip("/"))}
    )


def _unused(searched: list[str], texts: dict[str, str]) -> list[str]:
    """Files with no entry point that a build would not recognise as fragments."""
    included = {
        posixpath.normpath(max(filter(name.startswith, searched), key=len) + file)
        for name, text in texts.items()
        for file in included_files(text)
    }
    segments = {segment for text in texts.values() for segment in path_segments(text)}
    return [
        name
        for name, text in texts.items()
        if text
        and not (is_wesl(name) or find_entry_points(text) or included_files(text))
        and name not in included
        and posixpath.basename(name)[:-5] not in segments
    ]


def _wesl_settings(files: Files, texts: dict[str, str], folders: Iterable[str]) -> list[str]:
    lines = []
    crates = {crate: folder for folder in folders if (crate := _crate_of(files, folder))}
    if crates and any(map(is_wesl, texts)):
        lines += ["", "[wesl.packages]"]
        lines += (f"{_quote(name)} = {_quote(path[:-1])}" for name, path in crates.items())
    code = "\n".join(text for name, text in texts.items() if is_wesl(name))
    if constants := sorted(set(re.findall(r"\bconstants::(\w+)", code))):
        lines += ["", "# Give each the value that the host gives it.", "[wesl.constants]"]
        lines += (f"# {name} = 1" for name in constants)
    return lines


def _finding(folder: str, names: list[str], dialect: str | None) -> str:
    seen = ["WESL"] if any(map(is_wesl, names)) else []
    if not all(map(is_wesl, names)):
        seen.append(f"dialect {dialect}" if dialect else "plain WGSL")
    return f"found {plural(len(names), 'shader')} in {folder or './'}: {' and '.join(seen)}"


def _literal(path: str) -> str:
    """A glob that matches only this path."""
    return re.sub(r"[*?\[]", r"[\g<0>]", path)


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _list(items: Iterable[str]) -> str:
    return "".join(["[\n", *(f"  {_quote(item)},\n" for item in items), "]"])
