// The Vite plugin replaces this module. `dev` then follows the watcher in Vite's dev server, and
// `isProduction` tells hot.js that there is no watcher.

export const dev = null;
export const isProduction = false;
