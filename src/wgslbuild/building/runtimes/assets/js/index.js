// Everything that an application needs. Each module can also be imported alone.

export * from "./catalog.js";
export * from "./device.js";
export * from "./kernel-ref.js";
export { Kernel } from "./kernel.js";
export * from "./loader.js";
export * from "./operator.js";
export * from "./registry.js";
export * from "./routing.js";
export * from "./rule-matcher.js";
export * from "./run.js";
export * from "./tuning.js";
