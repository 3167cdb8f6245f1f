// Follows recorder.js in each page and worker. `wgslbuildSend` is a binding of the DevTools protocol.
function start() {
  const send = globalThis.wgslbuildSend;
  if (!globalThis.GPUDevice || globalThis.wgslbuildSettled) return;
  const CHUNK_BYTES = 3 * 2 ** 20;
  let lines = "";
  const flush = () => {
    if (lines) send(lines);
    lines = "";
  };
  const base64 = (bytes) =>
    bytes.toBase64?.() ?? btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));

  // A line that starts with "=" is a part of the next call's data.
  function emit(call, bytes) {
    if (!lines) queueMicrotask(flush);
    for (let at = 0; bytes && (at === 0 || at < bytes.length); at += CHUNK_BYTES) {
      lines += `=${base64(bytes.subarray(at, at + CHUNK_BYTES))}\n`;
      if (lines.length > CHUNK_BYTES) flush();
    }
    lines += `${JSON.stringify(call)}\n`;
    // A worker may be terminated as soon as it has passed its results on.
    if (call.call === "submit" || call.call === "read") flush();
  }

  const { settled } = logCalls(globalThis, emit, settings.profile);
  Object.defineProperty(globalThis, "wgslbuildSettled", { value: settled });
}

if (globalThis.document) start();
else {
  // A worker gets WebGPU's classes only once its own script has been fetched.
  const get = () => (delete navigator.gpu, start(), navigator.gpu);
  Object.defineProperty(navigator, "gpu", { get, configurable: true });
}
