// For development: pipelines that follow `wgslbuild watch --serve` while the page keeps running.

import { descriptionOf } from "./internal/described.js";
import { showFaults } from "./internal/overlay.js";
import { Kernel } from "./kernel.js";
import { loadPipeline } from "./loader.js";

const EVENT_FORMAT = 1;
const RELOADED_FOR = "wgslbuild reloaded for ";

const watchers = new Map();

export async function loadHotPipeline(device, kernel, options = {}) {
  const { constants, server = import.meta.url } = options;
  const { origin } = new URL(server);
  let loaded;
  try {
    loaded = { kernel, pipeline: await loadPipeline(device, kernel, { constants }) };
  } catch (error) {
    // A save may have come between the page's scripts and its WGSL.
    const latest = await fetchLatest(origin, kernel.key).catch(() => null);
    if (!latest || hostSide(latest.kernel) !== hostSide(kernel)) throw error;
    const pipeline = await loadPipeline(device, latest.kernel, {
      constants,
      source: latest.source,
    });
    loaded = { kernel: latest.kernel, pipeline };
  }
  if (!watchers.has(origin)) watchers.set(origin, new Watcher(origin));
  return watchers.get(origin).add(device, loaded, options);
}

/** One stream of events for all of a page's pipelines: browsers allow few connections a host. */
class Watcher {
  #origin;
  #events;
  #subscriptions = new Set();
  #digests = new Map();
  #build = null;
  #isFirstOfStream = true;

  constructor(origin) {
    this.#origin = origin;
    this.#events = new EventSource(`${origin}/events`);
    this.#events.onopen = () => (this.#isFirstOfStream = true);
    this.#events.onmessage = ({ data }) => this.#receive(JSON.parse(data));
  }

  add(device, loaded, options) {
    const hot = { ...loaded, close: () => this.#remove(subscription) };
    const subscription = { hot, device, options, fault: null, queue: Promise.resolve() };
    this.#subscriptions.add(subscription);
    if (this.#build) this.#catchUp(subscription);
    return hot;
  }

  #remove(subscription) {
    if (!this.#subscriptions.delete(subscription)) return;
    if (this.#subscriptions.size === 0) {
      this.#events.close();
      this.#build = null;
      watchers.delete(this.#origin);
    }
    this.#showFaults();
  }

  #receive(build) {
    if (build.format !== EVENT_FORMAT) {
      this.#events.close();
      const message = `The server sends format ${build.format}, and this page reads ${EVENT_FORMAT}.`;
      showFaults(this.#origin, [{ message, hint: "reload the page" }]);
      return;
    }
    if (this.#isFirstOfStream) this.#digests.clear();
    this.#isFirstOfStream = false;
    for (const [key, digest] of Object.entries(build.changed)) this.#digests.set(key, digest);
    for (const key of build.removed) this.#digests.delete(key);
    this.#build = build;
    this.#showFaults();
    for (const subscription of this.#subscriptions) this.#catchUp(subscription);
  }

  /** In turn, so that a slow compile cannot land after a later one. */
  #catchUp(subscription) {
    subscription.queue = subscription.queue.then(async () => {
      try {
        await this.#update(subscription);
        subscription.fault = null;
      } catch ({ message }) {
        subscription.fault = { message };
      }
      this.#showFaults();
    });
  }

  async #update(subscription) {
    const { hot, device, options } = subscription;
    const { key } = hot.kernel;
    if (!this.#subscriptions.has(subscription) || this.#digests.get(key) === hot.kernel.digest)
      return;
    if (!this.#digests.has(key)) {
      if (this.#build.ok) throw new Error(`The build no longer has ${key}.`);
      return;
    }
    const { ok } = this.#build;
    const { kernel, source } = await fetchLatest(this.#origin, key);
    if (hostSide(kernel) !== hostSide(hot.kernel)) {
      if (options.onReload) options.onReload(kernel);
      else reloadOnce(hot.kernel, kernel, ok);
      return;
    }
    const pipeline = await loadPipeline(device, kernel, { constants: options.constants, source });
    if (!this.#subscriptions.has(subscription)) return;
    Object.assign(hot, { kernel, pipeline });
    options.onSwap?.(hot);
  }

  #showFaults() {
    const { ok = true, diagnostics = [] } = this.#build ?? {};
    const errors = diagnostics.filter((each) => each.severity === "error");
    // Under --strict, warnings alone can fail a build.
    const failing = ok || errors.length > 0 ? errors : diagnostics;
    const own = [...this.#subscriptions].flatMap((each) => each.fault ?? []);
    showFaults(this.#origin, [...failing, ...own]);
  }
}

async function fetchLatest(origin, key) {
  const response = await fetch(`${origin}/entry?${new URLSearchParams({ key })}`);
  if (!response.ok) throw new Error(`Cannot fetch ${key}: HTTP status ${response.status}`);
  const { entry, source } = await response.json();
  return { kernel: new Kernel(entry), source };
}

/** All that the page's code may have acted on: buffers, bind groups, dispatch sizes, the device. */
function hostSide(kernel) {
  const { structs, bindings, overrides } = descriptionOf.get(kernel);
  const layout = (shape) => {
    if (shape?.kind === "array") return [layout(shape.element), shape.length, shape.stride];
    if (shape?.kind !== "struct") return shape;
    const { size, members } = structs[shape.name];
    return [shape.name, size, members.map((each) => [each.name, each.offset, layout(each.shape)])];
  };
  const facts = [
    // A bind group made for an automatic layout fits no other pipeline.
    kernel.bindGroupLayouts ?? kernel.digest,
    bindings.map((each) => [each.name, each.group, each.binding, layout(each.shape ?? null)]),
    overrides.filter((each) => each.required).map((each) => [each.name, each.type]),
    kernel.workgroupSize,
    kernel.immediateBytes,
    kernel.requiredFeatures,
    kernel.requiredLimits,
  ];
  return JSON.stringify(facts, (_, value) =>
    value?.constructor === Object ? Object.entries(value).sort() : value,
  );
}

/** A page that gets its scripts elsewhere can come back as it was, and must not reload for ever. */
function reloadOnce(running, wanted, ok) {
  const attempt = `${running.digest} ${wanted.digest} ${ok}`;
  const item = RELOADED_FOR + wanted.key;
  const canReload = globalThis.location?.reload && globalThis.sessionStorage;
  if (!canReload || sessionStorage.getItem(item) === attempt) {
    const cause = ok ? "this page runs an earlier build" : "out/ waits for a build that passes";
    throw new Error(`The bindings or layout of ${wanted.key} have changed, but ${cause}.`);
  }
  sessionStorage.setItem(item, attempt);
  location.reload();
}
