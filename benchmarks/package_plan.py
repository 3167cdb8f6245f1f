"""`package plan` on the published GRU manifest, as a whole process, against the naive loop."""

import json
from collections.abc import Callable
from pathlib import Path

from timing import WGSLBUILD, paired, print_row, timed

REQUEST = "own:s4b8i64h256"


def measure(shared: Path, scratch: Path, naive: Callable[[], float], runs: int) -> None:
    hub = shared / "hub"
    label = "package plan, the published GRU"
    if not hub.exists():
        print(f"{label:<52}not measured: needs {hub}")
        return
    golden = json.loads((hub / "golden/plans.json").read_bytes())
    entry = next(
        each
        for each in golden["plans"]
        if (each["request"]["name"], each["device"]) == (REQUEST, "rich")
    )
    command: list[str | Path] = [WGSLBUILD, "package", "plan", hub / "packages" / entry["op"]]
    for name, content in (("request", entry["request"]), ("device", golden["devices"]["rich"])):
        file = scratch / f"{name}.json"
        file.write_text(json.dumps(content), encoding="utf-8")
        command += f"--{name}", file

    def plan() -> float:
        run = timed(command)
        assert json.loads(run.out)["passes"] == entry["passes"]
        return run.seconds

    print_row(label, paired(plan, naive, runs), 0.3)
