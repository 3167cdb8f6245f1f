"""The whole build as one cached step: its report and outputs, by the content of all that it read.

A fresh checkout has new files, a new install and no `out/`, which no stamp survives. With the
cache restored, this gives it its outputs without running or even importing the stages.
"""

import dataclasses
import os

from wgslbuild.base.diagnostics import WgslbuildError
from wgslbuild.base.report import Report
from wgslbuild.db import records
from wgslbuild.db.files import Files
from wgslbuild.db.versions import PACKAGES, code_version, package_version
from wgslbuild.engines.machine import machine_fingerprint
from wgslbuild.outputs.writer import Outputs, write_outputs
from wgslbuild.project.options import Options


def save(
    options: Options, cache: str, files: Files, report: Report, outputs: Outputs | None
) -> None:
    """`report` is what a repeat of the build would give. `outputs` are those that it wrote."""
    lacked_adapter = any(each.get("unchecked") for each in report.engines)
    seen = {
        "root": files.root,
        "movable": not files.anchored and not files.commands,
        "tools": _tools(),
        "machine": machine_fingerprint() if lacked_adapter else None,
        "inputs": {path: each.hash for path, each in files.inputs.items()},
        "folders": {path: each.listing for path, each in files.folders.items()},
        "commands": files.commands,
    }
    # The two are apart so that a miss reads little; the token ties them together.
    token = os.urandom(16)
    records.save(cache, _key(options, "result"), (token, report.to_json(), tuple(outputs or ())))
    records.save(cache, _key(options, "inputs"), (token, seen))


def restore(options: Options, cache: str, files: Files) -> Report | None:
    """`None` if anything differs or goes wrong: the full build then does it, or says why not."""
    token, seen = records.load(cache, _key(options, "inputs")) or (None, None)
    if seen is None or not (seen["movable"] or seen["root"] == files.root):
        return None
    old_prefix = os.path.join(seen["root"], "")

    def moved(path: str) -> str:
        inside = os.path.join(path, "").startswith(old_prefix)
        return files.root + path[len(seen["root"]) :] if inside else path

    try:
        if not (
            all(files.hash(moved(path)) == known for path, known in seen["inputs"].items())
            and all(files.listing(moved(path)) == known for path, known in seen["folders"].items())
            and all(files.command(*each) == known for each, known in seen["commands"].items())
            and seen["machine"] in (None, machine_fingerprint())
            and seen["tools"] == _tools()
        ):
            return None
        result = records.load(cache, _key(options, "result"))
        its_token, reported, written = result or (None, {}, ())
        if its_token != token:
            return None
        report = Report.from_json(reported, options.strict)
        if written:
            outputs = Outputs(*written)
            outputs = outputs._replace(out=moved(outputs.out), digests=moved(outputs.digests))
            report.counts["written"] = write_outputs(outputs, cache, files)
    except WgslbuildError:
        return None
    return report


def _key(options: Options, part: str) -> str:
    return f"{part} {dataclasses.replace(options, project='.')}"


def _tools() -> list[str | None]:
    return [code_version(""), *map(package_version, PACKAGES)]
