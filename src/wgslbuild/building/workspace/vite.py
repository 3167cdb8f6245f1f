"""Giving Vite its plugin before any build has passed, so that it can start and show the errors."""

import os

from wgslbuild.building.outputs.writer import Outputs
from wgslbuild.building.runtimes.rendering import fixed_files
from wgslbuild.inputs.db.files import Files, join
from wgslbuild.inputs.project.output_names import MANIFEST

_CONFIGS = [f"vite.config.{suffix}" for suffix in ("js", "mjs", "cjs", "ts", "mts", "cts")]


def plugin_outputs(failed: Outputs, files: Files) -> Outputs | None:
    """What a failed build writes: the JavaScript that no kernel affects, if Vite will need it."""
    out = files.path(failed.out)
    folders = {files.root, os.path.dirname(out)}
    uses_vite = any(files.type_of(join(folder, name)) for folder in folders for name in _CONFIGS)
    if not uses_vite or files.type_of(join(out, MANIFEST)):
        return None
    scripts = {name: data for name, data in fixed_files().items() if name.startswith("js/")}
    return failed._replace(digest_files={}, out_files=scripts)
