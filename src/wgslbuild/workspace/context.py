"""What each stage of one build is handed."""

import os
from collections.abc import Iterator
from dataclasses import dataclass

from wgslbuild.base.paths import clean_glob, glob_matcher
from wgslbuild.checks.checker import Checker
from wgslbuild.db.files import Files, join
from wgslbuild.db.steps import Steps
from wgslbuild.project.options import Options
from wgslbuild.project.project import Project


@dataclass(frozen=True)
class Context:
    options: Options
    project: Project
    files: Files
    steps: Steps
    checker: Checker

    def glob(self, pattern: str) -> Iterator[str]:
        """The files that a pattern from the config matches, leaving out our own outputs."""
        parts = clean_glob(pattern).split("/")
        fixed = next((i for i, part in enumerate(parts) if set(part) & set("*?[")), len(parts))
        top, rest = self.project.path("/".join(parts[:fixed])), parts[fixed:]
        if not rest:
            yield from [top] if self.files.hash(top) else []
            return
        matches = glob_matcher(["/".join(rest)])
        generated = {self.project.out, self.project.digests, self.project.cache}
        any_depth = any("**" in part for part in rest)

        def enter(relative: str) -> bool:
            folder = join(top, relative)
            if folder in generated or os.path.basename(folder) == "node_modules":
                return False
            return any_depth or relative.count("/") < len(rest) - 1

        yield from (join(top, each) for each in self.files.walk(top, enter) if matches(each))
