// Resolving a URL that an application gives us, in a module that may have been bundled.

/**
 * Relative to `moduleUrl`, where that is real. webpack puts the source file's path there, which a
 * page cannot read, and a bundle that is no ES module has nothing; the page's URL stands in.
 *
 * Callers must not write `new URL(variable, import.meta.url)`: webpack takes that for an import.
 */
export function resolveUrl(url, moduleUrl) {
  const page = globalThis.document?.baseURI ?? globalThis.location?.href;
  const isReal = moduleUrl && (!moduleUrl.startsWith("file:") || !page || page.startsWith("file:"));
  return new URL(url, isReal ? moduleUrl : page);
}
