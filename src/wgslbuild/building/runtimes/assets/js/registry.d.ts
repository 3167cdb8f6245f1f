import type { Url } from "./internal/webgpu.js";
import type { Binding } from "./kernel.js";

export interface Capabilities {
  readonly hasF16?: boolean;
  readonly hasSubgroups?: boolean;
}

export interface RegistryBinding {
  /** 0 where it is left out. */
  readonly group?: number;
  readonly index: number;
  readonly name?: string;
  readonly type: Binding["type"];
  readonly optional?: boolean;
}

export interface RegistryUniforms {
  readonly size: number;
  readonly fields: readonly {
    readonly name: string;
    readonly type: string;
    readonly offset: number;
  }[];
}

export interface RegistryVariant {
  readonly wgsl: string;
  readonly entryPoint?: string;
  readonly workgroup?: readonly number[];
  readonly requires?: readonly string[];
  readonly bindingsOverride?: readonly RegistryBinding[];
  readonly uniformsOverride?: RegistryUniforms | null;
  readonly wgslOverrides?: Readonly<Record<string, number | boolean>>;
  readonly sharedMemory?: number;
  readonly [key: string]: unknown;
}

export interface RegistryOperation {
  readonly description?: string;
  readonly baseBindings?: readonly RegistryBinding[];
  readonly baseUniforms?: RegistryUniforms | null;
  readonly variants: Readonly<Record<string, RegistryVariant>>;
  readonly [key: string]: unknown;
}

export interface Registry {
  readonly version?: string;
  readonly operations: Readonly<Record<string, RegistryOperation>>;
  readonly [key: string]: unknown;
}

export interface KernelConfig {
  operation: string;
  variant: string;
  wgsl: string;
  entryPoint: string;
  workgroup: readonly number[] | undefined;
  requires: readonly string[];
  bindings: RegistryBinding[];
  uniforms: RegistryUniforms | null;
  wgslOverrides: Readonly<Record<string, number | boolean>>;
  sharedMemory: number;
}

/** Relative to this module; `null` restores `./registry.json`. Drops the loaded registry. */
export function setRegistryUrl(url: Url | null): void;
export function clearRegistryCache(): void;
/** Loads once. The result is frozen. */
export function getRegistry(): Promise<Registry>;

/** Overrides replace or join the base by group and index, and the result is sorted by both. */
export function mergeBindings<B extends { readonly group?: number; readonly index: number }>(
  base: readonly B[],
  override?: readonly B[] | null,
): B[];

// These throw until `getRegistry` has finished.
export function getRegistrySync(): Registry;
export function getOperation(operation: string): RegistryOperation | undefined;
export function getVariant(operation: string, variant: string): RegistryVariant | undefined;
export function getVariantNames(operation: string): string[];
export function isVariantAvailable(
  operation: string,
  variant: string,
  capabilities: Capabilities,
): boolean;
export function getAvailableVariants(operation: string, capabilities: Capabilities): string[];
export function resolveKernelConfig(operation: string, variant: string): KernelConfig | null;
