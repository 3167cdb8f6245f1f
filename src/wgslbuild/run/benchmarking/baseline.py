"""Saved benchmark results, and how a new run compares with them."""

import json
from collections.abc import Sequence
from typing import Any

from wgslbuild.base.diagnostics import Diagnostic, InputError, plural
from wgslbuild.base.jsontext import parse_json
from wgslbuild.project.jsonshape import JsonDocument, ShapeChecker
from wgslbuild.run.benchmarking.measurement import Measurement, clearly_faster, format_seconds

FORMAT = 1
_IDENTITY = ("package", "case", "variant", "engine")


def saved(measurements: Sequence[Measurement]) -> bytes:
    document = {"format": FORMAT, "benchmarks": [each.to_json() for each in measurements]}
    return (json.dumps(document, indent=2, ensure_ascii=False) + "\n").encode()


class Baseline:
    def __init__(self, text: str, file: str) -> None:
        self._file = file
        data = parse_json(text, file)
        if not isinstance(data, dict) or not {"format", "benchmarks"} <= data.keys():
            raise InputError(
                "this is not a file of benchmark results",
                file=file,
                hint="make one with `wgslbuild bench --save FILE`",
            )
        if data["format"] != FORMAT:
            raise InputError(
                f"its format is {data['format']!r}, and this wgslbuild reads format {FORMAT}",
                file=file,
                hint="upgrade wgslbuild, or save the baseline again",
            )
        checker = ShapeChecker(JsonDocument(text, file, data))
        self._entries: dict[tuple[str, ...], dict[str, Any]] = {}
        for entry, path in checker.items(data, (), "benchmarks", "an object"):
            checker.required(entry, path, "adapter", "a string")
            for key in ("medianMs", "spread"):
                if checker.required(entry, path, key, "a number or a boolean") is None:
                    continue
                if entry[key] < 0 or (key == "medianMs" and not entry[key]):
                    checker.fault((*path, key), "must be positive")
            identity = tuple(checker.required(entry, path, key, "a string") for key in _IDENTITY)
            self._entries[identity] = entry
        checker.raise_faults()

    def speedup(self, now: Measurement) -> float | None:
        """Above 1 if it is faster than it was."""
        before = self._before(now)
        return None if before is None else float(before["medianMs"]) / 1e3 / now.median

    def diagnose(self, measurements: Sequence[Measurement]) -> list[Diagnostic]:
        messages, adapters, new = [], set(), 0
        for now in measurements:
            if (before := self._before(now)) is None:
                new += 1
                continue
            if before["adapter"] != now.adapter["name"]:
                adapters.add(f"it was measured on {before['adapter']}, not {now.adapter['name']}")
            then = before["medianMs"] / 1e3
            if clearly_faster(then, before["spread"], now.median, now.spread):
                messages.append(
                    f"{now.package}, case '{now.case}', variant {now.variant} on "
                    f"{now.adapter['engine']} takes {now.median / then:.2f} times as long as it "
                    f"did ({format_seconds(then)}, now {format_seconds(now.median)})"
                )
        found = [Diagnostic("warning", "regression", each, self._file) for each in messages]
        found += (Diagnostic("warning", "baseline", each, self._file) for each in sorted(adapters))
        if new:
            message = f"it has nothing to compare with {plural(new, 'result')}"
            everything = new == len(measurements)
            found.append(
                Diagnostic("warning" if everything else "note", "baseline", message, self._file)
            )
        return found

    def _before(self, now: Measurement) -> dict[str, Any] | None:
        return self._entries.get((now.package, now.case, now.variant, now.adapter["engine"]))
