// Picking the variant that `wgslbuild bench --tune` found fastest on an adapter like this one.

import { getKernel } from "./catalog.js";
import { checkDevice } from "./device.js";
import { KERNEL_REF_CONTENT_DIGESTS } from "./digests.js";
import { own } from "./internal/objects.js";

const FORMAT = 1;
const SAME_NAME = 3;

export function pickTuned(tuning, device, group, params = {}, caseName = undefined) {
  if (tuning?.format !== FORMAT) {
    throw new Error(`This runtime reads format ${FORMAT} of tuning.json, not ${tuning?.format}.`);
  }
  const isOnlyInfo = !device?.features;
  const info = isOnlyInfo ? device : (device.adapterInfo ?? device.info);
  const isWanted = (winner) =>
    winner.group === group &&
    (caseName === undefined || winner.case === caseName) &&
    Object.entries(params).every(([name, value]) => holds(own(winner.params, name), value));
  const adapters = tuning.adapters
    .map((adapter) => ({ adapter, score: likeness(adapter, info) }))
    .filter(({ score }) => score > 0)
    .sort((a, b) => b.score - a.score);
  let guess;
  for (const { adapter, score } of adapters) {
    const wanted = adapter.winners.filter(isWanted);
    const winners = wanted.filter((winner) => winner.case === wanted[0].case);
    if (winners.length > 1) {
      const names = winners.map((winner) => winner.variant).join(", ");
      throw new Error(`${names} compute different things. Give the parameters that tell them apart.`);
    }
    const [winner] = winners;
    if (!winner || own(KERNEL_REF_CONTENT_DIGESTS, winner.key) !== winner.digest) continue;
    const kernel = getKernel(winner.key);
    const tuned = { key: winner.key, constants: winner.constants, params: winner.params };
    if (isOnlyInfo) {
      if (score === SAME_NAME || runsAnywhere(kernel)) return tuned;
      guess ??= tuned;
    } else if (canRun(device, kernel, winner.constants)) {
      return tuned;
    }
  }
  return guess;
}

function runsAnywhere({ requiredFeatures, requiredLanguageFeatures, requiredLimits }) {
  const needs = [requiredFeatures, requiredLanguageFeatures, Object.keys(requiredLimits)];
  return needs.flat().length === 0;
}

function canRun(device, kernel, constants) {
  try {
    checkDevice(device, kernel, constants);
    return true;
  } catch {
    return false;
  }
}

// Browsers often hide the name, and wgpu does not know the architecture.
function likeness(adapter, info) {
  const lower = (text) => (text ?? "").toLowerCase();
  if (adapter.name && [info?.description, info?.device].includes(adapter.name)) return SAME_NAME;
  if (!adapter.vendor || adapter.vendor !== lower(info?.vendor)) return 0;
  const architecture = lower(info.architecture);
  if (!adapter.architecture || !architecture) return 1;
  return adapter.architecture === architecture ? 2 : 0;
}

// Of a parameter that is a table, only the members that are given count.
function holds(value, wanted) {
  if (typeof wanted !== "object" || wanted === null) return value === wanted;
  if (typeof value !== "object" || value === null) return false;
  if (Array.isArray(wanted) && wanted.length !== value.length) return false;
  return Object.entries(wanted).every(([name, member]) => holds(own(value, name), member));
}
