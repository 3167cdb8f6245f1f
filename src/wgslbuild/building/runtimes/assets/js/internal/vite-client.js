// The page's half of the Vite plugin. It reaches the watcher over Vite's own socket.

import { versionOf, Watcher } from "./watcher.js";

const socket = import.meta.hot;
const awaitedEntries = new Map();
let requests = 0;
let shown = "[]";
let isReloading = false;

const watcher = new Watcher({
  listen(onEvent) {
    socket?.on("wgslbuild:build", onEvent);
    socket?.send("wgslbuild:listen");
    return () => socket?.off("wgslbuild:build", onEvent);
  },
  fetchEntry(key) {
    const id = requests++;
    socket.send("wgslbuild:entry", { id, key });
    return new Promise((resolve, reject) => awaitedEntries.set(id, { resolve, reject }));
  },
  showFaults(faults) {
    // Also what keeps the overlay away once it is dismissed.
    if (shown === (shown = JSON.stringify(faults))) return;
    socket.send("wgslbuild:faults", faults);
  },
  // By way of the server, because a worker cannot reload its page.
  reload(running, wanted, ok) {
    if (!ok || isReloading) return;
    isReloading = true;
    socket.send("wgslbuild:reload", { key: running.key, change: `${versionOf(running)} ${wanted}` });
  },
});

socket?.on("wgslbuild:entry", ({ id, error, ...entry }) => {
  const { resolve, reject } = awaitedEntries.get(id);
  awaitedEntries.delete(id);
  if (error) reject(new Error(error));
  else resolve(entry);
});

socket?.on("wgslbuild:clear", () => {
  for (const overlay of globalThis.document?.querySelectorAll("vite-error-overlay") ?? []) {
    if (overlay.shadowRoot.querySelector(".plugin").textContent.includes("wgslbuild")) {
      overlay.close();
    }
  }
});

// Errors show even on a page that has loaded no kernel yet.
watcher.subscribe(() => {});

const reloadedKeys = new Set();
const pipelinesByDevice = new WeakMap();

export const dev = {
  watcher,

  /** For a kernel whose pipeline or text the page holds itself, so that we cannot swap it. */
  reloadOnChange(kernel) {
    if (reloadedKeys.has(kernel.key)) return;
    reloadedKeys.add(kernel.key);
    watcher.subscribe(() => {
      const wanted = watcher.newerVersion(kernel);
      if (wanted) watcher.channel.reload(kernel, wanted, watcher.isPassing);
    });
  },

  /** For `runKernel` and `dispatch`, which look the pipeline up on every call. */
  async hotPipeline(device, kernel, constants) {
    const { loadHotPipeline } = await import("../hot.js");
    if (!pipelinesByDevice.has(device)) pipelinesByDevice.set(device, new Map());
    const pipelines = pipelinesByDevice.get(device);
    const name = JSON.stringify([kernel.key, constants]);
    if (!pipelines.has(name)) {
      const loading = loadHotPipeline(device, kernel, { constants });
      loading.catch(() => pipelines.delete(name));
      pipelines.set(name, loading);
    }
    return pipelines.get(name);
  },
};
