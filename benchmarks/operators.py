"""Times the operators beside PyTorch and ONNX Runtime's WebGPU provider, on an NVIDIA GPU.

    python benchmarks/operators.py [--engine dawn|naga] [--json FILE] [OPERATOR ...]

Runs the `model` cases of each package's bench.json, with the variant that the manifest chooses.

Against PyTorch, both sides are timed on the GPU's clock. PyTorch runs as a CUDA graph, so that its
launch costs are left out as ours are, with cuDNN's autotuner on and TF32 off.

Against ONNX Runtime (`pip install onnxruntime-ep-webgpu`), whole calls are timed on the host's
clock: X goes up from numpy and every output comes back, and the other inputs stay on the GPU.

The contenders take turns, sample by sample, so that a change in the GPU's state meets them all.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime_webgpu
import torch
import torch_convolution
import torch_recurrent

import wgslbuild
from wgslbuild.packages.hub.cases import HubCase
from wgslbuild.packages.hub.planning.plan import Plan
from wgslbuild.packages.package import Package, load_package
from wgslbuild.running.cases.generators import generate
from wgslbuild.running.cases.package import plan_trial
from wgslbuild.running.cases.tensors import Array, as_stored
from wgslbuild.running.executors.adapter.program import DeviceProgram
from wgslbuild.running.executors.adapter.timing import Stopwatch
from wgslbuild.running.executors.protocol import SUBGROUP_MATRIX
from wgslbuild.running.operators.device import SharedDevice, shared_device

REPOSITORY = Path(__file__).resolve().parent.parent
COUNTERPARTS = {
    "ConvInteger": torch_convolution.prepare,
    "ConvTranspose": torch_convolution.prepare,
    "GRU": torch_recurrent.prepare,
    "LSTM": torch_recurrent.prepare,
}
RUNS_PER_SAMPLE = 10
ROUNDS = 15
Sampler = Callable[[], float]
"""Takes one sample, in seconds a run."""


def kernel_sampler(
    package: Package, plan: Plan, inputs: Mapping[str, Array], device: SharedDevice
) -> Sampler:
    data = {
        name: (name, as_stored(name, a, plan.tensors[name]).tobytes()) for name, a in inputs.items()
    }
    trial = plan_trial(package, plan, data)
    program = DeviceProgram(device.pipelines, trial.program, dict(trial.blobs))
    watch = Stopwatch(device.opened, program)
    return lambda: watch.seconds_per_run(RUNS_PER_SAMPLE)


def pytorch_sampler(operator: str, case: HubCase, inputs: Mapping[str, Array]) -> Sampler | None:
    torch.backends.cudnn.benchmark = True
    torch.backends.cudnn.allow_tf32 = False
    tensors = {name: torch.from_numpy(array).cuda() for name, array in inputs.items()}
    call = COUNTERPARTS[operator](operator, dict(case.request.attrs), tensors)
    if call is None:
        return None
    for _ in range(3):
        call()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(RUNS_PER_SAMPLE):
            call()

    def sample(keep_alive: object = call) -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return float(start.elapsed_time(end)) / 1000 / RUNS_PER_SAMPLE

    return sample


def call_sampler(call: Callable[[], object]) -> Sampler:
    def sample() -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return sample


def take_turns(samplers: Mapping[str, Sampler | None]) -> dict[str, list[float]]:
    """Each one's samples in ms. Every sample follows an untimed one, which warms the caches."""
    present = {name: sampler for name, sampler in samplers.items() if sampler}
    samples: dict[str, list[float]] = {name: [] for name in present}
    for _ in range(ROUNDS):
        for name, sampler in present.items():
            sampler()
            samples[name].append(1000 * sampler())
    return samples


def compare(package: Package, case: HubCase, engine: Any) -> dict[str, Any]:
    name, device = package.manifest.name, shared_device([engine])
    inputs = {port: generate(port, tensor) for port, tensor in case.inputs.items()}
    offered = device.capabilities
    chosen = package.planner.plan(case.request, offered)
    plain = replace(offered, features=offered.features - {SUBGROUP_MATRIX})
    fallback = package.planner.plan(case.request, plain)
    kernels = {
        "ours": kernel_sampler(package, chosen, inputs, device),
        "pytorch": pytorch_sampler(name, case, inputs),
    }
    if fallback.variant != chosen.variant:
        kernels["fallback"] = kernel_sampler(package, fallback, inputs, device)
    samples = take_turns(kernels)

    operator = wgslbuild.load_operator(package.folder, engine=engine)
    given = {port: operator.upload(array) for port, array in inputs.items()} | {"x": inputs["x"]}
    calls = {"call": lambda: operator(given, case.request.attrs)}
    if rival := onnxruntime_webgpu.prepare(package.manifest, case.request.attrs, inputs):
        calls["onnxruntime"] = rival
        ours, theirs = calls["call"](), rival()
        for port, array in ours.items():
            tolerance = 2e-2 if array.dtype == np.float16 else 1e-3
            if not (error := np.abs(array - theirs[port]).max() / np.abs(array).max()) < tolerance:
                print(f"{case.name}: ONNX Runtime's {port} differs by {error:.2g} of the largest")
    samples |= take_turns({side: call_sampler(call) for side, call in calls.items()})
    return {"operator": name, "case": case.name, "variant": chosen.variant, "samplesMs": samples}


def table_row(row: dict[str, Any]) -> str:
    """Each ratio is the rival's time over ours: above 1, ours is faster."""
    medians = {side: statistics.median(samples) for side, samples in row["samplesMs"].items()}

    def ratio(rival: str, ours: str) -> str:
        return f"{medians[rival] / medians[ours]:.2f}" if {rival, ours} <= medians.keys() else ""

    cells = [f"{row['operator']} {row['case']}", f"`{row['variant']}`", f"{medians['ours']:.3f}"]
    cells += [ratio("pytorch", "ours"), ratio("pytorch", "fallback")]
    cells += [f"{medians['call']:.2f}", ratio("onnxruntime", "call")]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("operators", nargs="*", metavar="OPERATOR", help=", ".join(COUNTERPARTS))
    parser.add_argument("--engine", choices=["dawn", "naga"], default="dawn")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save every sample")
    options = parser.parse_args()
    if unknown := set(options.operators) - set(COUNTERPARTS):
        parser.error(f"unknown operator: {', '.join(sorted(unknown))}")
    if not torch.cuda.is_available():
        parser.error("PyTorch finds no CUDA device")

    adapter = shared_device([options.engine]).adapter["name"]
    print(f"{adapter}, {options.engine}; PyTorch {torch.__version__}; {onnxruntime_webgpu.VERSION}")
    print("| Case | Variant | GPU ms | PyTorch | without matrices | Call ms | ONNX Runtime |")
    print(f"|{' --- |' * 7}")
    rows = []
    for operator in options.operators or COUNTERPARTS:
        folder = REPOSITORY / "kernels" / f"ai.onnx.{operator}"
        package = load_package(folder, REPOSITORY / "templates")
        for case in package.benches.cases:
            if case.preset == "model":
                with torch.no_grad():
                    rows.append(compare(package, case, options.engine))
                print(table_row(rows[-1]), flush=True)
    if options.json:
        options.json.write_text(json.dumps({"format": 2, "cases": rows}), encoding="utf-8")


if __name__ == "__main__":
    main()
