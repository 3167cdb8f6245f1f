"""Saved benchmark results, and how a new run compares with them."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from wgslbuild.base.cursor import Cursor, is_number
from wgslbuild.base.diagnostics import Diagnostic, InputError, plural
from wgslbuild.base.document import JsonDocument
from wgslbuild.running.benchmarks.measurement import Measurement, clearly_faster, format_seconds

FORMAT = 1
_IDENTITY = ("package", "case", "variant", "engine")


def saved(measurements: Sequence[Measurement]) -> bytes:
    document = {"format": FORMAT, "benchmarks": [timed.to_json() for timed in measurements]}
    return (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode()


class Baseline:
    def __init__(self, text: str, file: str) -> None:
        self._file = file
        root = Cursor.root(JsonDocument(text, file))
        if not (root["format"] and root["benchmarks"]):
            hint = "make one with `wgslbuild bench --save FILE`"
            raise InputError("this is not a file of benchmark results", file=file, hint=hint)
        root.format_version(FORMAT)
        self._entries: dict[tuple[str | None, ...], dict[str, Any]] = {}
        for entry in root["benchmarks"].items(may_be_empty=True):
            entry.required("adapter").text()
            median, spread = entry.required("medianMs"), entry.required("spread")
            median.check(is_number(median.value) and median.value > 0, "a positive number")
            spread.check(is_number(spread.value) and spread.value >= 0, "a number, 0 or more")
            self._entries[tuple(entry.required(key).text() for key in _IDENTITY)] = entry.value
        root.faults.raise_faults()

    def speedup(self, now: Measurement) -> float | None:
        """The old time over the new one, or `None` if the baseline lacks it."""
        before = self._before(now)
        return None if before is None else float(before["medianMs"]) / 1e3 / now.median

    def diagnose(self, measurements: Sequence[Measurement]) -> Iterator[Diagnostic]:
        pairs = [(before, now) for now in measurements if (before := self._before(now))]
        for before, now in pairs:
            then = before["medianMs"] / 1e3
            if clearly_faster(then, before["spread"], now.median, now.spread):
                message = (
                    f"{now.package}, case '{now.case}', variant {now.variant} on "
                    f"{now.adapter['engine']} takes {now.median / then:.2f} times as long as it "
                    f"did ({format_seconds(then)}, now {format_seconds(now.median)})"
                )
                yield Diagnostic("warning", "regression", message, self._file)
        for old, new in sorted({(before["adapter"], now.adapter["name"]) for before, now in pairs}):
            if old != new:
                message = f"it was measured on {old}, not {new}"
                yield Diagnostic("warning", "baseline", message, self._file)
        if unmatched := len(measurements) - len(pairs):
            message = f"it has nothing to compare with {plural(unmatched, 'result')}"
            yield Diagnostic("note" if pairs else "warning", "baseline", message, self._file)

    def _before(self, now: Measurement) -> dict[str, Any] | None:
        return self._entries.get((now.package, now.case, now.variant, now.adapter["engine"]))
