"""Times an ordinary kernel's variants, and picks the fastest of those that do the same work."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from wgslbuild.base.diagnostics import Diagnostic, Severity
from wgslbuild.running.benchmarks.bencher import Bencher, objection
from wgslbuild.running.benchmarks.measurement import Measurement
from wgslbuild.running.benchmarks.winners import Winners
from wgslbuild.running.cases.case import Case
from wgslbuild.running.cases.kernels import KernelSuite

_NOISY_SPREAD = 0.25


def measure_kernel(
    bencher: Bencher,
    suite: KernelSuite,
    cases: Sequence[Case],
    names: set[str],
    winners: Winners | None,
    diagnostics: list[Diagnostic],
) -> Iterator[list[Measurement]]:
    """Times each case's groups of comparable variants. With `winners`, it also tunes them."""
    kept = _passing(bencher, suite, names, diagnostics) if winners and cases else names
    for case in cases:
        rivals: dict[str, list[Measurement]] = {}
        for timed, trial in bencher.measure(case, kept.__contains__):
            rivals.setdefault(trial.result_hash, []).append(timed)
        fastest = {key: min(alike, key=lambda timed: timed.median) for key, alike in rivals.items()}
        if winners:
            winners.update(bencher.adapter, suite, case.name, names, fastest)
            diagnostics += (d for key in rivals for d in _noise(case, fastest[key], rivals[key]))
            if len(rivals) > 1 and all(len(alike) == 1 for alike in rivals.values()):
                diagnostics.append(_no_rivals(case))
        for key, alike in rivals.items():
            chosen = fastest[key] if winners else None
            yield [replace(timed, chosen=timed is chosen) for timed in alike]


def _passing(
    bencher: Bencher, suite: KernelSuite, names: set[str], diagnostics: list[Diagnostic]
) -> set[str]:
    outcomes = bencher.test(suite.tests, names.__contains__)
    kept, rejections = set(), []
    for name in sorted(names):
        own = [outcome for outcome in outcomes if outcome.results[0].variant == name]
        # A variant that the device cannot run is reported as skipped when its turn comes.
        if (own and all(o.results[0].expected for o in own)) or not (found := objection(own)):
            kept.add(name)
        else:
            why, case = found
            line = case.line if case else None
            rejections.append((f"{name} was left out: {why}", suite.file, line))
    diagnostics += (
        Diagnostic("warning" if kept else "error", "rejected", *rejection, kernel=suite.name)
        for rejection in rejections
    )
    return kept


def _noise(case: Case, best: Measurement, rivals: Sequence[Measurement]) -> Iterator[Diagnostic]:
    """A warning if the winner's times are unsteady, or a note if it won clearly all the same."""
    others = [timed for timed in rivals if timed is not best]
    if best.spread > _NOISY_SPREAD:
        is_clear = all(timed.median > best.median * (1 + 2 * best.spread) for timed in others)
        message = f"{best.variant} won, but its times spread by {best.spread:.0%}"
        hint = "tune again on an idle machine, with a larger case or more --seconds"
        severity: Severity = "note" if is_clear else "warning"
        yield case.diagnostic(severity, "tuning", f"case '{case.name}': {message}", hint=hint)


def _no_rivals(case: Case) -> Diagnostic:
    message = f"case '{case.name}' expects other values of each variant, so none had a rival"
    hint = "variants compete if they must give the same values: seed the data, and fix its size"
    return case.diagnostic("note", "tuning", message, hint=hint)
