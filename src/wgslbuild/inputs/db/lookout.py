"""Looking through a whole folder for files that may hold a shader.

Only its answer is an input of a build, so an edit to any other file leaves the build a no-op.
"""

import json
import os
import re
import stat
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from wgslbuild.base.bounds import MAX_SEARCHED_FILE_BYTES
from wgslbuild.base.text import normalise_newlines, split_bom
from wgslbuild.inputs.db import last_search, records
from wgslbuild.inputs.db.disk import Disk, Signature
from wgslbuild.inputs.db.files import join

# A no-op looks at up to this many folders, and as many files. More would be felt.
_MOST_WATCHED = 200
# Of more files than that, it looks at those edited last, which are the likeliest to be edited next.
_NEWEST_WATCHED = 20
_CLOCK_TICK_NS = 50_000_000
_SHADER_ENDINGS = (".wgsl", ".wesl")
_NO_SOURCE = re.compile(
    r"\.(?:md|mdx|rst|adoc|map|json|lock|log|snap|patch|diff|spvasm|csv|svg|css|pyc|o|a|so|dll|wasm"
    r"|png|jpe?g|gif|webp|ktx2?|hdr|gl(?:b|tf)|obj|bin|np[yz]|onnx|safetensors|zip|gz|ttf|woff2?"
    r"|bak|orig|rej|tmp)$|[~#]$",
    re.IGNORECASE,
)
_NOT_OWN = re.compile(r"(?:^|/)(?:\.|(?:node_modules|site-packages|__pycache__)(?:/|$))")
_SIGNS = ("@compute", "@vertex", "@fragment", "@stage(", "[[stage(", "wgsl!")
# Cargo's and CMake's output folders. In a repository, git knows them.
_BUILD_FOLDER_MARKS = {"CACHEDIR.TAG", "CMakeCache.txt"}


class Lookout(NamedTuple):
    disk: Disk
    root: str
    not_own: Mapping[str, Sequence[str]]
    """In a subfolder that has a file of such a name, the starts of the paths to pass over."""
    skipped: tuple[str, ...] = ()
    """The starts of further paths to pass over."""

    def key(self, cache: str) -> str:
        """Returns the search's name as an input of a build.

        `cache` is named from the root, or is empty.
        """
        return f"{cache}\0{json.dumps([self.not_own, self.skipped])}"

    def own_files(self) -> list[str]:
        """Lists files in order, without ignored or fetched ones, or those of other projects."""
        arguments = "ls-files", "-z", "--cached", "--others", "--exclude-standard"
        listed = self.disk.start_git(self.root, arguments)()
        names = set(os.fsdecode(listed).split("\0")[:-1] if listed else self._walk())
        others = self.skipped + tuple(
            f"{folder}/{start}"
            for folder, _, last in (name.rpartition("/") for name in names)
            if folder
            for start in self.not_own.get(last, ())
        )
        return sorted(n for n in names if not (_NOT_OWN.search(n) or n.startswith(others)))

    def suspects(self, names: list[str], test: Callable[[str], bool] | None = None) -> list[str]:
        """Lists shader files, and others whose text passes a test (by default, for an entry)."""
        test = test or _has_a_sign
        return [
            name
            for name in names
            if _is_shader_file(name)
            or (not _NO_SOURCE.search(name) and test(self._text(name, self._stat(name))))
        ]

    def search(self, cache: str, key: str) -> tuple[str, ...]:
        """The suspects among its own files. It reads only those that have changed."""
        start, names = self.disk.now(), self.own_files()
        before = (cache and records.load(cache, f"searched {key}")) or {}
        found, searched = [], {}
        for name in names:
            if _is_shader_file(name):
                found.append(name)
            elif not _NO_SOURCE.search(name):
                signature, known = self._stat(name), before.get(name)
                if not (known and known[0] == signature):
                    known = _trusted(signature, start), _has_a_sign(self._text(name, signature))
                searched[name] = known
                if known[1]:
                    found.append(name)
        if cache:
            if searched != before:
                records.save(cache, f"searched {key}", searched)
            files: last_search.Watched = {name: (searched[name][0], None) for name in searched}
            if len(files) > _MOST_WATCHED:
                newest = sorted(files, key=lambda name: -(files[name][0] or (0, start))[1])
                files = {name: files[name] for name in newest[:_NEWEST_WATCHED]}
            watched = self._watched_folders(names, start) | files
            last_search.save(cache, key, tuple(found), watched)
        return tuple(found)

    def _watched_folders(self, names: list[str], start: int) -> last_search.Watched:
        """The shallowest, those with files of its own first, and their `.gitignore` files."""
        own = {name[: name.rfind("/") + 1] for name in names}
        folders = sorted({"", *own}, key=lambda folder: (folder.count("/"), folder))
        watched: last_search.Watched = {}
        for index, folder in enumerate(folders):  # it grows meanwhile
            if index == _MOST_WATCHED:
                break
            signature = _trusted(self._stat(folder), start)
            listing = last_search.listing(self.disk, join(self.root, folder))
            watched[folder] = signature, last_search.checksum(listing)
            for last, is_folder, is_link in listing:
                name = f"{folder}{last}/" if is_folder else folder + last
                if last == ".gitignore":
                    watched[name] = _trusted(self._stat(name), start), None
                elif is_folder and not (is_link or name in own or self._is_foreign(name)):
                    folders.append(name)
        return watched

    def _is_foreign(self, name: str) -> bool:
        return bool(_NOT_OWN.search(name)) or name.startswith(self.skipped)

    def _stat(self, name: str) -> Signature:
        return self.disk.stat(join(self.root, name))

    def _text(self, name: str, signature: Signature) -> str:
        if not stat.S_ISREG(signature[4]) or signature[0] > MAX_SEARCHED_FILE_BYTES:
            return ""
        try:
            return rough_text(self.disk.read(join(self.root, name)))
        except OSError:
            return ""

    def _walk(self) -> Iterator[str]:
        waiting = [""]
        while waiting:
            prefix = waiting.pop()
            try:
                listing = self.disk.list(join(self.root, prefix))
            except OSError:
                continue
            if prefix and any(name in _BUILD_FOLDER_MARKS for name, _, _ in listing):
                continue
            for name, is_folder, is_link in listing:
                if not is_folder:
                    yield prefix + name
                elif not (is_link or self._is_foreign(f"{prefix}{name}/")):
                    waiting.append(f"{prefix}{name}/")


def search(disk: Disk, root: str, cache: str, key: str) -> tuple[str, ...]:
    """`key` is a `Lookout`'s."""
    not_own, skipped = json.loads(key.partition("\0")[2])
    return Lookout(disk, root, not_own, tuple(skipped)).search(cache, key)


def _trusted(signature: Signature, now: int) -> Signature | None:
    """Returns the signature, unless the file could change again within the same tick."""
    return signature if abs(now - signature[1]) > _CLOCK_TICK_NS else None


def _is_shader_file(name: str) -> bool:
    return name[-5:].lower() in _SHADER_ENDINGS


def _has_a_sign(text: str) -> bool:
    return any(sign in text for sign in _SIGNS)


def rough_text(data: bytes) -> str:
    """Decodes well enough to find a shader, whatever the encoding. A binary file gives no text."""
    mark, encoding = split_bom(data)
    text = data[len(mark) :].decode(encoding, errors="replace")
    return "" if "\0" in text else normalise_newlines(text)
