export * from "./device.js";
export type * from "./kernel.js";
export { loadPipeline, loadShaderModule, loadSource } from "./loader.js";
export type { Input, NumberArray, Packer, Typed } from "./packing.js";
export * from "./operator.js";
export * from "./run.js";
