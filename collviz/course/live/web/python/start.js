// Starts Pyodide with collviz, for the playground, the lessons and their ranks.

const INTERPRETER = "pyodide.asm.wasm";
const beside = (name) => new URL(name, import.meta.url).href;
export const canonical = (name) => name.toLowerCase().replaceAll("_", "-");

export async function fetched(address) {
  const response = await fetch(address);
  if (!response.ok) throw new Error(`${address} could not be fetched: status ${response.status}.`);
  return response;
}

async function unzipped(name) {
  const { body } = await fetched(beside(name));
  const headers = { "Content-Type": "application/wasm" }; // only the interpreter's type is looked at
  return new Response(body.pipeThrough(new DecompressionStream("gzip")), { headers });
}

/** A bundle is a line of JSON with each file's name and size, and then their contents. */
function install({ FS }, folder, buffer) {
  const bytes = new Uint8Array(buffer);
  let start = bytes.indexOf(10) + 1;
  const files = JSON.parse(new TextDecoder().decode(bytes.subarray(0, start)));
  for (const parent of new Set(files.map(([name]) => name.replace(/[^/]*$/, "")))) FS.mkdirTree(`${folder}/${parent}`);
  for (const [name, size] of files) {
    FS.writeFile(`${folder}/${name}`, bytes.subarray(start, start + size), { canOwn: true });
    start += size;
  }
}

/** Gives the Pyodide, its address, and the packages of its lock file. */
export async function start(bundles) {
  const settings = await (await fetched(beside("settings.json"))).json();
  const indexURL = beside(settings.runtime);
  const contents = Promise.all(bundles.map(async (name) => (await unzipped(`${name}.bin`)).arrayBuffer()));
  // Pyodide only logs a failure to fetch these, and then waits for ever.
  const early = [INTERPRETER, "python_stdlib.zip"].map(async (name) => [
    indexURL + name,
    await (settings.packed[name] ? unzipped(settings.packed[name]) : fetched(indexURL + name)),
  ]);
  const [{ loadPyodide }, lock, ...responses] = await Promise.all([
    import(`${indexURL}pyodide.mjs`),
    fetched(`${indexURL}pyodide-lock.json`).then((response) => response.json()),
    ...early,
  ]);
  for (const entry of Object.values(lock.packages)) {
    entry.depends = entry.depends.filter((name) => !settings.skipped.includes(canonical(name)));
  }
  const [plainFetch, ready] = [self.fetch, new Map(responses)];
  self.fetch = async (address, ...rest) => ready.get(String(address)) ?? plainFetch(address, ...rest);
  const packages = bundles.flatMap((name) => settings.packages[name]);
  const [pyodide, buffers] = await Promise.all([
    loadPyodide({ indexURL, packageBaseUrl: indexURL, lockFileContents: lock, packages }),
    contents,
  ]);
  self.fetch = plainFetch;
  const folder = pyodide.runPython("__import__('site').getsitepackages()[0]");
  for (const buffer of buffers) install(pyodide, folder, buffer);
  pyodide.runPython("__import__('importlib').invalidate_caches()");
  // Otherwise a cell that imports one of them would fetch its wheel.
  for (const name of settings.bundled) pyodide.loadedPackages[lock.packages[name].name] = "default channel";
  return { pyodide, indexURL, packages: lock.packages };
}
