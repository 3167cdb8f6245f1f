import wgslbuild from "./out/js/vite.js";

export default {
  root: "browser",
  plugins: [wgslbuild()],
};
