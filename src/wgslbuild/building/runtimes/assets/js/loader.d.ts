import type * as gpu from "./internal/webgpu.js";
import type { AnySignature, Kernel, Signature } from "./kernel.js";

export interface SourceOptions {
  /** The WGSL, if the application has it already. Its digest is still checked. */
  source?: string;
}

export interface PipelineOptions<S extends Signature = AnySignature> extends SourceOptions {
  /** By the overrides' names, also where they have an `@id`. */
  constants?: S["constants"];
}

/** Where out/wgsl/ is served, relative to this module. `null` restores `../wgsl/`. */
export function setKernelBaseUrl(url: gpu.Url | null): void;

/** Rejects a text whose digest is not the kernel's. */
export function loadSource<S extends Signature>(kernel: Kernel<S>): Promise<string>;

/** For render pipelines and layouts of your own. Cached by device and digest. */
export function loadShaderModule<S extends Signature>(
  device: gpu.Device,
  kernel: Kernel<S>,
  options?: SourceOptions,
): Promise<gpu.ShaderModule>;

/** Checks the device and the digest first. Cached by device, digest and constants. */
export function loadPipeline<S extends Signature>(
  device: gpu.Device,
  kernel: Kernel<S>,
  options?: PipelineOptions<S>,
): Promise<gpu.ComputePipeline>;

/** A variant of the registry, with its `wgslOverrides` under any constants given here. */
export function loadVariant(
  device: gpu.Device,
  operation: string,
  variant: string,
  options?: PipelineOptions,
): Promise<{ kernel: Kernel; pipeline: gpu.ComputePipeline; constants: AnySignature["constants"] }>;
