// Builds the bundle that ships inside the Python package.
// --watch rebuilds on each change; --check fails if the committed bundle is stale.
import { readFile } from "node:fs/promises";
import * as esbuild from "esbuild";

const options = {
  entryPoints: { widget: "src/index.tsx" },
  outdir: "../anchors_widget/static",
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome111", "firefox121", "safari16.4"],
  banner: { js: "/*! Includes Preact, MIT licence, (c) Jason Miller and contributors. */" },
};

if (process.argv.includes("--watch")) {
  await (await esbuild.context({ ...options, logLevel: "info" })).watch();
} else if (process.argv.includes("--check")) {
  const { outputFiles } = await esbuild.build({ ...options, write: false });
  for (const file of outputFiles) {
    if (file.text !== (await readFile(file.path, "utf8"))) {
      console.error(`${file.path} is stale: run "make bundle" and commit it.`);
      process.exitCode = 1;
    }
  }
} else {
  await esbuild.build(options);
}
