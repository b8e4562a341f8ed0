// Runs rehearsal.py in a Pyodide whose site-packages is FOLDER: node rehearse.mjs PYODIDE FOLDER BUNDLE...
import { pathToFileURL } from "node:url";

const [runtime, folder, ...bundles] = process.argv.slice(2);
const { loadPyodide } = await import(pathToFileURL(`${runtime}/pyodide.mjs`));
const pyodide = await loadPyodide({ indexURL: runtime });
globalThis.navigator ??= { hardwareConcurrency: 1 }; // as in a browser, and in Node from version 21
const packages = pyodide.runPython("__import__('site').getsitepackages()[0]");
pyodide.FS.mount(pyodide.FS.filesystems.NODEFS, { root: folder }, packages);
pyodide.runPython("import importlib, sys; importlib.invalidate_caches(); sys.dont_write_bytecode = False");
// Not an import, which would load the whole course and so add its bytecode to the playground's.
const names = pyodide.pyimport("runpy").run_path(`${packages}/collviz/course/live/python/rehearsal.py`);
names.get("rehearse")(...bundles);
