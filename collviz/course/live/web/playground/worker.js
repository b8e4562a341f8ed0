// Runs collviz in Pyodide, away from the page.

// Code from a link has no business with the lessons' saved notebooks, or with the network.
const WITHHELD =
  "indexedDB caches cookieStore navigator fetch XMLHttpRequest WebSocket WebTransport EventSource Worker BroadcastChannel";
let answer;
let latest;

async function download(address) {
  const response = await plainFetch(address);
  if (!response.ok) throw new Error(`${address}: ${response.status}`);
  return response;
}
const plainFetch = self.fetch.bind(self);

async function start({ runtime, archive, packed, stdlib }) {
  const indexURL = new URL(runtime, self.location).href;
  const collviz = download(archive).then((response) => response.arrayBuffer());
  // Pyodide only logs a failure to fetch its interpreter, and then waits for ever.
  const interpreter = await download(packed ?? `${indexURL}pyodide.asm.wasm`);
  const body = packed ? interpreter.body.pipeThrough(new DecompressionStream("gzip")) : interpreter.body;
  const wasm = new Response(body, { headers: { "Content-Type": "application/wasm" } });
  self.fetch = async (address, options) =>
    String(address).endsWith("pyodide.asm.wasm") ? wasm : plainFetch(address, options);
  const { loadPyodide } = await import(`${indexURL}pyodide.mjs`);
  // A site that has its own standard library, as bytecode, has NumPy in the archive too.
  const parts = stdlib ? { stdLibURL: new URL(stdlib, self.location).href } : { packages: ["numpy"] };
  const python = await loadPyodide({ indexURL, ...parts, env: { PYTHONDONTWRITEBYTECODE: "1" } });
  python.unpackArchive(await collviz, "zip", {
    extractDir: python.runPython("import site; site.getsitepackages()[0]"),
  });
  answer = python.pyimport("collviz.views.playground").answer;
  for (let owner = self; owner; owner = Object.getPrototypeOf(owner)) {
    for (const name of WITHHELD.split(" ")) delete owner[name];
  }
  postMessage({ ready: true });
}

async function serve({ id, question }) {
  latest = id;
  for (const update of answer(question)) {
    postMessage({ id, update });
    await new Promise((resolve) => setTimeout(resolve));
    if (latest !== id) return;
  }
  postMessage({ id });
}

self.onmessage = ({ data }) =>
  (data.files ? start(data.files) : serve(data)).catch((error) =>
    postMessage({ broken: String(error.message).trim().split("\n").at(-1) || "no reason given" }),
  );
