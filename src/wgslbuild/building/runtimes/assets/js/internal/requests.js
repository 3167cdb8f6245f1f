// Finding a call among the requests that the build planned, and the plan that suits a device.

import { shortfalls } from "./shortfalls.js";

/** `call` is `{inputs, attrs, args, outputs}`, in the form of a request of the plan file. */
export function findRequest(operator, call) {
  const identify = ({ inputs, attrs, args, outputs }) =>
    canonical([inputs, { ...operator.attributeDefaults, ...attrs }, args, outputs]);
  const wanted = identify(call);
  const request = operator.requests.find((planned) => identify(planned) === wanted);
  if (request) return request;
  throw new Error(
    `${operator.name} was not planned for this request. ` +
      `Add this to wgslbuild.toml, and build again:\n\n${asToml(operator.name, call)}`,
  );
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
