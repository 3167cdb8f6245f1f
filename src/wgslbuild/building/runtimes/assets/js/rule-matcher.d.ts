export interface Rule<Value = unknown> {
  readonly match?: Readonly<Record<string, unknown>> | null;
  readonly value: Value;
}

/** Whether every condition holds. An empty or missing `match` always does. */
export function matchesRule(match: Rule["match"], context: object): boolean;

/** The value of the first rule that holds, with its directives as written. Throws if none does. */
export function selectByRules<Value>(rules: readonly Rule<Value>[], context: object): Value;

/** A copy of `value` with its `context` and `template` directives filled in. */
export function resolveRuleValue(value: unknown, context: object): unknown;
