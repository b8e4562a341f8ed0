// The World's side of its Web Workers. Python cannot yield while it waits, so the answers come by shared memory.
import { FAILED, FINISHED, NOTE_BYTES, wordCount } from "./rank.js";

const STARTING_SECONDS = 60;
// How long the others may go on after one rank has failed.
const GRACE_SECONDS = 1;
const growable = (most) => new SharedArrayBuffer(0, { maxByteLength: most });
const decoded = (bytes) => JSON.parse(new TextDecoder().decode(bytes));
let crews = 0;

class Workers {
  constructor(starter, ranks, python) {
    Object.assign(this, { starter, ranks, python, crew: ++crews });
  }

  share(size) {
    return new Uint8Array(new SharedArrayBuffer(size));
  }

  // Each rank's origin and step times, or nothing if one did not finish.
  run(memory, programs, deadlines, timeout) {
    const parts = programs.map((program, rank) => ({ program, deadlines: deadlines[rank] }));
    const seconds = timeout + Math.max(0, ...deadlines.map((own) => own.at(-1) ?? 0));
    const answers = this.ask({ kind: "run", memory: memory.buffer, timeout: seconds }, parts, seconds + 1);
    return answers.every((answer) => answer.length) ? answers.map(decoded) : undefined;
  }

  call(setup, jobs, timeout) {
    const common = { kind: "call", memory: growable(2 ** 30), python: this.python, setup, timeout };
    return this.ask(common, jobs, Number.POSITIVE_INFINITY);
  }

  // Each rank's answer, which is empty if it gave none.
  ask(common, parts, seconds) {
    const { crew, ranks } = this;
    const words = new Int32Array(new SharedArrayBuffer(4 * wordCount(ranks)));
    const notes = this.share(ranks * NOTE_BYTES);
    const jobs = parts.map((part, rank) => ({ ...common, part, rank, ranks, words, notes, answer: growable(2 ** 26) }));
    this.starter.postMessage({ crew, jobs });
    let until = performance.now() + 1000 * seconds;
    while (performance.now() < until) {
      const finished = Atomics.load(words, FINISHED);
      if (finished === ranks) break;
      if (Atomics.load(words, FAILED)) until = Math.min(until, performance.now() + 1000 * GRACE_SECONDS);
      Atomics.wait(words, FINISHED, finished, 100);
    }
    return jobs.map(({ answer }) => new Uint8Array(answer).slice());
  }

  stop() {
    this.starter.postMessage({ crew: this.crew });
  }
}

// Call this in the worker that runs Python. `python` is the address of a module whose `startPython` gives a
// Pyodide with collviz, for ranks that are given a function.
export async function offerWorkers(python) {
  if (!crossOriginIsolated) return;
  // A worker starts only while its parent is idle, so one that is always idle starts the ranks.
  const starter = new Worker(new URL("starter.js", import.meta.url), { type: "module" });
  const started = await new Promise((resolve) => {
    starter.onmessage = () => resolve(true);
    starter.onerror = () => resolve(false);
  });
  if (!started) return;
  globalThis.collvizWorkers = {
    start(ranks) {
      const workers = new Workers(starter, ranks, python);
      const answers = workers.ask({ kind: "greet" }, Array(ranks).fill(null), STARTING_SECONDS);
      return answers.every((answer) => answer.length) ? workers : workers.stop();
    },
  };
}
