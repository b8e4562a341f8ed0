// Python for JupyterLite's kernel, which takes this file for Pyodide's own, and for its ranks.
import { canonical, fetched, start } from "../../python/start.js";
import { offerWorkers } from "./workers.js";

const settings = fetched(new URL("settings.json", import.meta.url)).then((response) => response.json());
let kernel;

export async function startPython() {
  const { pyodide, indexURL, packages } = await start(["core", "lessons"]);
  const wheels = withDependencies((await settings).later, packages)
    .filter(({ name }) => !(name in pyodide.loadedPackages))
    .flatMap(({ imports, file_name, sha256 }) =>
      imports.map((name) => [name, [new URL(file_name, indexURL).href, sha256]]),
    );
  pyodide.pyimport("collviz.runtime.browser.packages").fetch_on_demand(JSON.stringify(Object.fromEntries(wheels)));
  return pyodide;
}

function withDependencies(names, packages) {
  const entries = names.map((name) => packages[canonical(name)]).filter(Boolean);
  return entries.flatMap((entry) => [entry, ...withDependencies(entry.depends, packages)]);
}

export function startKernel() {
  kernel ??= Promise.all([startPython(), settings, offerWorkers(import.meta.url)]).then(([pyodide, { places }]) => {
    pyodide.pyimport("collviz.course.live.lite.kernel").prepare(JSON.stringify(places));
    return pyodide;
  });
  return kernel;
}

export async function loadPyodide({ stdout, stderr }) {
  const pyodide = await startKernel();
  pyodide.setStdout({ batched: stdout });
  pyodide.setStderr({ batched: stderr });
  return pyodide;
}
