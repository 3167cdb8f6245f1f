// What a page knows of `wgslbuild watch`: its latest build, and who on the page follows it.
//
// A channel carries the messages. It has listen(onEvent, onOpen), which gives a function that
// stops listening; fetchEntry(key); showFaults(faults); and reload(running, wanted, ok), where
// `wanted` is a version.

const EVENT_FORMAT = 1;

/** The config can change a kernel's interface and leave its WGSL as it is. */
export const versionOf = ({ digest, interfaceDigest }) => `${digest} ${interfaceDigest}`;

export class Watcher {
  #stopListening = null;
  #subscriptions = new Set();
  #digests = new Map();
  #interfaces = new Map();
  #build = null;

  constructor(channel) {
    this.channel = channel;
  }

  /**
   * Runs `update` after each build, and shows what it throws. Gives a function that unsubscribes.
   * All subscribers share one stream of events: browsers allow few connections to a host.
   */
  subscribe(update) {
    const subscription = { update, fault: null, queue: Promise.resolve() };
    this.#subscriptions.add(subscription);
    this.#stopListening ??= this.channel.listen(
      (build) => this.#receive(build),
      () => this.#forget(),
    );
    if (this.#build) this.#catchUp(subscription);
    return () => this.#unsubscribe(subscription);
  }

  /** Resolves when every subscriber has dealt with the builds so far. */
  caughtUp() {
    return Promise.all([...this.#subscriptions].map((subscription) => subscription.queue));
  }

  get isPassing() {
    return this.#build?.ok ?? false;
  }

  /** The watcher's version of this kernel, if that is another one. */
  newerVersion(kernel) {
    const digest = this.#digests.get(kernel.key);
    if (!digest && this.isPassing) throw new Error(`The build no longer has ${kernel.key}.`);
    const interfaceDigest = this.#interfaces.get(kernel.key) ?? kernel.interfaceDigest;
    const latest = digest && versionOf({ digest, interfaceDigest });
    return latest === versionOf(kernel) ? undefined : latest;
  }

  /** The first event of a stream lists every digest. */
  #forget() {
    this.#digests.clear();
    this.#interfaces.clear();
    this.#build = null;
  }

  #unsubscribe(subscription) {
    if (!this.#subscriptions.delete(subscription)) return;
    if (this.#subscriptions.size === 0) {
      this.#stopListening();
      this.#stopListening = null;
      this.#forget();
    }
    this.#showFaults();
  }

  #receive(build) {
    if (build.format !== EVENT_FORMAT) {
      this.#stopListening();
      const message = `The server sends format ${build.format}, and this page reads ${EVENT_FORMAT}.`;
      this.channel.showFaults([{ message, hint: "reload the page" }]);
      return;
    }
    for (const [key, digest] of Object.entries(build.changed)) this.#digests.set(key, digest);
    for (const [key, digest] of Object.entries(build.interfaces ?? {})) {
      this.#interfaces.set(key, digest);
    }
    for (const key of build.removed) this.#digests.delete(key);
    this.#build = build;
    this.#showFaults();
    for (const subscription of this.#subscriptions) this.#catchUp(subscription);
  }

  /** In turn, so that a slow compile cannot land after a later one. */
  #catchUp(subscription) {
    subscription.queue = subscription.queue.then(async () => {
      try {
        if (this.#subscriptions.has(subscription)) await subscription.update();
        subscription.fault = null;
      } catch ({ message }) {
        subscription.fault = { message };
      }
      this.#showFaults();
    });
  }

  #showFaults() {
    const { ok = true, diagnostics = [] } = this.#build ?? {};
    const errors = diagnostics.filter((diagnostic) => diagnostic.severity === "error");
    // Under --strict, warnings alone can fail a build.
    const failing = ok || errors.length > 0 ? errors : diagnostics;
    const own = [...this.#subscriptions].flatMap((subscription) => subscription.fault ?? []);
    this.channel.showFaults([...failing, ...own]);
  }
}
