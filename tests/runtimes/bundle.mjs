// For test_bundlers.py: `node bundle.mjs NODE_MODULES BUNDLER NAME...` bundles each NAME.js of the
// working folder into dist/BUNDLER/NAME/, with the bundler's usual settings for production.

import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";

const [modules, bundler, ...names] = process.argv.slice(2);
const tool = await import(pathToFileURL(createRequire(`${modules}/`).resolve(bundler)));
const page = (script) => `<!doctype html><script type="module" src="${script}"></script>`;

const BUNDLE = {
  async vite(name, outDir) {
    writeFileSync("index.html", page(`./${name}.js`));
    await tool.build({ base: "./", logLevel: "warn", build: { outDir } });
  },
  async webpack(name, folder) {
    const options = { mode: "production", entry: `./${name}.js`, performance: false };
    // Minifying takes most of the time, and only the size of one kernel's bundle is judged.
    options.optimization = { minimize: name.endsWith("-one") };
    const stats = await promisify(tool.default)({ ...options, output: { path: folder } });
    if (stats.hasErrors() || stats.hasWarnings()) console.error(stats.toString("errors-warnings"));
    writeFileSync(`${folder}/index.html`, '<!doctype html><script defer src="main.js"></script>');
  },
  async esbuild(name, outdir) {
    const options = { bundle: true, minify: true, splitting: true, format: "esm" };
    await tool.build({ ...options, entryPoints: [`${name}.js`], outdir });
    writeFileSync(`${outdir}/index.html`, page(`./${name}.js`));
  },
};

for (const name of names) await BUNDLE[bundler](name, path.resolve("dist", bundler, name));
