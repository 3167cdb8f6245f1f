// Objects whose keys are users' names, which may be "constructor" or "__proto__".

export function own(object, key) {
  return object != null && Object.hasOwn(object, key) ? object[key] : undefined;
}

/** Like `key in object`, but blind to what every object inherits. Getters of a class count. */
export function has(object, key) {
  return key in Object.prototype ? Object.hasOwn(object, key) : key in object;
}

export function get(object, key) {
  return has(object, key) ? object[key] : undefined;
}

export function mapValues(object, change) {
  return Object.fromEntries(Object.entries(object).map(([key, item]) => [key, change(item, key)]));
}

export function deepFreeze(value) {
  if (typeof value === "object" && value !== null) Object.values(value).forEach(deepFreeze);
  return Object.freeze(value);
}

export function listNames(names) {
  return names.join(", ") || "none";
}
