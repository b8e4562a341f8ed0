// A rank as a Web Worker. It carries out the moves that program.py has planned, so it starts without Python,
// which it loads only when it is given a function.

// The shared words that come before the ranks' counts, which are spaced as in transports/signals.py.
export const [FINISHED, FAILED, ARRIVED] = [1, 2, 3];
export const NOTE_BYTES = 192;
export const wordCount = (ranks) => 48 * (ranks + 1);

const ARRAYS = {
  float32: Float32Array,
  float64: Float64Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
};
const add = (a, b) => a + b;
// As in NumPy, a NaN wins.
const FOLDS = {
  sum: add,
  average: add,
  prod: (a, b) => a * b,
  min: (a, b) => (a < b || Number.isNaN(a) ? a : b),
  max: (a, b) => (a > b || Number.isNaN(a) ? a : b),
};
const now = () => (performance.timeOrigin + performance.now()) / 1000;
const encoded = (value) => new TextEncoder().encode(JSON.stringify(value));

function combine(memory, dtype, op, into, source, size) {
  const Numbers = ARRAYS[dtype];
  const [ours, theirs] = [into, source].map((at) => new Numbers(memory, at, size / Numbers.BYTES_PER_ELEMENT));
  // The product of two 32-bit integers can be too long for a double.
  const fold = op === "prod" && dtype.endsWith("int32") ? Math.imul : FOLDS[op];
  for (let i = 0; i < ours.length; i++) ours[i] = fold(ours[i], theirs[i]);
}

// One job's ranks, as one of them sees the others.
class Meeting {
  constructor({ rank, ranks, words, notes, memory, timeout }) {
    Object.assign(this, { rank, ranks, words, notes, memory, timeout, arrivals: 0 });
  }

  wait(word, needed, { mayBeGone = false } = {}) {
    const until = now() + this.timeout;
    for (;;) {
      const gone = mayBeGone && Atomics.load(this.words, FINISHED);
      const seen = Atomics.load(this.words, word);
      if (seen >= needed) return;
      if (gone) throw new Error("Another rank had already left. Every rank must enter the same collectives.");
      if (now() > until) throw new Error(`Another rank did not come within the timeout of ${this.timeout} s.`);
      Atomics.wait(this.words, word, seen, 50);
    }
  }

  barrier() {
    this.arrivals += this.ranks;
    Atomics.add(this.words, ARRIVED, 1);
    Atomics.notify(this.words, ARRIVED);
    this.wait(ARRIVED, this.arrivals, { mayBeGone: true });
  }

  // Leave a note, wait for every rank to do so, and return all the notes.
  exchange(note) {
    this.notes.set(note, this.rank * NOTE_BYTES);
    this.barrier();
    const notes = this.notes.slice();
    this.barrier();
    return notes;
  }

  // The same for Python, which gives the note in hexadecimal and takes a fault as text.
  meet(note) {
    try {
      return this.exchange(note.match(/../g).map((digits) => Number.parseInt(digits, 16)));
    } catch (error) {
      return error.message;
    }
  }

  // When the last rank came.
  origin() {
    const times = new Float64Array(this.exchange(new Uint8Array(Float64Array.of(now()).buffer)).buffer);
    return Math.max(...times);
  }

  bytes(start, stop, total) {
    try {
      this.memory.grow(total);
    } catch (error) {
      if (this.memory.byteLength < total) throw error;
    }
    return new Uint8Array(this.memory, start, stop - start);
  }

  execute({ dtype, own, lines }, tick) {
    const bytes = new Uint8Array(this.memory);
    for (const [word, needed, actions, reached] of lines) {
      if (word) this.wait(word, needed);
      for (const [verb, into, source, size] of actions) {
        if (verb === "tick") tick?.();
        else if (verb === "copy") bytes.copyWithin(into, source, source + size);
        else combine(this.memory, dtype, verb, into, source, size);
      }
      if (reached) {
        Atomics.store(this.words, own, reached);
        Atomics.notify(this.words, own);
      }
    }
  }

  // One of the collectives in a function. The count begins afresh for the next.
  perform(written, tick) {
    const program = JSON.parse(written);
    this.execute(program, tick);
    this.barrier();
    Atomics.store(this.words, program.own, 0);
  }
}

function run(job) {
  const [meeting, program] = [new Meeting(job), JSON.parse(job.part.program)];
  const origin = meeting.origin();
  const times = [now()];
  meeting.execute(program, () => {
    // A browser's clock is coarse, and no step may end at the moment at which it began.
    const earliest = Math.max(origin + (job.part.deadlines[times.length - 1] ?? 0), times.at(-1));
    while (now() <= earliest) Atomics.wait(job.words, 0, 0, Math.max(0, 1000 * (earliest - now())));
    times.push(now());
  });
  return [encoded([origin, times])];
}

let answerInPython;

async function call(job) {
  if (!answerInPython) {
    const pyodide = await (await import(job.python)).startPython();
    answerInPython = pyodide.pyimport("collviz.runtime.browser.guest").in_worker(job.rank, job.setup, now);
  }
  return answerInPython(job.part, new Meeting(job));
}

const KINDS = { greet: () => [encoded("here")], run, call };

async function serve({ data: job }) {
  let failed = true;
  try {
    const [answer, raised] = await KINDS[job.kind](job);
    job.answer.grow(answer.length);
    new Uint8Array(job.answer).set(answer);
    failed = raised;
  } finally {
    if (failed) Atomics.store(job.words, FAILED, 1);
    Atomics.add(job.words, FINISHED, 1);
    Atomics.notify(job.words, FINISHED);
  }
}

if (self.name === "collviz rank") self.onmessage = serve;
