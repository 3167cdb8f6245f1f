export interface Tuned {
  /** For `getKernel`. */
  readonly key: string;
  readonly constants: Record<string, number | boolean>;
  /** Its parameters and its overrides' values, for working out the dispatch. */
  readonly params: Readonly<Record<string, any>>;
}

/**
 * The fastest variant of a `[kernel.NAME]` table that has these `params`, by the parsed tuning.json.
 * `undefined` if no adapter like this one was tuned, or the winner has been edited since.
 * With no `caseName`, the first benchmark case decides.
 */
export function pickTuned(
  tuning: { readonly format: number; readonly adapters: readonly object[] },
  info: { vendor?: string; architecture?: string; device?: string; description?: string },
  group: string,
  params?: Readonly<Record<string, unknown>>,
  caseName?: string,
): Tuned | undefined;
