// Kernel refs: `{id, version, digest}` for an entry point, compatible with Doppler's.

import { KERNEL_REF_CONTENT_DIGESTS } from "./digests.js";
import { own } from "./internal/objects.js";
import { sha256 } from "./internal/sha256.js";

export const KERNEL_REF_VERSION = "1.0.0";

export function getKernelRefContentDigest(kernel, entry) {
  const { key } = identify(kernel, entry);
  const digest = own(KERNEL_REF_CONTENT_DIGESTS, key);
  if (digest === undefined) throw new Error(`This build has no digest for "${key}".`);
  return digest;
}

export function buildKernelRefFromKernelEntry(kernel, entry) {
  return refOf(identify(kernel, entry).id, getKernelRefContentDigest(kernel, entry));
}

export function buildLegacyKernelRefFromKernelEntry(kernel, entry) {
  const { id, key } = identify(kernel, entry);
  return refOf(id, sha256(key));
}

export function isKernelRefBoundToKernel(ref, kernel, entry) {
  if (!isPlainObject(ref)) return false;
  const current = buildKernelRefFromKernelEntry(kernel, entry);
  return Object.entries(current).every(([field, value]) => ref[field] === value);
}

function identify(kernel, entry) {
  const file = String(kernel ?? "").trim();
  const name = String(entry ?? "").trim() || "main";
  if (file === "") throw new Error("A kernel ref needs the kernel's file name.");
  return { key: `${file}#${name}`, id: `${token(file.replace(/\.wgsl$/i, ""))}.${token(name)}` };
}

function token(text) {
  const words = text.toLowerCase().match(/[a-z0-9]+/g);
  return words?.join(".") ?? "kernel";
}

function refOf(id, digest) {
  return { id, version: KERNEL_REF_VERSION, digest: `sha256:${digest}` };
}

/** Also true of an object literal from another realm, such as a frame. */
function isPlainObject(value) {
  if (typeof value !== "object" || value === null) return false;
  const prototype = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}
