// The page's end of the worker that runs Python. One that stops answering is replaced.

const PATIENCE_SECONDS = 15;
// How long a new request waits for the worker to drop the one before.
const HANDOVER_SECONDS = 4;

export class Engine {
  /** `listener` has started(), update(fields), finished() and failed(title, text). */
  constructor(listener) {
    Object.assign(this, { listener, id: 0, request: null });
    this.replace();
  }

  ask(question) {
    this.request = { id: ++this.id, question: JSON.stringify(question) };
    if (!this.worker) this.replace();
    if (!this.ready) return;
    this.worker.postMessage(this.request);
    if (this.busy) this.#wait(HANDOVER_SECONDS, () => this.replace());
    else this.#waitForAnswer();
    this.busy = true;
  }

  /** Forgets the request, and frees the worker if it is in the middle of one. */
  cancel() {
    this.request = null;
    if (this.busy) this.replace();
  }

  replace() {
    this.#end();
    this.worker = new Worker(new URL("worker.js", import.meta.url), { type: "module" });
    this.worker.onmessage = ({ data }) => this.#receive(data);
    this.worker.onerror = (event) => this.#receive({ broken: event.message ?? "The worker could not be loaded." });
  }

  #end() {
    clearTimeout(this.timer);
    this.worker?.terminate();
    Object.assign(this, { worker: null, ready: false, busy: false });
  }

  #receive({ ready, broken, id, update }) {
    if (ready && !this.ready) {
      this.ready = true;
      if (!this.request) return;
      this.listener.started();
      this.ask(JSON.parse(this.request.question));
    } else if (broken) {
      const [title, advice] = this.ready
        ? ["Python stopped", "Press Run to start it again."]
        : ["Python could not be loaded", "Check the connection, and press Run to try again."];
      this.#end();
      this.listener.failed(title, `${advice} (${broken})`);
    } else if (id === this.request?.id && update) {
      this.#waitForAnswer();
      this.listener.update(JSON.parse(update));
    } else if (id === this.request?.id) {
      clearTimeout(this.timer);
      Object.assign(this, { request: null, busy: false });
      this.listener.finished();
    }
  }

  #waitForAnswer() {
    this.#wait(PATIENCE_SECONDS, () => {
      this.cancel();
      this.listener.failed(
        `Stopped after ${PATIENCE_SECONDS} seconds`,
        "The code gave no answer. Look for a loop that never ends, or try fewer ranks.",
      );
    });
  }

  #wait(seconds, then) {
    clearTimeout(this.timer);
    this.timer = setTimeout(then, seconds * 1000);
  }
}
