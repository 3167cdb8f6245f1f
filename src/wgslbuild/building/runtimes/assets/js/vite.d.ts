export interface Options {
  /** The folder of the wgslbuild project, from Vite's root. By default, the nearest above out/. */
  project?: string;
  /** The program, or the program and its first arguments. `wgslbuild` by default. */
  command?: string | string[];
  /** More flags for `build` and `watch`, such as `["--profile", "phone"]`. */
  args?: string[];
}

/** Builds the kernels before `vite build`, and watches them in the dev server. */
export default function wgslbuild(options?: Options): { name: string };
