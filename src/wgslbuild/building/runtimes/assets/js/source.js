// Finding the WGSL of a kernel that does not hold it. Not in internal/: URLs start from here.

import { readText } from "./internal/read-text.js";
import { sha256 } from "./internal/sha256.js";
import { resolveUrl } from "./internal/urls.js";

const FIX =
  "In a bundle, import kernels from kernels.js, import all-wgsl.js, or call setKernelBaseUrl.";

let folder = null;
let readChunk = null;

export function setKernelBaseUrl(url) {
  folder = url == null ? null : String(url).replace(/\/?$/, "/");
}

/** `chunks` are functions that import the modules behind kernels.js. */
export function useChunks(chunks) {
  readChunk = async ({ kernel, digest }) => {
    const chunk = await chunks[parseInt(sha256(kernel).slice(0, 2), 16) % chunks.length]();
    return Object.values(chunk).find((other) => other.digest === digest)?.source;
  };
}

export async function findSource(kernel) {
  const bundled = folder ? undefined : await readChunk?.(kernel);
  if (bundled !== undefined) return bundled;
  const path = kernel.kernel.split("/").map(encodeURIComponent).join("/");
  const url = new URL(path, resolveUrl(folder ?? "../wgsl/", import.meta.url));
  const text = await readText(url, FIX);
  try {
    return verified(kernel, text, url);
  } catch {
    // An HTTP cache may still hold the file of an earlier build.
    return verified(kernel, await readText(url, FIX, { cache: "reload" }), url);
  }
}

/** The text as the build hashed it, whatever a checkout or a server did to its line ends. */
export function verified(kernel, text, origin) {
  const source = text.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n");
  const digest = sha256(`${source}\n@@entry:${kernel.entry}`);
  if (digest !== kernel.digest) {
    throw new Error(
      `Refusing ${kernel.key}: ${origin} has the digest ${digest}, not ${kernel.digest}. ` +
        "The WGSL and this runtime must come from the same build.",
    );
  }
  return source;
}
