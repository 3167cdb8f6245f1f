import type * as gpu from "./internal/webgpu.js";

export interface Tuned {
  /** For `getKernel`. */
  readonly key: string;
  readonly constants: Record<string, number | boolean>;
  /** Its parameters and its overrides' values, for working out the dispatch. */
  readonly params: Readonly<Record<string, any>>;
}

/**
 * The fastest variant of a `[kernel.NAME]` table that has these `params`, by the parsed tuning.json.
 * `undefined` if no adapter like this one has a winner that `device` can run and that is unedited.
 * An adapter's `info` alone does not say what it can run, so give the adapter or the device.
 * With no `caseName`, the first benchmark case decides.
 */
export function pickTuned(
  tuning: { readonly format: number; readonly adapters: readonly object[] },
  device:
    | gpu.Adapter
    | gpu.Device
    | { vendor?: string; architecture?: string; device?: string; description?: string },
  group: string,
  params?: Readonly<Record<string, unknown>>,
  caseName?: string,
): Tuned | undefined;
