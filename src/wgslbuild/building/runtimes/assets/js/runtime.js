// What goes with kernels.js: the part of index.js that imports no table of all kernels.

export * from "./device.js";
export { loadPipeline, loadShaderModule, loadSource } from "./internal/pipelines.js";
export * from "./operator.js";
export * from "./run.js";
