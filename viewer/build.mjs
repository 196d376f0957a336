// Writes index.html, app.js and app.css into the folder that the first argument names.
import { build } from "esbuild";

await build({
  entryPoints: { index: "src/index.html", app: "src/main.tsx" },
  outdir: process.argv[2] ?? "dist",
  loader: { ".html": "copy" },
  target: "es2022",
  bundle: true,
  minify: true,
  logLevel: "warning",
});
