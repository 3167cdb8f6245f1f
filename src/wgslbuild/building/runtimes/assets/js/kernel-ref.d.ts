// In each function both names are trimmed, a blank entry means "main", and a blank kernel throws.

export interface KernelRef {
  id: string;
  version: string;
  /** `sha256:<hex>` */
  digest: string;
}

export const KERNEL_REF_VERSION: "1.0.0";

/** The hex digest. Throws if this build has no such entry. */
export function getKernelRefContentDigest(kernel: string, entry?: string | null): string;

/** Throws if this build has no such entry. */
export function buildKernelRefFromKernelEntry(kernel: string, entry?: string | null): KernelRef;

/** A ref whose digest is that of the key, not of the source. The entry need not exist. */
export function buildLegacyKernelRefFromKernelEntry(
  kernel: string,
  entry?: string | null,
): KernelRef;

/** Whether `ref` is a plain object equal to this build's ref for the entry. */
export function isKernelRefBoundToKernel(
  ref: unknown,
  kernel: string,
  entry?: string | null,
): boolean;
