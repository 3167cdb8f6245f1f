// For development: pipelines that follow the watcher while the page keeps running.

import { dev, isProduction } from "./internal/dev.js";
import { showFaults } from "./internal/overlay.js";
import { loadPipeline } from "./internal/pipelines.js";
import { resolveUrl } from "./internal/urls.js";
import { versionOf, Watcher } from "./internal/watcher.js";
import { Kernel } from "./kernel.js";

const RELOADED_FOR = "wgslbuild reloaded for ";

const watchers = new Map();

export async function loadHotPipeline(device, kernel, options = {}) {
  const { server } = options;
  const constants = options.constants && { ...options.constants };
  const load = async (kernel, source) => ({
    kernel,
    pipeline: await loadPipeline(device, kernel, { constants, source }),
  });
  if (isProduction) return { ...(await load(kernel)), constants, close() {} };

  const watcher = dev && !server ? dev.watcher : watcherAt(server ?? ".");
  const fetchLatest = async () => {
    const { entry, source } = await watcher.channel.fetchEntry(kernel.key);
    return [new Kernel(entry), source];
  };
  // The page may have worked out its dispatch from the parameters.
  const fitsHost = (latest) =>
    latest.interfaceDigest === kernel.interfaceDigest &&
    JSON.stringify(latest.params) === JSON.stringify(kernel.params);

  let first;
  try {
    first = await load(kernel, await kernel._readSource());
  } catch (error) {
    // A save may have come between the page's scripts and its WGSL.
    const [latest, source] = await fetchLatest().catch(() => []);
    if (!latest || !fitsHost(latest)) throw error;
    first = await load(latest, source);
  }

  let onSwap;
  let isClosed = false;
  const unsubscribe = watcher.subscribe(async () => {
    if (!watcher.newerVersion(hot.kernel)) return;
    const ok = watcher.isPassing;
    const [latest, source] = await fetchLatest();
    if (!fitsHost(latest)) {
      if (options.onReload) options.onReload(latest);
      else await watcher.channel.reload(hot.kernel, versionOf(latest), ok);
      return;
    }
    const swapped = await load(latest, source);
    if (isClosed) return;
    Object.assign(hot, swapped);
    onSwap?.(hot);
  });
  const close = () => {
    isClosed = true;
    unsubscribe();
  };
  const hot = { ...first, constants, close };
  // The kernel may have been saved since the page loaded, and its first use must not be stale.
  await watcher.caughtUp();
  onSwap = options.onSwap;
  return hot;
}

function watcherAt(url) {
  const { origin } = resolveUrl(url, import.meta.url);
  if (!watchers.has(origin)) watchers.set(origin, new Watcher(httpChannel(origin)));
  return watchers.get(origin);
}

/** To `wgslbuild watch --serve`. */
function httpChannel(origin) {
  return {
    listen(onEvent, onOpen) {
      const events = new EventSource(`${origin}/events`);
      events.onopen = onOpen;
      events.onmessage = ({ data }) => onEvent(JSON.parse(data));
      return () => events.close();
    },
    async fetchEntry(key) {
      const response = await fetch(`${origin}/entry?${new URLSearchParams({ key })}`);
      if (!response.ok) throw new Error(`Cannot fetch ${key}: HTTP status ${response.status}`);
      return response.json();
    },
    showFaults: (faults) => showFaults(origin, faults),
    reload: reloadOnce,
  };
}

/** A page that gets its scripts elsewhere can come back as it was, and must not reload for ever. */
async function reloadOnce(running, wanted, ok) {
  const attempt = `${versionOf(running)} ${wanted} ${ok}`;
  const item = RELOADED_FOR + running.key;
  const canReload = globalThis.location?.reload && globalThis.sessionStorage;
  if (!canReload || sessionStorage.getItem(item) === attempt) {
    const cause = ok ? "this page runs an earlier build" : "out/ waits for a build that passes";
    throw new Error(`The bindings or layout of ${running.key} have changed, but ${cause}.`);
  }
  sessionStorage.setItem(item, attempt);
  await refreshCachedOutputs();
  location.reload();
}

/** A reload takes scripts from the browser's cache, if their server did not say not to. */
function refreshCachedOutputs() {
  const out = resolveUrl("..", import.meta.url).href;
  const urls = performance.getEntriesByType("resource").map((entry) => entry.name);
  const outputs = urls.filter((url) => url.startsWith(out) && /\.js(on)?(\?|$)/.test(url));
  const refresh = async (url) => (await fetch(url, { cache: "reload" })).arrayBuffer();
  return Promise.allSettled([...new Set(outputs)].map(refresh));
}
