// This build's lists of routing rules, by name.

import { listNames, own } from "./internal/objects.js";
import { ROUTES } from "./routes.js";
import { resolveRuleValue, selectByRules } from "./rule-matcher.js";

export function getRoute(name) {
  const route = own(ROUTES.lists, name);
  if (route === undefined) {
    const names = listNames(Object.keys(ROUTES.lists));
    throw new Error(`This build has no list of rules "${name}"; it has ${names}.`);
  }
  return route;
}

export function selectRoute(name, context) {
  return resolveRuleValue(selectByRules(getRoute(name).rules, context), context);
}
