import type * as gpu from "./internal/webgpu.js";
import type { Packer } from "./packing.js";

/** The types of one entry point. A binding that is not a buffer has the type `null`. */
export interface Signature {
  structs: object;
  bindings: object;
  constants: object;
}

/** For a kernel that is chosen at run time. */
export interface AnySignature {
  structs: Record<string, any>;
  bindings: Record<string, any>;
  constants: Record<string, number | boolean>;
}

export type BufferType = "uniform" | "storage" | "read-only-storage";

export interface Binding {
  readonly name: string;
  readonly group: number;
  readonly binding: number;
  readonly type: BufferType | "sampler" | "texture" | "storage-texture" | "external-texture";
}

export interface Override {
  readonly name: string;
  readonly id?: number;
  readonly type: string | null;
  /** It has no initialiser, so a pipeline needs a value for it. */
  readonly required: boolean;
  readonly default: number | boolean | null;
}

/** `null` stands for what the build could not work out. */
export interface Workgroup {
  readonly workgroupSize: readonly [number | null, number | null, number | null] | null;
  readonly workgroupBytes: number | null;
}

/** A `GPUBindGroupLayoutDescriptor`. */
export interface BindGroupLayoutDescriptor {
  entries: {
    binding: number;
    visibility: number;
    buffer?: { type: BufferType; minBindingSize: number };
    sampler?: object;
    texture?: object;
    storageTexture?: any;
    externalTexture?: object;
  }[];
}

/** Picks by a binding's type: `any` (of a kernel chosen at run time), a buffer's, or `null`. */
type ByKind<T, Untyped, Buffer, Other> = 0 extends 1 & T
  ? Untyped
  : [T] extends [null]
    ? Other
    : Buffer;

export type Resources<S extends Signature> = {
  readonly [Name in keyof S["bindings"]]: ByKind<
    S["bindings"][Name],
    gpu.BufferResource | gpu.OtherResource,
    gpu.BufferResource,
    gpu.OtherResource
  >;
};

export class Kernel<S extends Signature = AnySignature> implements Workgroup {
  /** From a value of `entries` in manifest.json. For this build's kernels, use `getKernel`. */
  constructor(description: object);
  /** `<kernel>#<entry>` */
  readonly key: string;
  readonly kernel: string;
  readonly entry: string;
  /** In hex. */
  readonly digest: string;
  /** Equal for two builds of a kernel that need the same host code. */
  readonly interfaceDigest: string;
  /** The WGSL, if the kernel was imported from kernels.js. */
  readonly source?: string;
  readonly stage: "compute" | "vertex" | "fragment";
  /** False if the WGSL compiled but the build could not read its bindings and overrides. */
  readonly reflected: boolean;
  /** With every override at its default. */
  readonly workgroupSize: Workgroup["workgroupSize"];
  readonly workgroupBytes: number | null;
  /** The size of its `var<immediate>`, or 0. */
  readonly immediateBytes: number;
  readonly requiredFeatures: readonly string[];
  /** By their names in `navigator.gpu.wgslLanguageFeatures`. */
  readonly requiredLanguageFeatures: readonly string[];
  /** Only those above WebGPU's defaults. */
  readonly requiredLimits: Readonly<Record<string, number>>;
  readonly overrides: readonly Override[];
  /** The sets of pipeline constants that the build checked. */
  readonly pipelines: readonly (Workgroup & { readonly constants: S["constants"] })[];
  /** A variant's parameters or defines. */
  readonly params: Readonly<Record<string, any>>;
  /** The config's `grid`, which `runKernel` and `dispatch` use when they are given none. */
  readonly grid: { readonly threads?: unknown[]; readonly workgroups?: unknown[] } | null;
  readonly structs: { readonly [Name in keyof S["structs"]]: Packer<S["structs"][Name]> };
  /** Those that the entry point uses. A buffer's binding is also its packer. */
  readonly bindings: {
    readonly [Name in keyof S["bindings"]]: ByKind<
      S["bindings"][Name],
      any,
      Binding & Packer<S["bindings"][Name]>,
      Binding
    >;
  };
  /** By group; `null` if the build could not work out a binding. */
  readonly bindGroupLayouts: readonly BindGroupLayoutDescriptor[] | null;
  /** By group. Made once for each device. */
  getBindGroupLayouts(device: gpu.Device): readonly gpu.BindGroupLayout[];
  /** By group, from a resource for each binding's name. */
  createBindGroups(device: gpu.Device, resources: Resources<S>): gpu.BindGroup[];
}

export {};
