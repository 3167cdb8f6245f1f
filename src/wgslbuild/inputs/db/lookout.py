"""Looking through a whole folder for files that may hold a shader.

What it reads is no input of a build, or else a no-op would have to look at every file again.
"""

import os
import re
import stat
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from wgslbuild.base.bounds import MAX_SEARCHED_FILE_BYTES
from wgslbuild.base.text import normalise_newlines, split_bom
from wgslbuild.inputs.db import records
from wgslbuild.inputs.db.disk import Disk, Signature
from wgslbuild.inputs.db.files import join
from wgslbuild.inputs.db.trace import is_settled

_RECORD = "lookout 1"
# Above this many files, looking at each would be felt in the build after an edit. So the answer is
# kept for a while, which is longer the more there are.
_MOST_READ_EACH_BUILD = 200
_NANOSECONDS_KEPT_PER_FILE = 10_000_000
_SHADER_ENDINGS = (".wgsl", ".wesl")
_NO_SOURCE = re.compile(
    r"\.(?:md|mdx|rst|adoc|map|json|lock|log|snap|patch|diff|spvasm|csv|svg|css|pyc|o|a|so|dll|wasm"
    r"|png|jpe?g|gif|webp|ktx2?|hdr|gl(?:b|tf)|obj|bin|np[yz]|onnx|safetensors|zip|gz|ttf|woff2?"
    r"|bak|orig|rej|tmp)$|[~#]$",
    re.IGNORECASE,
)
_NOT_OWN = re.compile(r"(?:^|/)(?:\.|(?:node_modules|site-packages|__pycache__)(?:/|$))")
_SIGNS = ("@compute", "@vertex", "@fragment", "wgsl!")
# Cargo's and CMake's output folders. In a repository, git knows them.
_BUILD_FOLDER_MARKS = {"CACHEDIR.TAG", "CMakeCache.txt"}


class Lookout(NamedTuple):
    disk: Disk
    root: str
    not_own: Mapping[str, tuple[str, ...]]
    """In a subfolder that has a file of such a name, the starts of the paths to pass over."""

    def own_files(self) -> list[str]:
        """Sorted, without what git ignores, what package managers fetch, and other projects'."""
        arguments = "ls-files", "-z", "--cached", "--others", "--exclude-standard"
        listed = self.disk.start_git(self.root, arguments)()
        names = set(os.fsdecode(listed).split("\0")[:-1] if listed else self._walk())
        others = tuple(
            f"{folder}/{start}"
            for folder, _, last in (name.rpartition("/") for name in names)
            if folder
            for start in self.not_own.get(last, ())
        )
        return sorted(n for n in names if not (_NOT_OWN.search(n) or n.startswith(others)))

    def suspects(self, names: list[str], test: Callable[[str], bool] | None = None) -> list[str]:
        """Shader files, and others whose text passes a test, by default for an entry point."""
        return self._search(names, {}, test or _has_a_sign)[0]

    def cached_suspects(self, cache: str, skipped: tuple[str, ...], afresh: bool) -> list[str]:
        """It reads only files that have changed, and in a large tree it seldom looks."""
        key, now = f"{_RECORD} {self.root} {skipped}", self.disk.now()
        found, start, end = records.load(cache, key) or ([], 0, 0)
        if start <= now < end and not afresh:
            return list(found)
        names = [name for name in self.own_files() if not name.startswith(skipped)]
        if len(names) <= _MOST_READ_EACH_BUILD:
            return self.suspects(names)
        before = records.load(cache, f"{key} cleared") or {}
        found, cleared = self._search(names, before, _has_a_sign)
        if cleared != before:
            records.save(cache, f"{key} cleared", cleared)
        records.save(cache, key, (found, now, now + len(names) * _NANOSECONDS_KEPT_PER_FILE))
        return list(found)

    def _search(
        self, names: list[str], before: dict[str, Signature], test: Callable[[str], bool]
    ) -> tuple[list[str], dict[str, Signature]]:
        """The suspects, and the signatures of the files that are not."""
        found, cleared, now = [], {}, self.disk.now()
        for name in names:
            if name[-5:].lower() in _SHADER_ENDINGS:
                found.append(name)
            elif not _NO_SOURCE.search(name):
                signature = self.disk.stat(path := join(self.root, name))
                if signature != before.get(name) and test(self._text(path, signature)):
                    found.append(name)
                elif is_settled(signature, now):
                    cleared[name] = signature
        return found, cleared

    def _text(self, path: str, signature: Signature) -> str:
        if not stat.S_ISREG(signature[4]) or signature[0] > MAX_SEARCHED_FILE_BYTES:
            return ""
        try:
            return rough_text(self.disk.read(path))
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
                elif not (is_link or _NOT_OWN.search(name)):
                    waiting.append(f"{prefix}{name}/")


def _has_a_sign(text: str) -> bool:
    return any(sign in text for sign in _SIGNS)


def rough_text(data: bytes) -> str:
    """Good enough to find a shader in, whatever the encoding. It is empty for a binary file."""
    mark, encoding = split_bom(data)
    text = data[len(mark) :].decode(encoding, errors="replace")
    return "" if "\0" in text else normalise_newlines(text)
