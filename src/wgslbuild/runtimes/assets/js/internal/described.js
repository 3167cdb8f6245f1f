// The description that each Kernel was made from, for comparing two builds of it.

export const descriptionOf = new WeakMap();
