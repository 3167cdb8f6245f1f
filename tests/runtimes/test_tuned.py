"""A tuned winner is picked only for a device that can run it."""

from types import SimpleNamespace

import pytest

import needs
from support.runtimes_out import entries_of, import_runtime, node, write_out
from support.workspace import kernel

SOURCES = {
    "subgroups.wgsl": f"enable subgroups;\n{kernel()}",
    "wide.wgsl": "override WIDTH = 64; @compute @workgroup_size(WIDTH) fn main() {}",
    "plain.wgsl": kernel(),
}
ENTRIES = entries_of(SOURCES) | entries_of({"wide.wgsl": SOURCES["wide.wgsl"]}, [{"WIDTH": 512}])
ALL = ["subgroups", "wide", "plain"]
# The winners of an adapter called One, then the device's features and widest workgroup (none if
# only its info is given), its name, and the pick.
PICKS = [
    (ALL, (["subgroups"], 256), "Two", "subgroups"),
    (ALL, ([], 512), "Two", "wide"),
    (ALL, ([], 256), "Two", "plain"),
    (ALL, ([], 256), "One", "plain"),
    (["subgroups", "wide"], ([], 256), "One", None),
    (ALL, None, "One", "subgroups"),
    (ALL, None, "Two", "plain"),
    (["subgroups", "wide"], None, "Two", "subgroups"),
]


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return write_out(tmp_path_factory.mktemp("out"), SOURCES, ENTRIES)


def tuning(names, adapter="One"):
    """Each winner is that of one profile."""

    def profile(name):
        key, constants = f"{name}.wgsl#main", {"WIDTH": 512} if name == "wide" else {}
        winner = {"group": "g", "case": "c", "key": key, "digest": ENTRIES[key]["digest"]}
        winners = [winner | {"constants": constants, "params": {}}]
        return {"vendor": "acme", "architecture": "", "name": adapter, "winners": winners}

    return {"format": 1, "adapters": list(map(profile, names))}


def test_both_runtimes_pass_over_what_the_device_cannot_run(out):
    script = """const { pickTuned } = await import("./js/index.js");
    return given.flatMap(([tuning, offer, device]) => ["info", "adapterInfo"].map((member) => {
      const info = { vendor: "acme", device };
      const [features, widest] = offer ?? [];
      const limits = { maxComputeWorkgroupSizeX: widest };
      const told = offer ? { [member]: info, features: new Set(features), limits } : info;
      return pickTuned(tuning, told, "g")?.key ?? null;
    }));"""
    expected = [pick and f"{pick}.wgsl#main" for *_, pick in PICKS]
    in_js = node(out, script, [(tuning(names), offer, name) for names, offer, name, _ in PICKS])
    assert in_js[::2] == in_js[1::2] == expected

    runtime = import_runtime(out)
    for (names, offer, name, _), key in zip(PICKS, expected, strict=True):
        told = {"vendor": "acme", "device": name}
        if offer:
            limits = {"max-compute-workgroup-size-x": offer[1]}
            told = SimpleNamespace(info=told, features=offer[0], limits=limits)
        picked = runtime.pick_tuned(tuning(names), told, "g")
        assert (picked and picked.key) == key


def test_a_real_device_that_was_not_given_the_feature(out):
    needs.adapter()
    import wgpu

    runtime, adapter = import_runtime(out), wgpu.gpu.request_adapter_sync()
    winners = tuning(["subgroups", "plain"], adapter.info["device"])
    first = "subgroups" if runtime.get_capabilities(adapter)["hasSubgroups"] else "plain"
    assert runtime.pick_tuned(winners, adapter, "g").key == f"{first}.wgsl#main"
    device = runtime.request_device(adapter, [])
    assert runtime.pick_tuned(winners, device, "g").key == "plain.wgsl#main"
