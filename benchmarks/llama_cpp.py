"""llama.cpp's variants, from their sources, against the naive loop on their expanded text."""

import json
import shutil
import sys
from pathlib import Path

from timing import build, paired, print_row, timed

VARIANTS = 696
_CONFIG = 'dialect = "ggml"\nvariants = ["variants.json"]\nignore = ["**"]\n'


def measure(shaders: Path, shared: Path, scratch: Path, runs: int) -> None:
    listed = shared / "dialects/llama.cpp.json"
    if not listed.exists():
        print("llama.cpp: skipped, as ../shared/dialects is not beside this clone")
        return
    root = scratch / "llama.cpp"
    shutil.copytree(shaders, root / "kernels")
    variants = [
        variant
        for variant in json.loads(listed.read_text(encoding="utf-8"))
        if not (variant.get("invalid") or variant["output"].startswith("sgmatrix/"))
    ]
    (root / "variants.json").write_text(json.dumps(variants), encoding="utf-8")
    (root / "wgslbuild.toml").write_text(_CONFIG, encoding="utf-8")

    def cold() -> float:
        for folder in ("out", "digests", ".wgslbuild"):
            shutil.rmtree(root / folder, ignore_errors=True)
        return build(root, "--engine", "dawn", expect={"validated": VARIANTS}).seconds

    cold()
    expanded = shutil.copytree(root / "out", scratch / "llama.cpp expanded")

    def naive() -> float:
        script = Path(__file__).with_name("naive.py")
        run = timed([sys.executable, script, expanded / "wgsl", expanded / "registry.json"])
        assert int(run.out) == VARIANTS
        return run.seconds

    print_row("llama.cpp's 696 variants, cold, --engine dawn", paired(cold, naive, runs), 0.8, 0.6)
