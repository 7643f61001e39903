// Builds the bundle that ships inside the Python package.
// --watch rebuilds on each change; --check fails if the committed bundle is stale.
import { readFile, writeFile } from "node:fs/promises";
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

// A snapshot has no variables and keeps the page's own text colour, so these suit any theme.
const SNAPSHOT_COLOURS = {
  holds: "#2b8cc8",
  flips: "#cc7000",
  "holds-ink": "inherit",
  "holds-chip": "rgba(43,140,200,0.18)",
  "flips-wash": "rgba(230,140,0,0.16)",
  "flips-band": "rgba(230,140,0,0.35)",
  "holds-band": "rgba(43,140,200,0.35)",
  line: "rgba(128,128,128,0.25)",
  quiet: "#808890",
};

/** The rules of drawing.css by selector, from which Python writes a snapshot's inline styles. */
async function snapshotStyles() {
  const sheet = (await readFile("src/styles/drawing.css", "utf8"))
    .replace(/\/\*.*?\*\//gs, "")
    .replace(/var\(--aw-([\w-]+)\)/g, (_, name) => SNAPSHOT_COLOURS[name]);
  const styles = {};
  for (const [, selectors, body] of sheet.matchAll(/([^{}]+)\{([^}]*)\}/g)) {
    const rules = body
      .trim()
      .replace(/([:;])\s+/g, "$1")
      .replace(/;$/, "");
    for (const selector of selectors.trim().split(/,\s*/)) {
      styles[selector] = styles[selector] ? `${styles[selector]};${rules}` : rules;
    }
  }
  return { path: `${options.outdir}/drawing.json`, text: `${JSON.stringify(styles)}\n` };
}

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
  for (const file of [...outputFiles, await snapshotStyles()]) {
    if (file.text !== (await readFile(file.path, "utf8"))) {
      console.error(`${file.path} is stale: run "make bundle" and commit it.`);
      process.exitCode = 1;
    }
  }
} else {
  await esbuild.build(options);
  const { path, text } = await snapshotStyles();
  await writeFile(path, text);
}
