"""`tuning.json`: each adapter's fastest variants, which the generated runtimes can pick from."""

import json
from collections.abc import Container, Mapping
from typing import Any

from wgslbuild.base.cursor import Cursor
from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.document import JsonDocument
from wgslbuild.base.writing import refuse_if_edited, write_atomically
from wgslbuild.building.workspace import Workspace
from wgslbuild.running.benchmarks.measurement import Measurement
from wgslbuild.running.cases.kernels import KernelSuite
from wgslbuild.running.cases.variants import KernelVariant
from wgslbuild.running.executors.protocol import Adapter
from wgslbuild.running.testing.summary import Run

FORMAT = 1
FILE = "tuning.json"

_IDENTITY = ("vendor", "architecture", "name", "engine", "profile")
_Winner = dict[str, Any]


class Winners:
    """The tuning file. It is read at once, so a damaged one is refused before any timing."""

    def __init__(self, workspace: Workspace) -> None:
        files = workspace.db.files
        self._path = workspace.project.path(FILE)
        self._file = files.display(self._path)
        self._text = None if files.read(self._path) is None else files.text(self._path)
        parsed = ({}, {}) if self._text is None else _parse(self._text, self._file)
        self._document, self._adapters = parsed
        self._has_changed = False

    def update(
        self,
        adapter: Adapter,
        suite: KernelSuite,
        case: str,
        tried: Container[str],
        fastest: Mapping[str, Measurement],
    ) -> None:
        """Notes a case's winners, each by a hash that it shares with the variants that it beat.

        Earlier winners stay if this run says nothing of them, as after `--variant`.
        """
        facts = {**adapter["device"]["adapterInfo"], **adapter}
        identity = tuple(facts.get(key) or "" for key in _IDENTITY)
        cases = [benchmark.name for benchmark in suite.benchmarks]
        variants = {variant.name: variant for variant in suite.variants}
        digests = {name: variant.digest for name, variant in variants.items()}
        new = [_winner(timed, variants[timed.variant], key) for key, timed in fastest.items()]
        results = {winner["result"] for winner in new}

        def stays(old: _Winner) -> bool:
            if old["group"] != suite.name:
                return True
            if old["case"] not in cases or digests.get(old["variant"]) != old["digest"]:
                return False
            return old["case"] != case or not (old["variant"] in tried or old["result"] in results)

        def order(winner: _Winner) -> tuple[str, int]:
            is_own = winner["group"] == suite.name
            return winner["group"], cases.index(winner["case"]) if is_own else 0

        entry = self._adapters.setdefault(identity, dict(zip(_IDENTITY, identity, strict=True)))
        before = entry.get("winners", [])
        # Keys that the user added to a winner stay for as long as that variant wins.
        earlier = {(old["group"], old["case"], old["variant"]): old for old in before}
        merged = [earlier.get((suite.name, case, winner["variant"]), {}) | winner for winner in new]
        entry["winners"] = sorted([*filter(stays, before), *merged], key=order)
        self._has_changed |= entry["winners"] != before

    def save(self, run: Run) -> None:
        if not self._has_changed:
            return
        adapters = [
            entry
            for _, entry in sorted(self._adapters.items())
            if entry["winners"] or entry.keys() - {*_IDENTITY, "winners"}
        ]
        document = self._document | {"format": FORMAT, "adapters": adapters}
        text = json.dumps(document, indent=2, ensure_ascii=False)
        try:
            refuse_if_edited(self._path, self._file, self._text)
            write_atomically(self._path, f"{text}\n".encode())
        except InputError as error:  # the report still holds what took so long to measure
            run.diagnostics += error.diagnostics
        else:
            run.details["tuningFile"] = self._file


def _winner(timed: Measurement, variant: KernelVariant, result_hash: str) -> _Winner:
    return {
        "group": timed.package,
        "case": timed.case,
        "variant": variant.name,
        "key": variant.key,
        "digest": variant.digest,
        "constants": dict(variant.constants),
        "params": variant.params,
        "result": result_hash[:16],
        "medianMs": float(f"{timed.median * 1e3:.4g}"),
    }


def _parse(text: str, file: str) -> tuple[dict[str, Any], dict[tuple[str, ...], dict[str, Any]]]:
    """The whole document, and its adapters by identity."""
    root = Cursor.root(JsonDocument(text, file))
    if not (root["format"] and root["adapters"]):
        hint = "move it aside: `bench --tune` writes its winners under this name"
        raise InputError("this is not a file of tuning results", file=file, hint=hint)
    root.format_version(FORMAT)
    adapters = {}
    for adapter in root["adapters"].items(may_be_empty=True):
        for key in _IDENTITY:
            at = adapter.required(key)
            at.check(type(at.value) is str, "a string")
        winners = adapter.required("winners").items(may_be_empty=True)
        for winner in winners:
            for key in ("group", "case", "variant", "digest", "result"):
                winner.required(key).text()
        identity = tuple(str(adapter[key].value) for key in _IDENTITY)
        adapters[identity] = adapter.value
    root.faults.raise_faults()
    return root.value, adapters
