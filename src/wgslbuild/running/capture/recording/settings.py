"""What the recorders are told, and the scripts that carry the JavaScript one."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from wgslbuild.building.runtimes.rendering import fixed_files
from wgslbuild.running.capture.folder import MAX_BYTES, MAX_LOG_BYTES
from wgslbuild.webgpu.device import Device

HOOKS = Path(__file__).with_name("hooks")


class Settings(NamedTuple):
    folder: str
    profile: Device | None
    inbox: str | None = None

    def to_json(self) -> str:
        shown: dict[str, Any] | None = None
        if profile := self.profile:
            # Without this feature an adapter claims to be in compatibility mode.
            core = [] if profile.name == "webgpu-compat" else ["core-features-and-limits"]
            language = profile.language_features
            shown = {
                "name": profile.name,
                "features": sorted({*profile.features, *core}),
                "limits": dict(profile.limits),
                "language": None if language is None else sorted(language),
            }
        limits = MAX_BYTES, MAX_LOG_BYTES
        return json.dumps(
            {"folder": self.folder, "inbox": self.inbox, "limits": limits, "profile": shown}
        )

    def script(self, hook: str) -> str:
        """recorder.js and a hook as one classic script, which can run before any module does."""
        recorder = re.sub(r"(?m)^export ", "", fixed_files()["js/recorder.js"].decode())
        body = (
            f"const settings = {self.to_json()};\n{recorder}\n{(HOOKS / hook).read_text('utf-8')}"
        )
        return f'(() => {{\n"use strict";\n{body}\n}})();\n'
