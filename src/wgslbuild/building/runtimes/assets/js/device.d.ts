import type * as gpu from "./internal/webgpu.js";
import type { Kernel, Signature } from "./kernel.js";
import type { Operator } from "./operator.js";

/** The flags that routing rules and `isVariantAvailable` test. */
export function getCapabilities(device: gpu.Device | gpu.Adapter): {
  hasF16: boolean;
  hasSubgroups: boolean;
};

/** Throws, naming every feature and limit that falls short. */
export function checkDevice<S extends Signature>(
  device: gpu.Device,
  kernel: Kernel<S>,
  constants?: S["constants"],
): void;

/** A device with all that these kernels and operators need, on top of what `descriptor` asks for. */
export function requestDevice(
  adapter: gpu.Adapter | null,
  kernels: Iterable<Pick<Kernel, "key" | "requiredFeatures" | "requiredLimits"> | Operator<unknown>>,
  descriptor?: {
    label?: string;
    requiredFeatures?: Iterable<string>;
    requiredLimits?: Record<string, number>;
  },
): Promise<gpu.Device>;
