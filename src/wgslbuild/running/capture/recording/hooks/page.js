// Follows recorder.js in each page and worker. `wgslbuildSend` is a binding of the DevTools protocol.
function start() {
  const send = globalThis.wgslbuildSend;
  delete globalThis.wgslbuildSend;
  if (!globalThis.GPUDevice || globalThis.wgslbuildSettled) return;
  const CHUNK_BYTES = 3 * 2 ** 20;
  const POSTED_BYTES = 2 ** 18;
  let lines = "";
  const flush = () => {
    if (lines) send(lines);
    lines = "";
  };
  const base64 = (bytes) =>
    bytes.toBase64?.() ?? btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));

  // A page from elsewhere would need the user's permission to reach loopback.
  let Request = /^http:\/\/(127\.0\.0\.1|localhost)(:|$)/.test(origin) && globalThis.XMLHttpRequest;

  /** It waits for the answer, so that nothing is lost if the page or worker ends next. */
  function post(bytes) {
    try {
      const request = new Request();
      request.open("POST", settings.inbox, false);
      // Any body but a blob would be copied into the protocol's account of the request.
      request.send(new Blob([bytes.buffer instanceof ArrayBuffer ? bytes : bytes.slice()]));
      if (request.status === 200) return (lines += `@${request.responseText}\n`);
    } catch {} // as under a content security policy
    return (Request = undefined);
  }

  // A line that starts with "=" is a part of the next call's data, and "@" names all of it.
  function emit(call, bytes) {
    if (!lines) queueMicrotask(flush);
    const isPosted = Request && bytes?.length > POSTED_BYTES && post(bytes);
    for (let at = 0; bytes && !isPosted && (at === 0 || at < bytes.length); at += CHUNK_BYTES) {
      lines += `=${base64(bytes.subarray(at, at + CHUNK_BYTES))}\n`;
      if (lines.length > CHUNK_BYTES) flush();
    }
    lines += `${JSON.stringify(call)}\n`;
    // A worker may be terminated as soon as it has passed its results on.
    if (isPosted || call.call === "submit" || call.call === "read") flush();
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
