// Writes index.html, app.js and app.css into the folder that the first argument names.
// Ubuntu 22.04 has Node 12, which lacks top-level await. There npm leaves out the program of any esbuild after 0.21.
import { buildSync } from "esbuild";

buildSync({
  entryPoints: { index: "src/index.html", app: "src/main.tsx" },
  outdir: process.argv[2] || "dist",
  loader: { ".html": "copy" },
  target: "es2022",
  bundle: true,
  minify: true,
  logLevel: "warning",
});
