// Reads WGSL or JSON from a URL: with fetch, or from disk where it is a file: URL under Node.

async function readBytes(url, init) {
  if (url.protocol === "file:" && globalThis.process?.versions?.node) {
    // In a variable, so that a bundler that targets browsers does not try to resolve it.
    const name = "node:fs/promises";
    return (await import(/* webpackIgnore: true */ /* @vite-ignore */ name)).readFile(url);
  }
  const response = await fetch(url, init);
  if (!response.ok) throw new Error(`HTTP status ${response.status}`);
  return response.arrayBuffer();
}

/** `fix` says what to do if the server sends a page instead. */
export async function readText(url, fix, init) {
  let text;
  try {
    text = new TextDecoder().decode(await readBytes(url, init));
  } catch (cause) {
    throw new Error(`Cannot read ${url}: ${cause.message}`, { cause });
  }
  // Many servers answer a path that they lack with index.html, and the status 200.
  if (/^\s*</.test(text)) {
    throw new Error(`Cannot read ${url}: the server sent an HTML page in its place. ${fix}`);
  }
  return text;
}
