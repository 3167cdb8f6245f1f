"""Print the registry with what has drifted from the shaders corrected, and the rest as it is.

A project that keeps no registry gets the derived one, which is out/registry.json.
"""

import argparse
import dataclasses
import json
import sys

from wgslbuild.base.report import Report
from wgslbuild.building.runtimes.correction import correct_registry
from wgslbuild.building.workspace import Workspace
from wgslbuild.cli import flags
from wgslbuild.cli.output import finish


def configure(parser: argparse.ArgumentParser) -> None:
    flags.add_project(parser)
    flags.add_output(parser)


def run(args: argparse.Namespace) -> int:
    with Workspace(flags.options_from(args, engine="dawn")) as workspace:
        build = workspace.build(write=False)
    if not build.report.ok:
        errors = [
            diagnostic for diagnostic in build.report.diagnostics if diagnostic.severity == "error"
        ]
        return finish(Report(errors), args, summary="")
    products = build.products
    data = products.out["registry.json"]
    if products.registry is not None:
        shaders = (checked.shader for checked in products.checked if checked.shader)
        facts = {shader.name: shader.facts for shader in shaders if shader.facts}
        data = correct_registry(products.registry, facts).encode()
    if args.json:
        details = {"registry": json.loads(data)}
        return finish(dataclasses.replace(build.report, details=details), args)
    # As bytes: JSON is UTF-8, whatever the console's encoding.
    sys.stdout.buffer.write(data)
    sys.stdout.buffer.flush()
    return 0
