"""The in-toto statement: what was released, from which commit, and which checks ran on what.

It holds no time and no cache state, so one commit on one machine always gives the same bytes.
https://github.com/in-toto/attestation/blob/main/spec/v1/statement.md
"""

import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from wgslbuild import __version__
from wgslbuild.base.codes import SIMULATOR_CODES
from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.document import JsonDocument
from wgslbuild.base.report import REMOTE_CACHE_CODE, Report
from wgslbuild.base.text import decode
from wgslbuild.releases.checkout import Checkout
from wgslbuild.releases.layout import FILE_LIST, RELEASE_FORMAT, Identity, json_bytes

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
PREDICATE_TYPE = f"urn:wgslbuild:release:{RELEASE_FORMAT}"

_ENGINE_FACTS = ("name", "version", "adapter", "driver", "checked", "unchecked", "reason")


def make_statement(
    identity: Identity,
    subjects: Mapping[str, str],
    file_list_sha256: str,
    checkout: Checkout | None,
    checks: Mapping[str, Any],
) -> bytes:
    source = checkout and {"gitCommit": checkout.commit, "dirty": bool(checkout.changes)}
    return json_bytes(
        {
            "_type": STATEMENT_TYPE,
            "subject": [_resource(name, subjects[name]) for name in sorted(subjects)],
            "predicateType": PREDICATE_TYPE,
            "predicate": {
                "name": identity.name,
                "version": identity.version,
                "source": source,
                "fileList": _resource(FILE_LIST, file_list_sha256),
                "tools": {"wgslbuild": __version__, "zlib": zlib.ZLIB_RUNTIME_VERSION},
                "checks": checks,
            },
        }
    )


class EntriesRun(TypedDict):
    total: int
    tested: int
    testedOn: list[dict[str, Any]]
    """Each engine and adapter, with the number of entries that passed a case there."""
    untested: list[str]


def describe_entries(keys: Sequence[str], tests: Report | str) -> EntriesRun:
    """An entry counts as tested if it gave a case's expected values, on any engine."""
    passed: dict[tuple[str, str], set[str]] = {}
    for result in tests.details["results"] if isinstance(tests, Report) else ():
        if result["status"] == "passed" and "entry" in result and result.get("compared", True):
            passed.setdefault((result["engine"], result["adapter"]), set()).add(result["entry"])
    tested = set().union(*passed.values())
    return {
        "total": len(keys),
        "tested": len(tested),
        "testedOn": [
            {"engine": engine, "adapter": adapter, "entries": len(entries)}
            for (engine, adapter), entries in sorted(passed.items())
        ],
        "untested": [key for key in keys if key not in tested],
    }


def describe_checks(
    build: Report,
    profiles: Sequence[str],
    digests_checked: bool,
    tests: Report | str,
    entries: EntriesRun,
) -> dict[str, Any]:
    """`tests` is their report, or why they did not run."""
    warnings = Counter(
        diagnostic.code for diagnostic in build.diagnostics if diagnostic.code != REMOTE_CACHE_CODE
    )
    tested: dict[str, Any] = {"ran": False, "reason": tests}
    if isinstance(tests, Report):
        names = "passed", "failed", "skipped", "uncompared", "unsimulated"
        counts = {name: tests.counts[name] for name in names if name in tests.counts}
        tested = {"ran": True, **counts, "engines": _engines(tests)}
        codes = Counter(fault.code for fault in tests.diagnostics if fault.code in SIMULATOR_CODES)
        tested["findings"] = dict(sorted(codes.items()))
        tested["untestedVariants"] = tests.details["untestedVariants"]
    # Dawn's verdicts name no adapter, because it always compiles on the one that needs no GPU.
    compilers = [
        engine | {"adapter": "Null backend"}
        if engine["name"] == "dawn" and engine["ran"]
        else engine
        for engine in _engines(build)
    ]
    return {
        "compile": {"entries": build.counts["entries"], "engines": compilers},
        "profiles": list(profiles),
        "committedDigests": "current" if digests_checked else "not checked",
        "tests": tested,
        "entries": entries,
        "strict": build.strict,
        "warnings": dict(sorted(warnings.items())),
        "acceptedWarnings": build.counts.get("accepted", 0),
    }


def file_list_hash(statement: bytes, file: str) -> str:
    root = Cursor.root(JsonDocument(decode(statement, file), file))
    if (sha256 := root["predicate"]["fileList"]["digest"]["sha256"].text()) is None:
        raise InputError("this is not a wgslbuild release's statement", file=file)
    return sha256


def _resource(name: str, sha256: str) -> dict[str, Any]:
    return {"name": name, "digest": {"sha256": sha256}}


def _engines(report: Report) -> list[dict[str, Any]]:
    return [
        {fact: engine[fact] for fact in _ENGINE_FACTS if fact in engine}
        | {"ran": engine["status"] in ("ran", "cached")}
        for engine in report.engines
    ]
