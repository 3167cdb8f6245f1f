// Finding a call among the requests that the build planned, and the plan that suits a device.

import { listNames, mapValues, own } from "./objects.js";
import { shortfalls } from "./shortfalls.js";

const KINDS = { inputs: "input", attrs: "attribute", args: "scalar argument", outputs: "output" };

/**
 * `call` is `{inputs, attrs, args, outputs}`, in the form of a request of the plan file. Gives the
 * `request` that covers it, and the `sizes` of that request's axes.
 */
export function findRequest(operator, call) {
  refuseUnknownNames(operator, call);
  const identify = ({ inputs, attrs, args, outputs }) =>
    canonical([inputs, { ...operator.attributeDefaults, ...attrs }, args, outputs]);
  let outside;
  for (const request of operator.requests) {
    const given = { ...call, inputs: byPort(operator, request, call.inputs) };
    const sizes = sizesOf(request, given);
    if (identify(withSizes(request, sizes)) !== identify(given)) continue;
    const fault = rangeFault(request, sizes);
    if (!fault) return { request, sizes };
    outside ??= fault;
  }
  if (outside) {
    throw new RangeError(`${operator.name}: ${outside}. Widen it in wgslbuild.toml, and build again.`);
  }
  const table = asToml(operator.name, { ...call, inputs: byPort(operator, {}, call.inputs) });
  throw new Error(
    `${operator.name} was not planned for this request. ` +
      `Add this to wgslbuild.toml, and build again:\n\n${table}`,
  );
}

/** Older plan files list no names. */
function refuseUnknownNames({ name, names = {} }, call) {
  for (const [part, declared] of Object.entries(names)) {
    const ours = Array.isArray(declared) ? declared : Object.keys(declared);
    const known = [...ours, ...Object.values(declared)];
    const wrong = Object.keys(call[part]).find((given) => !known.includes(given));
    if (wrong !== undefined) {
      throw new TypeError(`${name} has no ${KINDS[part]} '${wrong}': it has ${listNames(ours)}`);
    }
  }
}

/** Inputs under their ports' names. Of two ports with one ONNX name, the request's is meant. */
export function byPort({ names }, request, inputs) {
  const onnx = names?.inputs ?? {};
  const ports = Object.keys({ ...request.inputs, ...onnx });
  const given = new Map();
  for (const name of Object.keys(inputs)) {
    const port = own(onnx, name) ? name : (ports.find((each) => onnx[each] === name) ?? name);
    if (given.has(port)) throw new TypeError(`'${given.get(port)}' and '${name}' are the same input`);
    given.set(port, name);
  }
  return Object.fromEntries([...given].map(([port, name]) => [port, inputs[name]]));
}

/** The size that a call has where the request first names each axis. */
function sizesOf(request, call) {
  const sizes = new Map();
  const shapes = ({ inputs, outputs }) => ({ ...outputs, ...mapValues(inputs, (t) => t.shape) });
  const given = shapes(call);
  for (const [port, shape] of Object.entries(shapes(request))) {
    shape.forEach?.((axis, index) => {
      if (typeof axis === "string" && !sizes.has(axis)) sizes.set(axis, own(given, port)?.[index]);
    });
  }
  return sizes;
}

function withSizes({ inputs, outputs, ...rest }, sizes) {
  const sized = (shape) => shape.map?.((size) => sizes.get(size) ?? size) ?? shape;
  return {
    ...rest,
    inputs: mapValues(inputs, ({ dtype, shape }) => ({ dtype, shape: sized(shape) })),
    outputs: mapValues(outputs, sized),
  };
}

function rangeFault({ axes }, sizes) {
  for (const [axis, size] of sizes) {
    const [least, most] = axes[axis];
    if (!(Number.isInteger(size) && least <= size && size <= most)) {
      return `the axis ${axis} is ${size}, outside its range, ${least} to ${most}`;
    }
  }
}

function canonical(value) {
  const byKey = ([a], [b]) => (a < b ? -1 : 1);
  return JSON.stringify(value, (_, item) =>
    item?.constructor === Object ? Object.fromEntries(Object.entries(item).sort(byKey)) : item,
  );
}

function asToml(name, { inputs, attrs, args, outputs }) {
  const key = (word) => (/^[\w-]+$/.test(word) ? word : JSON.stringify(word));
  const pair = ([word, item]) => `${key(word)} = ${value(item)}`;
  const value = (item) => {
    if (Array.isArray(item)) return `[${item.map(value).join(", ")}]`;
    if (item?.constructor !== Object) return JSON.stringify(item);
    return `{ ${Object.entries(item).map(pair).join(", ")} }`;
  };
  const tables = Object.entries({ attrs, args, outputs });
  return [
    "[[request]]",
    pair(["operator", name]),
    ...Object.entries(inputs).map((input) => `inputs.${pair(input)}`),
    ...tables.filter(([, table]) => Object.keys(table).length > 0).map(pair),
    "",
  ].join("\n");
}

/** What a device or an adapter lacks for a plan. */
export function planShortfalls(offer, { requiredFeatures, requiredLimits, subgroupSize }) {
  const { subgroupMinSize, subgroupMaxSize } = offer.adapterInfo ?? offer.info ?? {};
  const fits = !subgroupSize || (subgroupMinSize === subgroupSize && subgroupMaxSize === subgroupSize);
  const lacks = shortfalls(offer, requiredFeatures, requiredLimits);
  return fits ? lacks : [...lacks, `subgroups of exactly ${subgroupSize}`];
}

/** Plans are listed from the most capable profile down. */
export function bestPlan(offer, { plans }) {
  return plans.find((plan) => planShortfalls(offer, plan).length === 0);
}
