import type * as gpu from "./internal/webgpu.js";
import type { Binding, Kernel, Resources, Signature } from "./kernel.js";
import type { Input, Packer, Typed } from "./packing.js";

/** A kernel, or what `loadVariant` or `loadHotPipeline` gave. */
export type Runnable<S extends Signature> =
  | Kernel<S>
  | { readonly kernel: Kernel<S>; readonly pipeline: gpu.ComputePipeline };

/** For each binding, a value to upload or a resource that is on the device already. */
export type Values<S extends Signature> = {
  readonly [Name in keyof S["bindings"]]: Input<S["bindings"][Name]> | OnDevice<Resources<S>[Name]>;
};

/** Without WebGPU's types a resource is `any`, which would hide every mistake in a value. */
type OnDevice<T> = 0 extends 1 & T ? { readonly label: string } | { readonly buffer: Mappable } : T;
type Mappable = { mapAsync: unknown };

type Written<S> = S extends { outputs: infer O } ? O : Record<string, any>;

/** The writable bindings that were given as values. */
export type Outputs<S extends Signature, Given> = {
  -readonly [Name in keyof Given & keyof Written<S> as Given[Name] extends
    | Mappable
    | { buffer: Mappable }
    ? never
    : Name]: Written<S>[Name];
};

export type Size = number | readonly [number, number?, number?];

/** With neither `threads` nor `workgroups`, the kernel's `grid` decides. */
export type RunOptions<S extends Signature> = { constants?: S["constants"] } & (
  | { /** Divided by the workgroup size, and rounded up. */ threads?: Size; workgroups?: never }
  | { workgroups?: Size; threads?: never }
);

/** Copies the values at once, runs the kernel once, and reads back those that it can write. */
export function runKernel<S extends Signature, Given extends Values<S>>(
  device: gpu.Device,
  kernel: Runnable<S>,
  values: Given,
  options?: RunOptions<S>,
): Promise<Outputs<S, Given>>;

/** Like `runKernel`, but reads nothing back. Rejects if WebGPU refuses the work. */
export function dispatch<S extends Signature>(
  device: gpu.Device,
  kernel: Runnable<S>,
  values: Values<S>,
  options?: RunOptions<S>,
): Promise<void>;

/** A buffer for this binding that holds `value`. */
export function upload<T>(
  device: gpu.Device,
  binding: Binding & Packer<T>,
  value: Input<T>,
): gpu.Buffer;

/** A buffer of zeros, with `count` elements in its runtime-sized array. */
export function allocate<T>(
  device: gpu.Device,
  binding: Binding & Packer<T>,
  count?: number,
): gpu.Buffer;

/** The whole buffer, once all submitted work is done. Arrays of numbers come as typed arrays. */
export function readBack<T>(
  device: gpu.Device,
  binding: Binding & Packer<T>,
  buffer: gpu.Buffer,
): Promise<Typed<T>>;
