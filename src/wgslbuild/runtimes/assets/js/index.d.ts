export * from "./catalog.js";
export * from "./device.js";
export * from "./kernel-ref.js";
export * from "./kernel.js";
export * from "./loader.js";
export type { Input, NumberArray, Packer } from "./packing.js";
export * from "./registry.js";
export * from "./routing.js";
export * from "./rule-matcher.js";
