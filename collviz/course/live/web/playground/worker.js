// Runs collviz in Pyodide, away from the page.
import { start } from "../python/start.js";

// Code from a link has no business with the lessons' saved notebooks, or with the network.
const WITHHELD =
  "indexedDB caches cookieStore navigator fetch XMLHttpRequest WebSocket WebTransport EventSource Worker BroadcastChannel";
let answer;
let latest;

async function prepare() {
  const { pyodide } = await start(["core"]);
  answer = pyodide.pyimport("collviz.views.playground").answer;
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

const fail = (error) => postMessage({ broken: String(error.message).trim().split("\n").at(-1) || "no reason given" });
self.onmessage = ({ data }) => serve(data).catch(fail);
prepare().catch(fail);
