"""Write a reproducible archive of the build, an npm tarball, a statement and their checksums."""

import argparse
from collections.abc import Iterator
from typing import Any

from wgslbuild.base.diagnostics import plural, with_ellipsis
from wgslbuild.cli import flags
from wgslbuild.cli.output import finish
from wgslbuild.cli.running import lesser_passes
from wgslbuild.cli.text import format_summary
from wgslbuild.releases.layout import DEFAULT_NAME, DEFAULT_VERSION
from wgslbuild.releases.making import ReleaseRequest, make_release, release_workspace
from wgslbuild.releases.statement import EntriesRun

_NAMES_SHOWN = 3


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--to", metavar="DIR", help="in the project (default: paths.releases, or dist)")
    add("--name", help=f"default: the config's name, or {DEFAULT_NAME}")
    add("--version", help=f"default: the config's version, or {DEFAULT_VERSION}")
    add("--sign", metavar="KEY", help="sign SHA256SUMS with this minisign or SSH key file")
    add("--allow-dirty", action="store_true", help="release changes that are not committed")
    add("--allow-stale", action="store_true", help="do not require current digests and pins")
    add("--no-test", action="store_true", help="do not run the test cases")
    add("--require-tests", action="store_true", help="fail if there is an entry that no case ran")
    flags.add_project(parser)
    flags.add_checking(parser)
    flags.add_sharing(parser, shard=False)
    flags.add_output(parser, for_ci=True)


def run(args: argparse.Namespace) -> int:
    request = ReleaseRequest(
        to=args.to,
        name=args.name,
        version=args.version,
        signing_key=args.sign,
        allow_dirty=args.allow_dirty,
        allow_stale=args.allow_stale,
        test=not args.no_test,
        require_tests=args.require_tests,
    )
    with release_workspace(flags.options_from(args), request) as workspace:
        report = make_release(workspace, request)
    if "release" not in report.details:
        return finish(report, args)
    lines = "".join(f"{line}\n" for line in _lines(report.details["release"]))
    return finish(report, args, lines + format_summary(report, notes=args.verbose))


def _lines(release: dict[str, Any]) -> Iterator[str]:
    yield from (f"wrote {file}" for file in release["files"])
    if release["commit"]:
        yield f"source: commit {release['commit']}" + (", with changes" if release["dirty"] else "")
    else:
        where = "nothing is committed" if release["dirty"] else "not in a git repository"
        yield f"source: {where}, so the statement names no commit"
    tests = release["tests"]
    if tests["ran"]:
        ran = (
            f"{engine['name']} [{engine['adapter']}]"
            for engine in tests["engines"]
            if engine["ran"]
        )
        passed = f"{tests['passed']} passed{lesser_passes(tests)}"
        yield f"tests: {passed}, {tests['skipped']} skipped; " + ", ".join(ran)
        if found := [f"{code} ({count})" for code, count in tests["findings"].items()]:
            yield f"tests: the simulator found: {', '.join(found)}"
    else:
        yield f"tests: not run ({tests['reason']})"
    if release["entries"]["total"]:
        yield _entries_line(release["entries"])
    if variants := tests.get("untestedVariants"):
        yield f"packages: {plural(len(variants), 'variant')} never run{_some(variants)}"
    yield f"signed with {release['signedWith']}" if release["signedWith"] else "not signed"


def _entries_line(entries: EntriesRun) -> str:
    places = ", ".join(f"{place['entries']} on {place['engine']}" for place in entries["testedOn"])
    ran = f"{entries['tested']} of {entries['total']} run" + (f" ({places})" if places else "")
    return f"entries: {ran}, {len(entries['untested'])} never run{_some(entries['untested'])}"


def _some(names: list[str]) -> str:
    shown = with_ellipsis(names, _NAMES_SHOWN)
    return f": {', '.join(shown)}" if shown else ""
