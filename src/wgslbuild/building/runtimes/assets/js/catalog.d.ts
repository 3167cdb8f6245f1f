import type { Signatures } from "./descriptions.js";
import type { AnySignature, Kernel } from "./kernel.js";

export type KernelKey = keyof Signatures;

/** The type of a kernel's struct: `Struct<"scale.wgsl#main", "Params">`. */
export type Struct<
  Key extends KernelKey,
  Name extends keyof Signatures[Key]["structs"],
> = Signatures[Key]["structs"][Name];

export function getKernelKeys(): KernelKey[];

/** Throws if there is none. A literal key must exist; a key made at run time is untyped. */
export function getKernel<Key extends string>(
  key: string extends Key ? Key : Key extends KernelKey ? Key : KernelKey,
): Kernel<[Key] extends [KernelKey] ? Signatures[Key] : AnySignature>;
