// A cache for each device.

const cachesByDevice = new WeakMap();

/** Callers share one promise. A failure is forgotten, so that a later call tries again. */
export function once(device, key, make) {
  if (!cachesByDevice.has(device)) cachesByDevice.set(device, new Map());
  const cache = cachesByDevice.get(device);
  if (!cache.has(key)) {
    const promise = make();
    promise.catch(() => cache.delete(key));
    cache.set(key, promise);
  }
  return cache.get(key);
}
