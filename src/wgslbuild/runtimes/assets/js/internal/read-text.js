// Reads a URL as UTF-8: with fetch, or from disk where it is a file: URL under Node.

// In a variable, so that a bundler that targets browsers does not try to resolve it.
const NODE_FILES = "node:fs/promises";

async function readBytes(url, init) {
  if (url.protocol === "file:" && globalThis.process?.versions?.node) {
    const files = await import(/* webpackIgnore: true */ /* @vite-ignore */ NODE_FILES);
    return files.readFile(url);
  }
  const response = await fetch(url, init);
  if (!response.ok) throw new Error(`HTTP status ${response.status}`);
  return response.arrayBuffer();
}

export async function readText(url, init) {
  try {
    return new TextDecoder().decode(await readBytes(url, init));
  } catch (cause) {
    throw new Error(`Cannot read ${url}: ${cause.message}`, { cause });
  }
}
