"""Times a program: a warm-up, then samples with enough runs to hide the clock's noise."""

import struct
import time

from wgslbuild.running.executors.adapter.device import OpenDevice
from wgslbuild.running.executors.adapter.program import DeviceProgram
from wgslbuild.running.executors.protocol import Timing

_WARM_UP_SHARE = 0.25
_MIN_SAMPLES = 3
_MAX_SAMPLES = 200
_SAMPLE_SECONDS = {"timestamp": 0.002, "wall": 0.02}
_MAX_DISPATCHES_PER_SAMPLE = 256


class Stopwatch:
    def __init__(self, opened: OpenDevice, program: DeviceProgram) -> None:
        self._device = opened.device
        self._program = program
        self._queries = None
        self.clock = "timestamp" if opened.has_timestamps else "wall"
        if opened.has_timestamps:
            self._tick = opened.seconds_per_tick()
            self._queries = self._device.create_query_set(type="timestamp", count=2)
            self._resolved = self._device.create_buffer(size=16, usage="QUERY_RESOLVE|COPY_SRC")

    def seconds_per_run(self, runs: int) -> float:
        self._program.restore_first_contents()
        commands = self._program.encode(runs, self._queries)
        start = time.perf_counter()
        self._program.submit(commands)
        wall = time.perf_counter() - start
        if self._queries is None:
            return wall / runs
        encoder = self._device.create_command_encoder()
        encoder.resolve_query_set(self._queries, 0, 2, self._resolved, 0)
        self._device.queue.submit([encoder.finish()])
        begin, end = struct.unpack("<QQ", self._device.queue.read_buffer(self._resolved))
        if not 0 < begin < end:
            # Some drivers offer timestamps and then leave them at zero.
            self._queries, self.clock = None, "wall"
            return wall / runs
        return float(end - begin) * self._tick / runs


def measure(opened: OpenDevice, program: DeviceProgram, seconds: float) -> Timing:
    """Samples for about `seconds`, warm-up included. Slow programs take what they need."""
    watch = Stopwatch(opened, program)
    most_runs = max(1, _MAX_DISPATCHES_PER_SAMPLE // len(program.program.dispatches))
    if program.keep_first_contents():
        most_runs = 1  # a second run would work on the first one's output, such as sorted keys
    runs = 1
    warm = time.perf_counter() + seconds * _WARM_UP_SHARE
    while True:
        estimate = watch.seconds_per_run(runs)
        runs = min(most_runs, max(1, round(_SAMPLE_SECONDS[watch.clock] / estimate)))
        if time.perf_counter() >= warm:
            break

    samples: list[float] = []
    done = time.perf_counter() + seconds * (1 - _WARM_UP_SHARE)
    while len(samples) < (_MAX_SAMPLES if time.perf_counter() < done else _MIN_SAMPLES):
        clock = watch.clock
        sample = watch.seconds_per_run(runs)
        samples = [*samples, sample] if watch.clock == clock else [sample]
    return Timing(samples, watch.clock)
