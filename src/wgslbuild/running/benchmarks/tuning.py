"""Searches a case's `tunableSpace` for each variant's fastest setting that passes the tests."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from wgslbuild.packages.folder import TESTS
from wgslbuild.running.benchmarks.bencher import Bencher, objection
from wgslbuild.running.benchmarks.measurement import Measurement, Tuning
from wgslbuild.running.cases.case import Trial, Wants
from wgslbuild.running.cases.package import PackageCase, package_cases
from wgslbuild.running.executors.protocol import Skip
from wgslbuild.running.testing.results import Result

MAX_SETTINGS = 4096


def tune(
    bencher: Bencher,
    case: PackageCase,
    untuned: Sequence[tuple[Measurement, Trial]],
    fixed: Mapping[str, Any],
    wants: Wants,
) -> Iterator[Measurement]:
    """Searches the settings of each of `untuned`, except for the tunables in `fixed`."""
    space = {name: v for name, v in case.contents.tunable_space.items() if name not in fixed}
    if not space:
        raise Skip("there is no tunableSpace to search")
    if (size := math.prod(map(len, space.values()))) > MAX_SETTINGS:
        raise Skip(f"its tunableSpace has {size:,} settings, over the limit of {MAX_SETTINGS:,}")
    defaults = {timed.variant: timed for timed, _ in untuned}
    searches = {variant: Tuning() for variant in defaults}
    # Most tunables matter to one variant only, and leave the others' programs as they were.
    unchanged = {(timed.variant, trial.program.digest): timed for timed, trial in untuned}
    seen = set()
    for values in itertools.product(*space.values()):
        setting = {**fixed, **dict(zip(space, values, strict=True))}
        for step in bencher.steps(case.with_tunables(setting), wants):
            if (variant := step.result.variant) is None:
                continue  # a setting that no variant takes is simply outside the search
            search = searches.setdefault(variant, Tuning())
            key = variant, step.trial.program.digest if step.trial else repr(setting)
            if key in seen:
                continue
            seen.add(key)
            if isinstance(timed := unchanged.get(key) or bencher.time(step), Result):
                search.rejected.append((setting, timed.message or ""))
            else:
                search.timed.append(replace(timed, tunables=timed.tunables | setting))
    tests = package_cases(case.package, TESTS, case.references)
    for variant, search in searches.items():
        search.timed.sort(key=lambda timed: timed.median)
        for timed in search.timed:
            cases = [test.with_tunables(timed.tunables) for test in tests]
            if not (found := objection(bencher.test(cases, variant.__eq__), " under this setting")):
                search.best = timed
                break
            search.rejected.append((timed.tunables, found[0]))
        # Some variants are eligible only under a setting, and so have no time of their own yet.
        if shown := defaults.get(variant) or search.best:
            yield replace(shown, tuning=search)
