"""The keys that test results are cached under, and the record of which adapter ran each case."""

import json
from collections.abc import Sequence

from wgslbuild.base.hashing import content_hash
from wgslbuild.building.engines.engine import KINDS
from wgslbuild.inputs.db.store import Store, Task
from wgslbuild.inputs.db.tool import code_hash, package_version
from wgslbuild.running.cases.case import Case, Trial
from wgslbuild.running.executors.protocol import Adapter
from wgslbuild.webgpu.device import Device

_CODE = (
    *("webgpu", "language/wgsl"),
    *("running/sim", "running/executors", "running/cases", "running/testing"),
)


def task_of(trial: Trial, adapter: Adapter) -> Task | None:
    if trial.key is None:
        return None
    kind = KINDS.get(adapter["engine"])
    library, code = (kind.package, kind.code) if kind else ("numpy", ())
    parts = {
        "the shader or its inputs": trial.program.digest,
        "the expected values": trial.key,
        "the adapter": content_hash(json.dumps(adapter).encode()),
        "the engine": f"{adapter['engine']} {package_version(library)}",
        "wgslbuild": code_hash(*_CODE, *code),
    }
    return Task("test", parts)


def announce(store: Store, cases: Sequence[Case], adapter: Adapter, profile: Device | None) -> None:
    """Tell the shared cache which adapter ran these cases, for machines that have none."""
    if remote := store.remote:
        for key in _keys(cases, adapter["engine"], profile):
            remote.publish(key, json.dumps(adapter).encode())


def announced(
    store: Store, cases: Sequence[Case], engine: str, profile: Device | None
) -> list[Adapter] | None:
    """The adapter that last ran each case on another machine, if all are known."""
    if not (store.remote and store.trust_remote):
        return None
    found = store.remote.fetch(keys := _keys(cases, engine, profile))
    return [json.loads(found[key]) for key in keys] if found.keys() >= set(keys) else None


def _keys(cases: Sequence[Case], engine: str, profile: Device | None) -> list[str]:
    allowed = profile and (sorted(profile.features), sorted(profile.limits.items()))
    names = code_hash(*_CODE), engine, allowed
    return [Task("test-adapter", {"names": repr((*names, c.suite, c.name))}).key for c in cases]
