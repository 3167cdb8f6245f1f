import type * as gpu from "./internal/webgpu.js";

export type Dtype =
  | "float32"
  | "float16"
  | "int32"
  | "int16"
  | "int8"
  | "uint32"
  | "uint8"
  | "bool"
  | "int64";

export interface InputTensor {
  readonly data: ArrayLike<number> | ArrayLike<bigint>;
  readonly shape: readonly number[];
  /** By default that of the typed array, or `float32`. A `Uint16Array` holds float16's bits. */
  readonly dtype?: Dtype;
}

export interface Tensor<Data = ArrayLike<number> | ArrayLike<bigint>> {
  data: Data;
  shape: readonly number[];
  dtype: Dtype;
}

/** Call `buffer.destroy()` when you are done with it. */
export interface GpuTensor<Data = Tensor["data"]> {
  readonly buffer: gpu.Buffer;
  readonly shape: readonly number[];
  readonly dtype: Dtype;
  /** Never there: it carries the type that `readTensor` gives. */
  readonly _data?: Data;
}

export interface CallOptions {
  attrs?: Readonly<Record<string, unknown>>;
  args?: Readonly<Record<string, unknown>>;
  /** Optional outputs to compute too; or for each a shape, or `true` to infer it. */
  outputs?: readonly string[] | Readonly<Record<string, true | readonly number[]>>;
}

type Inputs = Readonly<Record<string, InputTensor | GpuTensor<unknown> | null | undefined>>;

/** `Outputs` has the typed array of each output. */
export class Operator<Outputs = Record<string, Tensor["data"]>> {
  /** From the JSON in out/operators/. For this build's operators, import operators.js. */
  constructor(plans: object);
  readonly name: string;
  /** For each request, the plan that would run on this adapter or device. */
  plansFor(adapter: gpu.Adapter | gpu.Device): {
    /** Absent for a request with named axes, whose variant depends on their sizes. */
    variant?: string;
    profiles: string[];
    requiredFeatures: string[];
    requiredLimits: Record<string, number>;
  }[];
  protected outputs?: Outputs;
}

/** Reads the inputs at once. Rejects a call that no request covers, and says what to change. */
export function runOperator<Outputs>(
  device: gpu.Device,
  operator: Operator<Outputs>,
  inputs: Inputs,
  options?: CallOptions & { output?: "cpu" },
): Promise<{ [Name in keyof Outputs]: Tensor<Outputs[Name]> }>;
export function runOperator<Outputs>(
  device: gpu.Device,
  operator: Operator<Outputs>,
  inputs: Inputs,
  options: CallOptions & { output: "gpu" },
): Promise<{ [Name in keyof Outputs]: GpuTensor<Outputs[Name]> }>;

/** A copy on the device, for weights and whatever else many calls use. */
export function uploadTensor(device: gpu.Device, tensor: InputTensor): GpuTensor;

export function readTensor<Data>(device: gpu.Device, tensor: GpuTensor<Data>): Promise<Tensor<Data>>;

export {};
