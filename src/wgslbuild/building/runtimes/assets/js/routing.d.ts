import type { Routes } from "./routes.js";
import type { Rule } from "./rule-matcher.js";

/** `<file name>#<list>` */
export type RouteName = keyof Routes;

export function getRoute<Name extends RouteName>(
  name: Name,
): { readonly operation: Routes[Name]["operation"]; readonly rules: readonly Rule[] };

/** The winning rule's value, with its directives filled in. Throws if no rule holds. */
export function selectRoute<Name extends RouteName>(
  name: Name,
  context: object,
): Routes[Name]["value"];
