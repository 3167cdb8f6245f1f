/** The hex digest of each `<kernel>#<entry>`. */
export const KERNEL_REF_CONTENT_DIGESTS: Readonly<Record<string, string>>;
