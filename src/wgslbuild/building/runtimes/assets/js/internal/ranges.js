// From the plan for a range of sizes to the plan for one call. See docs/reference/formats.md.

import { mapValues } from "./objects.js";

// As `_OPERATIONS` in packages/ranges.py. True and false are 1 and 0.
const OPERATIONS = {
  "+": (a, b) => a + b,
  "-": (a, b) => a - b,
  "*": (a, b) => a * b,
  "/": (a, b) => a / b,
  "%": (a, b) => a % b,
  "<": (a, b) => +(a < b),
  "<=": (a, b) => +(a <= b),
  "==": (a, b) => +(a === b),
  pow: Math.pow,
  min: Math.min,
  max: Math.max,
  floor: Math.floor,
  ceil: Math.ceil,
  log2: Math.log2,
  bool: (x) => +Boolean(x),
  not: (x) => +!x,
  select: (condition, yes, no) => (condition ? yes : no),
  f32: (x) => new Uint32Array(Float32Array.of(x).buffer)[0],
};

/** A function from a number or a name to its value. `variables` are the axes and counters. */
function evaluator(terms, variables) {
  const known = new Map(variables);
  return function valueOf(operand) {
    if (typeof operand === "number") return operand;
    if (!known.has(operand)) {
      const [operation, ...operands] = terms[operand];
      known.set(operand, OPERATIONS[operation](...operands.map(valueOf)));
    }
    return known.get(operand);
  };
}

/** A plan as a request of fixed shapes has it, plus `shapes`. `sizes` is a Map by axis. */
export function planAt({ terms, choices, cases, pipelines }, sizes) {
  const valueOf = evaluator(terms, sizes);
  const chosen = cases[choices.find(({ when }) => when.every(valueOf)).case];
  const plan = {
    variant: chosen.variant,
    shapes: mapValues(chosen.shapes, (shape) => shape.map((size) => valueOf(size) + 0)),
    buffers: mapValues(chosen.buffers, (bytes) => ({ bytes: valueOf(bytes), written: false })),
    pipelines: [],
    uniforms: [],
    passes: [],
  };
  const indices = new Map();
  const indexIn = (list, item, key) => {
    if (!indices.has(key)) indices.set(key, list.push(item) - 1);
    return indices.get(key);
  };

  function add(steps, variables, valueOf) {
    for (const step of steps) {
      for (let index = 0; step.counter && index < valueOf(step.times); index++) {
        const inner = [...variables, [step.counter, index]];
        add(step.passes, inner, evaluator(terms, inner));
      }
      const workgroups = step.workgroups?.map(valueOf);
      if (!workgroups?.every(Boolean)) continue;
      const pipeline = pipelines[step.pipeline];
      const resources = step.resources.map((resource, binding) => {
        if (typeof resource === "string") {
          plan.buffers[resource].written ||= pipeline.bindings[binding] === "storage";
          return resource;
        }
        const words = resource.map((word) => valueOf(word) >>> 0);
        return indexIn(plan.uniforms, words, words.join());
      });
      const index = indexIn(plan.pipelines, pipeline, pipeline);
      plan.passes.push({ ...step, pipeline: index, resources, workgroups });
    }
  }
  add(chosen.passes, sizes, valueOf);
  return plan;
}

/** Every pipeline that this variant uses at some size. */
export function pipelinesOf({ cases, pipelines }, variant) {
  const used = (steps) => steps.flatMap((step) => (step.counter ? used(step.passes) : step.pipeline));
  const indices = cases.flatMap((each) => (each.variant === variant ? used(each.passes) : []));
  return [...new Set(indices)].map((index) => pipelines[index]);
}
