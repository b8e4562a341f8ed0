// What the player shows for one algorithm.
import { choice, element, formatTime } from "./dom.js";
import { History } from "./history.js";
import { captionOf, SourcePanel } from "./panels.js";
import { provenance } from "./provenance.js";
import { LaneChart, Stage } from "./stage.js";

const SECONDS_PER_STEP = 1.5;
const LONGEST_PLAY = 75;

export class BoardShow {
  /** `player` has `root`, `playback`, `refresh()` and `render()`. */
  constructor(player, { story: board, view, measures }) {
    Object.assign(this, { player, board, numbers: view.numbers, layout: 0, selected: null, marks: [] });
    this.history = new History(board, measures.landing);
    this.stage = new Stage(this.history, measures);
    this.lanes = board.clock && new LaneChart(board.clock, measures, (seconds) => player.playback.seek(seconds));
    this.caption = element("div", "cv-caption", { "aria-live": "polite" });
    this.source = new SourcePanel(board.listings);
    this.origin = element("div", "cv-origin", {
      role: "group",
      "aria-label": "Origin of the chunk",
      "aria-live": "polite",
    });
    this.names = board.arrangements.map(({ name }) => name);
    const styles = board.arrangements.some(({ frames }) => frames[0].digits) ? ["stripes", "numbers"] : [];
    this.choices = {
      layout: choice("Arrangement", this.names, (name) => this.#chooseLayout(this.names.indexOf(name))),
      style: choice("Chunks", styles, (name) => this.#chooseNumbers(name === "numbers")),
      pace: choice("Play by", board.clock ? ["steps", "clock"] : [], (name) => this.#chooseClock(name === "clock")),
    };
    this.switches = Object.values(this.choices).map(({ node }) => node);
    this.picture = this.stage.node;
    this.below = [element("div", "cv-words", {}, this.caption, this.source.node, this.origin)];
    if (this.lanes) this.below.push(this.lanes.node);
    this.keys = {
      n: () => this.#chooseNumbers(!this.#showsNumbers),
      l: () => this.#chooseLayout((this.layout + 1) % this.names.length),
      c: () => this.#chooseClock(!this.clock),
      Escape: () => this.#select(null),
      "]": () => this.#selectNext(1),
      "[": () => this.#selectNext(-1),
      "}": () => this.#selectNext(board.cells.length),
      "{": () => this.#selectNext(-board.cells.length),
    };
    const { canvas } = this.stage.screen;
    canvas.addEventListener("click", (event) => this.#select(this.stage.cellAt(event)));
    canvas.addEventListener("pointermove", (event) =>
      canvas.classList.toggle("cv-pointing", !!this.stage.cellAt(event)),
    );
    this.clock = view.clock;
    this.opening = this.#track().byStep[view.step];
    this.#makeRoomForNumbers();
  }

  /** `byStep` is where each step ends. */
  #track() {
    const { history, board } = this;
    const seconds = Math.min(history.last * SECONDS_PER_STEP, LONGEST_PLAY);
    let byStep = board.steps.map((_, step) => step);
    if (this.clock) {
      byStep = history.ends.map((_, step) => Math.max(...history.ends.slice(0, step + 1)));
      if (history.last) byStep[history.last] = board.clock.seconds;
    }
    const pace = this.clock ? { seconds: Math.min(Math.max(seconds, 6), 24) } : { seconds, rests: true };
    return { byStep, stops: [...new Set(byStep)], halt: byStep[board.trouble?.step], ...pace };
  }

  start() {
    this.player.playback.use(this.#track(), this.opening);
  }

  get #plans() {
    return this.narrow ? this.board.narrow : this.board.arrangements;
  }

  /** The wish for numbers outlasts an arrangement that has no room for them. */
  get #showsNumbers() {
    return this.numbers && this.#plans[this.layout].frames[0].digits > 0;
  }

  #makeRoomForNumbers() {
    if (!this.numbers || this.#plans[this.layout].frames[0].digits) return;
    const roomy = this.#plans.findIndex(({ frames }) => frames[0].digits);
    if (roomy >= 0) this.layout = roomy;
    else this.numbers = false;
  }

  #chooseNumbers(numbers) {
    this.numbers = numbers;
    this.#makeRoomForNumbers();
    this.player.refresh();
  }

  #chooseLayout(layout) {
    this.layout = layout;
    this.#select(null);
  }

  #chooseClock(clock) {
    if (!this.board.clock) return;
    const { playback } = this.player;
    const step = playback.track.byStep.findLastIndex((end) => end <= playback.at);
    this.clock = clock;
    const track = this.#track();
    playback.stop();
    Object.assign(playback, { track, at: track.byStep[step] });
    this.player.refresh();
  }

  #select(cell) {
    this.selected = cell;
    this.player.refresh();
  }

  #selectNext(by) {
    const cells = this.board.cells.length;
    const total = cells * this.board.ranks;
    const place = this.selected ? (this.selected.rank * cells + this.selected.cell + by + total) % total : 0;
    this.#select({ rank: Math.floor(place / cells), cell: place % cells, state: -1 });
  }

  arrange(narrow, colours) {
    const { dataset } = this.player.root;
    Object.assign(this, { narrow, told: null, traced: null });
    Object.assign(dataset, { layout: this.names[this.layout], numbers: this.#showsNumbers, clock: this.clock });
    Object.assign(dataset, {
      steps: this.history.last,
      selected: this.selected ? `${this.selected.rank}:${this.selected.cell}` : "",
    });
    this.choices.layout.show(this.names[this.layout]);
    this.choices.style.show(this.#showsNumbers ? "numbers" : "stripes");
    this.choices.pace.show(this.clock ? "clock" : "steps");
    this.stage.arrange(this.#plans[this.layout], colours, this.#showsNumbers);
    if (this.clock) this.lanes.arrange(narrow, colours);
  }

  /** Draws the moment, and returns the words for the bar. */
  draw(at) {
    const moment = { at, clock: this.clock };
    const number = this.history.step(moment);
    const { title } = this.board.steps[number];
    if (number !== this.told) this.#tell(number);
    this.stage.draw(moment, this.#trace(moment, number));
    if (!this.clock) return { status: title, position: title };
    this.lanes.draw(at);
    return { status: `${formatTime(at)} ${this.board.clock.basis}`, position: title };
  }

  #tell(number) {
    const { board } = this;
    const step = board.steps[number];
    const wrong = board.trouble?.step === number;
    this.told = number;
    Object.assign(this.player.root.dataset, { step: number, trouble: wrong });
    this.caption.replaceChildren(...captionOf(board, number));
    if (this.clock && !wrong) {
      const { seconds, basis, setting } = board.clock;
      this.caption.lastChild.textContent = `${formatTime(seconds)} in all, ${basis}: ${setting}`;
    }
    this.stage.screen.canvas.setAttribute("aria-label", `${step.title}. ${wrong ? board.trouble.what : step.caption}`);
    this.source.show(step, wrong);
  }

  #trace(moment, step) {
    if (!this.selected) return [];
    const { rank, cell } = this.selected;
    const state = this.selected.state < 0 ? step : Math.min(this.selected.state, step);
    const holding = this.history.held(rank, moment, this.selected.state)[cell];
    if (holding !== this.traced) {
      const close = () => {
        this.#select(null);
        this.player.root.focus();
      };
      const { nodes, marks } = provenance(this.history, this.selected, holding, close);
      Object.assign(this, { traced: holding, marks });
      this.origin.replaceChildren(...nodes);
    }
    return [{ rank, cell, step: state }, ...this.marks];
  }
}
