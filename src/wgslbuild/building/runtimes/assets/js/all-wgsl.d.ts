// Import this once, and a bundler ships the WGSL of every kernel for `getKernel` and `loadVariant`.
export {};
