"""A shader that was seen in some file, and why it is not checked. `sightings` finds them."""

import re
from typing import NamedTuple

from wgslbuild.base.diagnostics import Diagnostic

CAPTURE = "run the program under 'wgslbuild capture'"
INCOMPLETE = "the host seems to add to it"

_BUNDLE = re.compile(r"(?:(?:^|/)dist/.*|[.-]min|[.-]bundle)\.[cm]?js$")


class Obstacle(NamedTuple):
    """Why a shader is not checked, and the next step."""

    reason: str
    hint: str
    detail: str = ""
    """What is particular to this shader, such as the names of its holes."""


class Sighting(NamedTuple):
    string: str
    """Its name, if it is a host file's string."""
    line: int
    entries: int
    obstacle: Obstacle

    def note(self, file: str) -> Diagnostic:
        reason, hint, detail = self.obstacle
        what = f"the string '{self.string}'" if self.string else "this shader"
        message = f"{what} is not checked: {reason}" + (f" ({detail})" if detail else "")
        name = self.string or None
        return Diagnostic("note", "unchecked", message, file, self.line, hint=hint, variable=name)


NAGA_OIL_OBSTACLE = Obstacle(
    "it is written for naga_oil", f"have a [generator] expand it, or {CAPTURE}"
)
# Nothing is wrong with these, but the config does not name them.
UNLISTED_STRING = Obstacle(
    "the config does not name its file", "add the file to 'strings' in wgslbuild.toml"
)
UNLISTED_FILE = Obstacle(
    "it is outside the kernels folder", "add its folder to 'kernels' under [paths]"
)


def is_bundle(file: str) -> bool:
    return bool(_BUNDLE.search(file))
