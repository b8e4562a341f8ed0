// Runs bytecode.py's `compile_imports` in Node, in the site's own Pyodide: node compiling.cjs FOLDER
const { readFileSync, writeFileSync } = require("node:fs");
const { resolve } = require("node:path");
const { pathToFileURL } = require("node:url");

async function main(folder) {
  const settings = JSON.parse(readFileSync(resolve(folder, "settings.json")));
  const indexURL = resolve(folder, settings.runtime);
  const { loadPyodide } = await import(pathToFileURL(resolve(indexURL, "pyodide.mjs")));
  const pyodide = await loadPyodide({ indexURL, packages: settings.packages.kernel });
  globalThis.navigator ??= { hardwareConcurrency: 1 }; // as in a browser, and in Node from version 21
  const extractDir = pyodide.runPython("__import__('sysconfig').get_path('purelib')");
  for (const name of settings.archives) {
    pyodide.unpackArchive(new Uint8Array(readFileSync(resolve(folder, name))), "zip", { extractDir });
  }
  for (const name of pyodide.pyimport("collviz.course.live.lite.bytecode").compile_imports()) {
    writeFileSync(resolve(folder, name), pyodide.FS.readFile(name));
  }
}

main(process.argv[2]).catch((error) => {
  console.error(error.message);
  process.exit(1);
});
