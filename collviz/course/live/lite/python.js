// Starts Pyodide with collviz: for JupyterLite's kernel, which takes this file for Pyodide's own, and for ranks.
import { offerWorkers } from "./workers.js";

const beside = (name) => new URL(name, import.meta.url).href;

async function fetched(address) {
  const response = await fetch(address);
  if (!response.ok) throw new Error(`${address} could not be fetched: status ${response.status}.`);
  return response;
}

async function start(role, options) {
  const settings = await (await fetched(beside("settings.json"))).json();
  const indexURL = beside(settings.runtime);
  const archives = Promise.all(settings.archives.map(async (name) => (await fetched(beside(name))).arrayBuffer()));
  const [runtime, lock] = await Promise.all([
    import(`${indexURL}pyodide.mjs`),
    fetched(`${indexURL}pyodide-lock.json`).then((response) => response.json()),
  ]);
  // These serve IPython's terminal, which the kernel does without.
  const { ipython } = lock.packages;
  ipython.depends = ipython.depends.filter((name) => !/^(prompt.toolkit|wcwidth)$/.test(name));
  const pyodide = await runtime.loadPyodide({
    ...options,
    indexURL,
    packageBaseUrl: indexURL,
    lockFileContents: lock,
    stdLibURL: settings.library ? beside(settings.library) : undefined,
    packages: settings.packages[role],
  });
  const extractDir = pyodide.runPython("__import__('sysconfig').get_path('purelib')");
  for (const [index, archive] of (await archives).entries()) {
    pyodide.unpackArchive(archive, settings.archives[index].endsWith(".tgz") ? "gztar" : "zip", { extractDir });
  }
  const wheels = onDemand(settings.packages.later, lock.packages).flatMap(({ imports, file_name, sha256 }) =>
    imports.map((name) => [name, [new URL(file_name, indexURL).href, sha256]]),
  );
  pyodide.pyimport("collviz.runtime.browser.packages").fetch_on_demand(JSON.stringify(Object.fromEntries(wheels)));
  return pyodide;
}

function onDemand(names, packages) {
  const entries = names.map((name) => packages[name.toLowerCase().replaceAll("_", "-")]).filter(Boolean);
  return entries.flatMap((entry) => [entry, ...onDemand(entry.depends, packages)]);
}

export function startPython() {
  return start("rank", {});
}

export async function loadPyodide(options) {
  const [pyodide] = await Promise.all([start("kernel", options), offerWorkers(import.meta.url)]);
  const places = await (await fetched(beside("elsewhere.json"))).text();
  pyodide.pyimport("collviz.course.live.lite.kernel").prepare(places);
  return pyodide;
}
