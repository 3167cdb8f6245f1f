"""`package plan` on the published GRU manifest, as a whole process, against the naive loop."""

import json
from collections.abc import Callable
from pathlib import Path

from timing import command, paired, print_row, timed

REQUEST = "own:s4b8i64h256"


def measure(shared: Path, scratch: Path, naive: Callable[[], float], runs: int) -> None:
    label = "package plan, the published GRU"
    if plan := planner(shared, scratch):
        print_row(label, paired(plan, naive, runs), 0.3)
    else:
        print(f"{label:<52}not measured: needs {shared}")


def planner(shared: Path, scratch: Path) -> Callable[[], float] | None:
    hub = shared / "hub"
    if not hub.exists():
        return None
    golden = json.loads((hub / "golden/plans.json").read_bytes())
    entry = next(
        each
        for each in golden["plans"]
        if (each["request"]["name"], each["device"]) == (REQUEST, "rich")
    )
    arguments: list[str | Path] = ["package", "plan", hub / "packages" / entry["op"]]
    for name, content in (("request", entry["request"]), ("device", golden["devices"]["rich"])):
        file = scratch / f"{name}.json"
        file.write_text(json.dumps(content), encoding="utf-8")
        arguments += f"--{name}", file

    def plan() -> float:
        run = timed([command(), *arguments])
        assert json.loads(run.out)["passes"] == entry["passes"]
        return run.seconds

    return plan
