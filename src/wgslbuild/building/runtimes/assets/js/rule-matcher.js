// The rule matcher, compatible with Doppler's: the first rule whose `match` holds gives the value.

import { get, has, mapValues, own } from "./internal/objects.js";

const anyPattern = (method) => (actual, patterns) =>
  typeof actual === "string" && [patterns].flat().some((pattern) => actual[method](pattern));

// A bound refuses only what is provably outside it, so a missing key passes all four.
const OPERATORS = {
  eq: (actual, other) => actual === other,
  neq: (actual, other) => actual !== other,
  gt: (actual, bound) => !(actual <= bound),
  gte: (actual, bound) => !(actual < bound),
  lt: (actual, bound) => !(actual >= bound),
  lte: (actual, bound) => !(actual > bound),
  in: (actual, options) => options.includes(actual),
  contains: anyPattern("includes"),
  startsWith: anyPattern("startsWith"),
  endsWith: anyPattern("endsWith"),
};

const isRecord = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

function holds(condition, actual) {
  if (!isRecord(condition)) return actual === condition;
  return Object.entries(condition).every(
    ([name, argument]) => own(OPERATORS, name)?.(actual, argument) ?? true,
  );
}

export function matchesRule(match, context) {
  return Object.entries(match ?? {}).every(([key, wanted]) => holds(wanted, get(context, key)));
}

export function selectByRules(rules, context) {
  const winner = rules.find((rule) => matchesRule(rule.match, context));
  if (!winner) throw new Error(`No rule matches the context ${JSON.stringify(context)}.`);
  return winner.value;
}

export function resolveRuleValue(value, context) {
  const lacks = (name) => {
    throw new Error(`The rule's value needs "${name}", which the context lacks.`);
  };
  if (Array.isArray(value)) return value.map((item) => resolveRuleValue(item, context));
  if (!isRecord(value)) return value;
  const alone = Object.keys(value).length === 1;
  if (alone && typeof value.context === "string") {
    const found = get(context, value.context);
    return found === undefined ? lacks(value.context) : found;
  }
  if (alone && typeof value.template === "string") {
    return value.template.replace(/\{(\w+)\}/g, (_, name) =>
      has(context, name) ? String(context[name]) : lacks(name),
    );
  }
  return mapValues(value, (item) => resolveRuleValue(item, context));
}
