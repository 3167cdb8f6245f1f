// One entry point: what it binds, how its buffers are laid out, and what it needs of a device.

import { get, listNames, mapValues } from "./objects.js";
import { Packer } from "../packing.js";

const VISIBILITY = { vertex: 1, fragment: 2, compute: 4 };
const BUFFER_TYPES = ["uniform", "storage", "read-only-storage"];

const isBuffer = (binding) => BUFFER_TYPES.includes(binding.type);

/** A subclass adds `_readSource(given)`, which gives the WGSL or a promise of it. */
export class KernelBase {
  #layoutsByDevice = new WeakMap();

  /** `description` is a value of `entries` in manifest.json. */
  constructor(description) {
    const { kernel, entry, structs, bindings } = description;
    this.key = `${kernel}#${entry}`;
    this.kernel = kernel;
    this.entry = entry;
    this.digest = description.digest;
    this.interfaceDigest = description.interfaceDigest;
    this.stage = description.stage;
    this.reflected = description.reflected ?? true;
    this.workgroupSize = description.workgroupSize;
    this.workgroupBytes = description.workgroupBytes;
    this.immediateBytes = description.immediateBytes ?? 0;
    this.requiredFeatures = description.requiredFeatures;
    this.requiredLanguageFeatures = description.requiredLanguageFeatures ?? [];
    this.requiredLimits = description.requiredLimits;
    this.overrides = description.overrides;
    this.pipelines = description.pipelines;
    this.params = description.params ?? {};
    this.grid = description.grid ?? null;
    this.structs = mapValues(
      structs,
      ({ size }, name) => new Packer(name, { kind: "struct", name }, size, structs),
    );
    this.bindings = Object.fromEntries(bindings.map((each) => [each.name, slot(each, structs)]));
    this.bindGroupLayouts = this.reflected
      ? describeLayouts(bindings, VISIBILITY[this.stage])
      : null;
  }

  getBindGroupLayouts(device) {
    if (this.bindGroupLayouts === null) {
      throw new Error(`${this.key} has a binding that the build could not work out`);
    }
    if (!this.#layoutsByDevice.has(device)) {
      const layouts = this.bindGroupLayouts.map((each) => device.createBindGroupLayout(each));
      this.#layoutsByDevice.set(device, Object.freeze(layouts));
    }
    return this.#layoutsByDevice.get(device);
  }

  createBindGroups(device, resources) {
    const layouts = this.getBindGroupLayouts(device);
    const stray = Object.keys(resources).find((name) => !Object.hasOwn(this.bindings, name));
    if (stray !== undefined) {
      const names = listNames(Object.keys(this.bindings));
      throw new TypeError(`${this.key} uses no binding "${stray}"; it uses ${names}`);
    }
    const entries = layouts.map(() => []);
    for (const each of Object.values(this.bindings)) {
      const given = get(resources, each.name);
      if (given == null) throw new TypeError(`${this.key} needs a resource for "${each.name}"`);
      const resource = isBuffer(each) && !("buffer" in given) ? { buffer: given } : given;
      entries[each.group].push({ binding: each.binding, resource });
    }
    return layouts.map((layout, group) =>
      device.createBindGroup({ label: this.key, layout, entries: entries[group] }),
    );
  }
}

function slot(description, structs) {
  const { name, group, binding, type, shape, minSize } = description;
  const base = isBuffer(description) ? new Packer(name, shape, minSize, structs) : { name };
  return Object.assign(base, { group, binding, type });
}

function describeLayouts(bindings, visibility) {
  const isUnknown = (each) => [each.group, each.binding].includes(null) || each.type === "unknown";
  if (bindings.some(isUnknown)) return null;
  const length = Math.max(0, ...bindings.map((each) => each.group + 1));
  const layouts = Array.from({ length }, () => ({ entries: [] }));
  for (const each of bindings) {
    const layout = each.layout ?? {
      buffer: { type: each.type, minBindingSize: each.minSize ?? 0 },
    };
    layouts[each.group].entries.push({ binding: each.binding, visibility, ...layout });
  }
  return layouts;
}
