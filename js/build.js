// Builds the bundle that ships inside the Python package.
// --watch rebuilds on each change; --check fails if the committed bundle is stale.
import { readFile } from "node:fs/promises";
import * as esbuild from "esbuild";

const shared = { bundle: true, minify: true, target: ["chrome111", "firefox121", "safari16.4"] };

/** Importing "sheet.css?inline" gives the bundled sheet as a string. */
const inlineStyles = {
  name: "inline-styles",
  setup(build) {
    build.onLoad({ filter: /\.css$/ }, async ({ path, suffix }) => {
      if (suffix !== "?inline") return;
      const settings = { ...shared, entryPoints: [path], write: false, metafile: true };
      const { outputFiles, metafile } = await esbuild.build(settings);
      const watchFiles = Object.keys(metafile.inputs);
      return { contents: outputFiles[0].text, loader: "text", watchFiles };
    });
  },
};

const options = {
  ...shared,
  entryPoints: { widget: "src/index.tsx" },
  outdir: "../anchors_widget/static",
  format: "esm",
  plugins: [inlineStyles],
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
