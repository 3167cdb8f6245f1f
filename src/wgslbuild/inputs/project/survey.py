"""Proposing a config for a repository that already has a project."""

import functools
import json
import posixpath
import re
from collections.abc import Callable, Collection, Container, Iterable, Iterator
from typing import NamedTuple

from wgslbuild.base.diagnostics import InputError, plural
from wgslbuild.base.paths import is_wesl, path_fault
from wgslbuild.inputs.db.files import Files
from wgslbuild.inputs.db.lookout import Lookout, rough_text
from wgslbuild.inputs.db.records import DEFAULT_CACHE
from wgslbuild.inputs.project.config import NOT_OWN
from wgslbuild.inputs.project.globs import literal_glob
from wgslbuild.inputs.project.output_names import LOCK, OWNED_LIST
from wgslbuild.inputs.project.triage import NEEDS_VALUES, Triage, lacks_host_values, triage
from wgslbuild.language.dialects.detect import (
    NAGA_OIL,
    count_entry_points,
    guess_dialect,
    guess_preprocessor,
    included_files,
    package_modules,
    path_segments,
    super_depth,
)
from wgslbuild.language.dialects.hosts import host_language, split_source
from wgslbuild.language.dialects.obstacles import (
    CAPTURE,
    INCOMPLETE,
    NAGA_OIL_OBSTACLE,
    Obstacle,
    is_bundle,
)
from wgslbuild.language.dialects.sightings import foreign_syntax

WRITTEN = ("out", "digests", "releases")
"""The `[paths]` that commands write to. Each is also its folder's usual name."""

_ENDINGS = (".wgsl", ".wesl")
_PACKAGES = "node_modules"
_MOST_FOLDERS_NAMED = 3
_PROJECT_FILES = {"package.json", "Cargo.toml", "pyproject.toml", "CMakeLists.txt", "index.html"}


class Proposal(NamedTuple):
    config: str
    paths: dict[str, str]
    """The folder for each of `WRITTEN`."""
    findings: list[str]
    """What will be checked, and what will not."""
    next_step: str


def propose_config(root: str) -> Proposal | None:
    """Proposes a config, unless the folder has no shader, no code and no package's manifest."""
    files = Files(root)
    paths = {name: _free_folder(files, name) for name in WRITTEN}
    lookout = Lookout(files.disk, root, NOT_OWN, (f"{paths['out']}/",))
    names = lookout.own_files()
    suspects = [
        name
        for name in lookout.suspects(names)
        if not path_fault(name) and files.type_of(name) == "file"
    ]
    if not (suspects or any(host_language(name) or name in _PROJECT_FILES for name in names)):
        return None
    texts = {name: _text(files, name) for name in suspects if name.lower().endswith(_ENDINGS)}
    others = {name: _text(files, name) for name in suspects if name not in texts}
    folders, searched = _kernel_folders(files, texts)
    foreign = _foreign(texts, folders)
    unused = _unused(searched, texts, foreign)

    def hosts(test: Callable[[str], bool]) -> dict[str, str]:
        found = lookout.suspects(list(filter(host_language, names)), test)
        return {name: _text(files, name) for name in found}

    triaged = triage(texts, others, [name for name in unused if name not in foreign], hosts)
    held = {
        name: NAGA_OIL_OBSTACLE for name in sorted(foreign) if count_entry_points(texts[name])
    } | triaged.held
    crates = {crate: folder for folder in folders if (crate := _crate_of(files, folder))}
    tops = set(searched)
    for name in filter(is_wesl, texts):
        is_root = name not in held and count_entry_points(texts[name])
        if is_root and lacks_host_values(files, name, _innermost(name, tops), crates):
            held[name] = NEEDS_VALUES
    triaged = triaged._replace(held=held)
    built = {
        folder: [name for name in inside if name not in held and name not in foreign]
        for folder, inside in folders.items()
    }
    dialects = {
        folder: guess_dialect([texts[name] for name in inside if not is_wesl(name)])
        for folder, inside in built.items()
    }
    ignored = {
        "Not part of the repository's shaders.": _strays(files, folders, texts),
        "No entry point. If the host joins one to a kernel, name it in that kernel's `prepend`.": (
            unused
        ),
    }
    lines = _settings(files, searched, dialects, triaged, ignored, paths)
    config = re.sub("\n{3,}", "\n\n", "\n".join([*lines, *_wesl_settings(texts, crates)]) + "\n")
    found = list(_found_files(built, {*unused}, dialects))
    findings = [*found, *triaged.findings()]
    if unused:
        findings.append(f"will ignore {plural(len(unused), 'file')} with no entry point")
    if triaged.strings or found:
        return Proposal(config, paths, findings, "run 'wgslbuild build --keep-going'")
    findings.append("found no shader that can be built as it stands")
    folder = (searched[0] or "./") if searched else "kernels/"
    return Proposal(config, paths, findings, f"{CAPTURE}, or add a .wgsl file to {folder}")


def _settings(
    files: Files,
    searched: list[str],
    dialects: dict[str, str | None],
    triaged: Triage,
    ignored: dict[str, list[str]],
    paths: dict[str, str],
) -> list[str]:
    # Kernels are named from a single folder, or else from the project.
    base = searched[0] if len(searched) == 1 else ""
    lines = ["# Proposed by `wgslbuild init`, from the shaders that it found.", ""]
    ours = set(filter(None, dialects.values()))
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
    lines += _string_settings(triaged)
    lines += _commented_list("unchecked", _unchecked(triaged.held), base)
    lines += _commented_list("ignore", ignored, base)
    lines += ["", "[paths]"]
    if named := [folder.rstrip("/") or "." for folder in searched]:
        lines.append(f"kernels = {_quote(named[0]) if len(named) == 1 else _list(named)}")
    lines += (f"{k} = {_quote(path)}" for k, path in paths.items() if path != k or k == "releases")
    lines += ["", "[test]", 'findings = "error"  # a proven race or bad index fails the tests']
    for folder, dialect in dialects.items():
        if len(ours) > 1 and dialect:
            lines += ["", f"[kernel.{_quote(folder.rstrip('/'))}]"]
            source = _quote(literal_glob(folder) + "**")
            lines += [f"source = {source}", f"dialect = {_quote(dialect)}"]
    for name, fragment in triaged.prepend.items():
        source, fragment = _quote(name.removeprefix(base)), _quote(fragment.removeprefix(base))
        lines += ["", f"[kernel.{source}]", f"source = {source}"]
        lines.append(f"prepend = [{fragment}]  # it declares the names that the source lacks")
    return lines


def is_occupied(files: Files, folder: str) -> bool:
    """Whether git tracks a file in it, or it holds files that no command of ours wrote."""
    if files.git(files.root, "ls-files", "-z", "--", folder):
        return True
    return folder != DEFAULT_CACHE and _has_others_files(files, folder)


def _has_others_files(files: Files, folder: str) -> bool:
    names = {name for name, _, _ in files.listing(files.path(folder))}
    return files.type_of(folder) == "file" or (bool(names) and names.isdisjoint((OWNED_LIST, LOCK)))


def _free_folder(files: Files, name: str) -> str:
    return f"wgslbuild-{name}" if _has_others_files(files, name) else name


def _kernel_folders(files: Files, texts: dict[str, str]) -> tuple[dict[str, list[str]], list[str]]:
    """The shaders by their outermost folder, and all the folders that the config must list."""
    needed = {name: _search_folders(files, name, text) for name, text in texts.items()}
    folders = _by_folder(files, needed)
    # A file that includes its neighbours needs its own folder listed, even inside another.
    searched = dict.fromkeys(folders)
    for name, options in needed.items():
        if options and _innermost(name, searched) not in options:
            searched[options[0]] = None
    return folders, list(searched)


def _innermost(name: str, folders: Container[str]) -> str:
    return next(folder for folder in reversed(_folders_above(name)) if folder in folders)


def _foreign(texts: dict[str, str], folders: dict[str, list[str]]) -> set[str]:
    """The files that none of our dialects would expand."""
    foreign = {name for name, text in texts.items() if foreign_syntax(text)}
    for names in folders.values():
        # Beside such files, one that has only `#ifdef` is naga_oil's too.
        if guess_preprocessor(texts[name] for name in names) == NAGA_OIL:
            foreign.update(n for n in names if not is_wesl(n) and guess_dialect([texts[n]]))
    return foreign


def _string_settings(triaged: Triage) -> list[str]:
    names = (split_source(name) for name in (*triaged.strings, *triaged.held))
    hosts = sorted({file for file, string in names if string and not is_bundle(file)})
    return [f"strings = {_list(map(literal_glob, hosts))}"] if hosts else []


def _unchecked(held: dict[str, Obstacle]) -> dict[str, list[str]]:
    """Groups, by their comment, the shaders that would fail a build.

    A build passes over the others by itself.
    """
    listed: dict[str, list[str]] = {}
    for name, (reason, hint, _) in held.items():
        if name.lower().endswith(_ENDINGS) or reason == INCOMPLETE:
            comment = f"{reason[0].upper()}{reason[1:]}: {hint}."
            listed.setdefault(comment, []).append(name)
    return listed


def _is_own(folder: str) -> bool:
    return posixpath.basename(folder) != _PACKAGES


def _text(files: Files, name: str) -> str:
    try:
        return rough_text(files.read(name) or b"")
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
    anchors = {options[0] for options in needed.values() if options}
    loose = (name for name in needed if anchors.isdisjoint(_folders_above(name)))
    folders = {*anchors, *(_home(files, name) for name in loose)}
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


def _commented_list(key: str, by_comment: dict[str, list[str]], base: str) -> list[str]:
    lines = []
    for comment, names in by_comment.items():
        if names:
            lines.append(f"  # {comment}")
        lines += (f"  {_quote(literal_glob(name.removeprefix(base)))}," for name in names)
    return [f"{key} = [", *lines, "]"] if lines else []


def _strays(files: Files, folders: Iterable[str], shaders: Collection[str]) -> list[str]:
    """Lists files that a build would pick up but should not, such as those that git ignores."""
    wanted = {*shaders, *(above for name in shaders for above in _folders_above(name))}
    seen = []

    def enter(folder: str, inner: str) -> bool:
        if not _is_own(inner):
            seen.append(f"{folder}{inner}/")
        return _is_own(inner)

    inside = [
        folder + name
        for folder in folders
        for name in files.walk(files.path(folder[:-1] or "."), functools.partial(enter, folder))
    ]
    packages = {posixpath.dirname(name) for name in inside if name.endswith(".wgsl.jinja")}
    manifests = []
    for name in inside:
        # A web app's manifest would be taken for a package's.
        if name.endswith("/manifest.json") and posixpath.dirname(name) not in packages:
            manifests.append(name)
        elif name.lower().endswith(_ENDINGS):
            seen.append(name)
    outermost = (
        next((part for part in (*_folders_above(name), name) if part not in wanted), "")
        for name in seen
    )
    names = {name.rstrip("/") for name in (*outermost, *manifests)}
    return sorted(name for name in names if name and not path_fault(name))


def _unused(searched: list[str], texts: dict[str, str], foreign: Container[str]) -> list[str]:
    """Lists the files with no entry point that a build would not recognise as fragments."""
    folders = set(searched)
    included = {
        posixpath.normpath(_innermost(name, folders) + file)
        for name, text in texts.items()
        if name not in foreign
        for file in included_files(text)
    }
    segments = {
        word for name, text in texts.items() if name not in foreign for word in path_segments(text)
    }

    def is_fragment(name: str) -> bool:
        is_used = name in included or posixpath.basename(name)[:-5] in segments
        return is_used or is_wesl(name) or bool(included_files(texts[name]))

    return [
        name
        for name, text in texts.items()
        if text and not count_entry_points(text) and (name in foreign or not is_fragment(name))
    ]


def _wesl_settings(texts: dict[str, str], crates: dict[str, str]) -> list[str]:
    lines = []
    if crates and any(map(is_wesl, texts)):
        lines += ["", "[wesl.packages]"]
        lines += (f"{_quote(name)} = {_quote(path[:-1])}" for name, path in crates.items())
    code = "\n".join(text for name, text in texts.items() if is_wesl(name))
    if constants := sorted(set(re.findall(r"\bconstants::(\w+)", code))):
        lines += ["", "# Give each the value that the host gives it.", "[wesl.constants]"]
        lines += (f"# {name} = 1" for name in constants)
    return lines


def _found_files(
    folders: dict[str, list[str]], unused: set[str], dialects: dict[str, str | None]
) -> Iterator[str]:
    """A line for each folder, or one for all that are alike if they are many."""
    alike: dict[str, dict[str, int]] = {}
    for folder, inside in folders.items():
        if names := [name for name in inside if name not in unused]:
            seen = ["WESL"] if any(map(is_wesl, names)) else []
            if not all(map(is_wesl, names)):
                seen.append(f"dialect {dialects[folder]}" if dialects[folder] else "plain WGSL")
            alike.setdefault(" and ".join(seen), {})[folder or "./"] = len(names)
    for kind, counts in alike.items():
        if len(counts) > _MOST_FOLDERS_NAMED:
            counts = {f"{len(counts)} folders": sum(counts.values())}
        yield from (
            f"found {plural(n, 'shader')} in {where}: {kind}" for where, n in counts.items()
        )


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False).replace("\x7f", "\\u007f")


def _list(items: Iterable[str]) -> str:
    return "".join(["[\n", *(f"  {_quote(item)},\n" for item in items), "]"])
