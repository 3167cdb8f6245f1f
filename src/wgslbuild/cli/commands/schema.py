"""Print the JSON Schema of a file that wgslbuild reads, for an editor's completion and checks."""

import argparse
import pkgutil
import sys

SCHEMAS = {
    "config": "wgslbuild.toml",
    "variants": "a list of variants",
    "manifest": "a package's manifest.json",
    "cases": "a package's test.json or bench.json",
}


def configure(parser: argparse.ArgumentParser) -> None:
    about = "; ".join(f"{name}: {file}" for name, file in SCHEMAS.items())
    parser.add_argument("name", choices=SCHEMAS, help=about)


def run(args: argparse.Namespace) -> int:
    schema = pkgutil.get_data("wgslbuild.editing.lsp", f"schemas/{args.name}.schema.json")
    sys.stdout.buffer.write(schema or b"")
    return 0
