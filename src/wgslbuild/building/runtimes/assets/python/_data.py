"""The generated tables. They are JSON because Python's bytecode cache can miss a quick rebuild."""

import functools
import json
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).resolve().parent
OUT = PACKAGE.parent.parent


@functools.cache
def table(name: str) -> dict[str, Any]:
    data: dict[str, Any] = json.loads((PACKAGE / f"{name}.json").read_bytes())
    return data
