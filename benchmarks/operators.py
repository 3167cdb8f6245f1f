"""Times each operator's general and tuned variants beside PyTorch, on an NVIDIA GPU.

    python benchmarks/operators.py [--engine dawn|naga] [--json FILE] [OPERATOR ...]

Runs the `model` cases of each package's bench.json. Both sides are timed on the GPU's own clock,
as the median of warmed-up samples. PyTorch runs as a CUDA graph, so that its launch costs are left
out as ours are, with cuDNN's autotuner on. It is timed twice: in the case's own precision, and
with TF32 allowed, which is its default and keeps 10 bits of each f32 operand's mantissa.
"""

import argparse
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch
import torch_convolution
import torch_recurrent

from wgslbuild.hub.cases import Case, CaseTensor
from wgslbuild.packages.package import load_package

REPOSITORY = Path(__file__).resolve().parent.parent
COUNTERPARTS = {
    "ConvInteger": torch_convolution.prepare,
    "ConvTranspose": torch_convolution.prepare,
    "GRU": torch_recurrent.prepare,
    "LSTM": torch_recurrent.prepare,
}
TARGET_SPEED_UP = 5
RUNS_A_SAMPLE = 10
SAMPLES = 15
WARM_UP_SECONDS = 0.1


def time_variants(folder: Path, engine: str, seconds: float) -> list[dict[str, Any]]:
    command = [sys.executable, "-m", "wgslbuild", "bench", str(folder), "--preset", "model"]
    command += ["--engine", engine, "--seconds", str(seconds), "--json"]
    finished = subprocess.run(command, cwd=REPOSITORY, stdout=subprocess.PIPE, check=False)
    if finished.returncode:
        sys.exit(f"wgslbuild bench failed:\n{finished.stdout.decode()}")
    timings: list[dict[str, Any]] = json.loads(finished.stdout)["benchmarks"]
    return timings


def make_tensor(spec: CaseTensor) -> torch.Tensor:
    dtype = getattr(torch, spec.dtype)
    if spec.data and spec.data["kind"] == "constant":
        return torch.full(spec.shape, spec.data["value"], dtype=dtype, device="cuda")
    if dtype.is_floating_point:
        scale = (spec.dist or {}).get("scale", 1)
        return scale * torch.randn(spec.shape, dtype=dtype, device="cuda")
    return torch.randint(0, 128, spec.shape, dtype=dtype, device="cuda")


def median_milliseconds(call: Callable[[], object]) -> float:
    for _ in range(3):
        call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(RUNS_A_SAMPLE):
            call()
    warm = time.perf_counter() + WARM_UP_SECONDS
    while time.perf_counter() < warm:
        graph.replay()
        torch.cuda.synchronize()
    samples = []
    for _ in range(SAMPLES):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        samples.append(float(start.elapsed_time(end)) / RUNS_A_SAMPLE)
    return statistics.median(samples)


def time_pytorch(operator: str, case: Case, *, tf32: bool) -> float | None:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = tf32
    inputs = {name: make_tensor(spec) for name, spec in case.inputs.items()}
    with torch.no_grad():
        call = COUNTERPARTS[operator](operator, dict(case.request.attrs), inputs)
        return None if call is None else median_milliseconds(call)


def compare(operator: str, engine: str, seconds: float) -> Iterator[dict[str, Any]]:
    folder = REPOSITORY / "kernels" / f"ai.onnx.{operator}"
    timings = time_variants(folder, engine, seconds)
    for case in load_package(folder, REPOSITORY / "templates").benches.cases:
        variants = [each for each in timings if each["case"] == case.name]
        if not variants:
            continue
        best = min(variants, key=lambda each: each["medianMs"])
        general = next(each for each in variants if each["variant"].startswith("general"))
        yield {
            "operator": operator,
            "case": case.name,
            "adapter": best["adapter"],
            "best": best["variant"],
            "chosen": best["chosen"],
            "bestMs": best["medianMs"],
            "generalMs": general["medianMs"],
            "pytorchMs": time_pytorch(operator, case, tf32=False),
            "pytorchTf32Ms": time_pytorch(operator, case, tf32=True),
            "variants": variants,
        }


def describe(row: dict[str, Any]) -> str:
    """Each ratio is the other's time over the best variant's: above 1, ours is faster."""
    line = f"{row['operator']:14}{row['case']:46}{row['best']:22}{row['bestMs']:8.3f}"
    for other in (row["generalMs"], row["pytorchMs"], row["pytorchTf32Ms"]):
        line += f"{'none':>17}" if other is None else f"{other:9.3f}{other / row['bestMs']:7.2f}x"
    if row["generalMs"] < TARGET_SPEED_UP * row["bestMs"]:
        line += f"  under {TARGET_SPEED_UP}x"
    return line if row["chosen"] else f"{line}  not the chosen variant"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("operators", nargs="*", metavar="OPERATOR", help=", ".join(COUNTERPARTS))
    parser.add_argument("--engine", choices=["dawn", "naga"], default="dawn")
    parser.add_argument("--seconds", type=float, default=0.4, help="to sample each variant for")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save every timing")
    options = parser.parse_args()
    if unknown := set(options.operators) - set(COUNTERPARTS):
        parser.error(f"unknown operator: {', '.join(sorted(unknown))}")
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA device")

    print(f"{torch.cuda.get_device_name()}, {options.engine}, PyTorch {torch.__version__}; in ms")
    print(f"{'':60}{'best variant':30}{'general':>17}{'PyTorch':>17}{'PyTorch, TF32':>17}")
    rows = []
    for operator in options.operators or COUNTERPARTS:
        for row in compare(operator, options.engine, options.seconds):
            print(describe(row), flush=True)
            rows.append(row)
    if options.json:
        options.json.write_text(json.dumps({"format": 1, "cases": rows}), encoding="utf-8")


if __name__ == "__main__":
    main()
