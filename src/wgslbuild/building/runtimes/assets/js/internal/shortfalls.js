// What a device or an adapter lacks, as phrases that follow "it needs".

export function shortfalls(offer, features, limits) {
  return [
    ...features.filter((name) => !offer.features.has(name)).map((name) => `the feature ${name}`),
    ...Object.entries(limits)
      .filter(([name, needed]) => needed > offer.limits[name])
      .map(([name, needed]) => `${name} of ${needed}, where the limit is ${offer.limits[name]}`),
  ];
}
