"""Searches a case's `tunableSpace` for each variant's fastest setting that passes the tests."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from wgslbuild.packages.hub.cases import HubCase
from wgslbuild.packages.hub.planning.plan import Plan
from wgslbuild.packages.package import Package
from wgslbuild.running.benchmarking.bencher import Bencher, with_tunables
from wgslbuild.running.benchmarking.measurement import Measurement, Tuning
from wgslbuild.running.jobs import make_job
from wgslbuild.running.outcomes import TROUBLE, Outcome
from wgslbuild.running.protocol import Skip

MAX_SETTINGS = 4096

Test = Callable[[Package, list[HubCase], str], Iterator[Outcome]]
"""Runs these cases on one variant."""


def tune(
    bencher: Bencher,
    test: Test,
    untuned: list[Measurement],
    fixed: Mapping[str, Any],
    wants: Callable[[str], bool],
) -> Iterator[Measurement]:
    """Each of `untuned` with its search. The tunables in `fixed` are not searched."""
    space = {name: v for name, v in bencher.case.tunable_space.items() if name not in fixed}
    if not space:
        raise Skip("there is no tunableSpace to search")
    if (size := math.prod(map(len, space.values()))) > MAX_SETTINGS:
        raise Skip(f"its tunableSpace has {size:,} settings, over the limit of {MAX_SETTINGS:,}")
    settings: dict[str, list[dict[str, Any]]] = {}
    for values in itertools.product(*space.values()):
        setting = {**fixed, **dict(zip(space, values, strict=True))}
        # A setting that no variant takes is simply outside the search.
        with contextlib.suppress(*TROUBLE):
            for variant in filter(wants, bencher.variants(setting)):
                settings.setdefault(variant, []).append(setting)
    defaults = {measurement.variant: measurement for measurement in untuned}
    for variant in dict.fromkeys([*defaults, *settings]):
        tuning = _time_all(bencher, variant, settings.get(variant, []), defaults.get(variant))
        for measurement in tuning.timed:
            if why_not := _objection(bencher, test, variant, measurement.tunables):
                tuning.rejected.append((measurement.tunables, why_not))
            else:
                tuning.best = measurement
                break
        # Some variants are eligible only under a setting, and so have no time of their own yet.
        if shown := defaults.get(variant) or tuning.best:
            yield replace(shown, tuning=tuning)


def _time_all(
    bencher: Bencher, variant: str, settings: list[dict[str, Any]], untuned: Measurement | None
) -> Tuning:
    tuning = Tuning()
    unchanged = untuned and _fingerprint(bencher, bencher.plan(variant, untuned.tunables))
    seen = set()
    for setting in settings:
        try:
            plan = bencher.plan(variant, setting)
            if (fingerprint := _fingerprint(bencher, plan)) in seen:
                continue
            seen.add(fingerprint)
            if untuned and fingerprint == unchanged:
                tuning.timed.append(replace(untuned, tunables=untuned.tunables | setting))
            else:
                tuning.timed.append(bencher.measure(plan, setting))
        except TROUBLE as trouble:
            tuning.rejected.append((setting, bencher.outcome.ended_by(trouble).message or ""))
    tuning.timed.sort(key=lambda timed: timed.median)
    return tuning


def _fingerprint(bencher: Bencher, plan: Plan) -> str:
    """Most tunables matter to one variant only, and leave the others' plans as they were."""
    return make_job(bencher.package, plan, {})[0].digest


def _objection(
    bencher: Bencher, test: Test, variant: str, setting: Mapping[str, Any]
) -> str | None:
    package = bencher.package
    cases = [with_tunables(case, setting) for case in package.tests.cases]
    return objection(list(test(package, cases, variant)), " under this setting")


def objection(outcomes: Sequence[Outcome], setting: str = "") -> str | None:
    """Why a variant with these test results cannot be kept."""
    if failed := next((outcome for outcome in outcomes if outcome.status == "failed"), None):
        return f"fails the test '{failed.case}': {failed.message}"
    if not any(outcome.status == "passed" for outcome in outcomes):
        return f"no test with expected values reaches the variant{setting}"
    return None
