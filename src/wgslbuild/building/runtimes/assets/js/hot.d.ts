import type * as gpu from "./internal/webgpu.js";
import type { AnySignature, Kernel, Signature } from "./kernel.js";

/** Read `pipeline` each time you dispatch. Bind groups made for an earlier one stay valid. */
export interface HotPipeline<S extends Signature = AnySignature> {
  readonly kernel: Kernel<S>;
  readonly pipeline: gpu.ComputePipeline;
  readonly constants?: S["constants"];
  /** Stop following the watcher. The pipeline stays usable. */
  close(): void;
}

export interface HotOptions<S extends Signature = AnySignature> {
  constants?: S["constants"];
  /** The address of `wgslbuild watch --serve`, unless that or the Vite plugin serves this module. */
  server?: string;
  /** Called after each swap. */
  onSwap?(hot: HotPipeline<S>): void;
  /** Called, in place of reloading the page, when a new version needs other host code. */
  onReload?(kernel: Kernel): void;
}

/** Like `loadPipeline`, but follows each save. On an error it keeps the last good pipeline. */
export function loadHotPipeline<S extends Signature>(
  device: gpu.Device,
  kernel: Kernel<S>,
  options?: HotOptions<S>,
): Promise<HotPipeline<S>>;
