// WebGPU's own types where the program has them (lib.dom or @webgpu/types), and `any` otherwise.

type Global<Name extends string> =
  typeof globalThis extends Record<Name, { prototype: infer Instance }> ? Instance : any;

export type Adapter = Global<"GPUAdapter">;
export type Device = Global<"GPUDevice">;
export type Buffer = Global<"GPUBuffer">;
export type BindGroup = Global<"GPUBindGroup">;
export type BindGroupLayout = Global<"GPUBindGroupLayout">;
export type ComputePipeline = Global<"GPUComputePipeline">;
export type ShaderModule = Global<"GPUShaderModule">;

export type BufferResource =
  Global<"GPUBuffer"> | { buffer: Global<"GPUBuffer">; offset?: number; size?: number };

export type OtherResource =
  | Global<"GPUSampler">
  | Global<"GPUTexture">
  | Global<"GPUTextureView">
  | Global<"GPUExternalTexture">;

export type Url = string | { readonly href: string };
