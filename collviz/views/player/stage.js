// The picture. What seldom changes is kept in two layers, so that a frame draws only the chunks in flight.
import { cardRadius, drawCard } from "./cards.js";
import { element } from "./dom.js";
import { Painter } from "./paint.js";
import { Traffic } from "./traffic.js";

/** Fits a painter's canvas into its parent, and returns the device pixels per unit. */
export function fitCanvas(canvas, width, height) {
  const holder = canvas.parentElement;
  holder.style.setProperty("--cv-shape", `${width} / ${height}`);
  const scale = Math.min(holder.clientWidth / width, holder.clientHeight / height || Infinity) || 1;
  canvas.style.width = `${width * scale}px`;
  canvas.style.height = `${height * scale}px`;
  return scale * window.devicePixelRatio;
}

export class Stage {
  constructor(history, measures) {
    this.history = history;
    [this.screen, this.back, this.front] = [0, 1, 2].map(() => new Painter(measures));
    this.screen.canvas.setAttribute("role", "img");
    this.node = element("div", "cv-stage", {}, this.screen.canvas);
  }

  /** Call after any change of arrangement, size, theme or style. */
  arrange(plan, colours, numbers) {
    const scale = fitCanvas(this.screen.canvas, plan.width, plan.height);
    for (const painter of [this.screen, this.back, this.front])
      painter.prepare(plan.width, plan.height, scale, colours);
    Object.assign(this, { plan, numbers, backShows: null, traffic: new Traffic(this.history, plan) });
    this.cards = plan.cards.map(([rank, x, y, frame, state]) => ({ rank, x, y, frame: plan.frames[frame], state }));
  }

  /** `marks` are cells to pick out: { rank, cell, step, text }. */
  draw(moment, marks = []) {
    const { history, screen, traffic } = this;
    const step = history.step(moment);
    const flights = history.flights(moment);
    const moves = flights.map(([move]) => move);
    const landed = !moment.clock && moment.at >= step - 1 + history.landing;
    this.#drawBack(step, moment.clock ? [] : moves);
    this.#drawCards(
      moment,
      moves.reduce((latest, move) => Math.max(latest, move.step), step),
    );
    screen.clear();
    screen.copy(this.back);
    if (moment.clock) traffic.arrows(screen, moves);
    screen.copy(this.front);
    if (landed) traffic.results(screen, step, this.numbers);
    else traffic.packets(screen, flights, this.numbers);
    if (history.board.trouble?.step === step && (landed || moment.clock || !moves.length)) traffic.trouble(screen);
    for (const mark of marks) this.#drawMark(mark);
  }

  #drawBack(step, moves) {
    const shows = `${step}:${moves.length}`;
    if (shows === this.backShows) return;
    this.backShows = shows;
    this.back.clear();
    this.back.shapes(this.plan.scenery);
    this.back.shapes(this.plan.overlays?.[step] ?? []);
    this.traffic.wires(this.back, step);
    this.traffic.arrows(this.back, moves);
  }

  #drawCards(moment, reached) {
    for (const card of this.cards) {
      const { x, y, frame } = card;
      const held = card.state <= reached ? this.history.held(card.rank, moment, card.state) : [];
      if (card.held?.length === held.length && held.every((holding, cell) => holding === card.held[cell])) continue;
      card.held = held;
      if (frame.height >= 10) this.front.clear(x - 1, y - 1, frame.width + 2, frame.height + 2);
      const looks = held.map((holding) => this.history.look(holding));
      if (held.length) drawCard(this.front, this.history.board, card, frame, looks, this.numbers);
      else this.front.box(x, y, frame.width, frame.height, { fill: "panel", radius: cardRadius(frame) });
    }
  }

  #drawMark({ rank, cell, step, text }) {
    const [x, y, width, height] = this.traffic.cellRect(rank, cell, step);
    const style = { stroke: "accent", weight: text ? 2 : 3.5, radius: 3 };
    this.screen.box(x - 2, y - 2, width + 4, height + 4, style);
    if (!text || height < 12) return;
    this.screen.disc(x + width, y + height, 8, "accent");
    this.screen.label(x + width, y + height, text, 10.5, { fill: "paper", bold: true });
  }

  /** The { rank, cell, state } under a pointer event, or null. */
  cellAt({ clientX, clientY }) {
    const bounds = this.screen.canvas.getBoundingClientRect();
    const x = ((clientX - bounds.left) * this.plan.width) / bounds.width;
    const y = ((clientY - bounds.top) * this.plan.height) / bounds.height;
    for (const card of this.cards.filter(({ held }) => held?.length)) {
      const [across, down] = [x - card.x, y - card.y];
      const covers = (r) =>
        r && across >= r[0] && across <= r[0] + r[2] && down >= r[1] && down <= r[1] + r[3] + card.frame.foot;
      const cell = card.frame.cells.findIndex(covers);
      if (cell >= 0) return { rank: card.rank, cell, state: card.state };
    }
    return null;
  }
}

/** The lanes of a Timeline, with a playhead that can be dragged. */
export class LaneChart {
  constructor(clock, measures, seek) {
    this.clock = clock;
    [this.screen, this.back] = [0, 1].map(() => new Painter(measures));
    const { canvas } = this.screen;
    canvas.setAttribute("role", "img");
    canvas.setAttribute("aria-label", `When each rank sends, ${clock.basis}`);
    const drag = (event) => {
      if (event.buttons !== 1) return;
      const [left, , width] = this.lanes.plot;
      seek((((event.offsetX * this.lanes.width) / canvas.clientWidth - left) / width) * clock.seconds);
    };
    canvas.addEventListener("pointerdown", drag);
    canvas.addEventListener("pointermove", drag);
    this.node = element("div", "cv-lanes", {}, canvas);
  }

  arrange(narrow, colours) {
    this.lanes = this.clock.lanes[narrow ? 1 : 0];
    const { width, height, shapes } = this.lanes;
    const scale = fitCanvas(this.screen.canvas, width, height);
    for (const painter of [this.screen, this.back]) painter.prepare(width, height, scale, colours);
    this.back.shapes(shapes);
  }

  draw(seconds) {
    const [left, top, width, height] = this.lanes.plot;
    const x = left + width * Math.min(seconds / (this.clock.seconds || 1), 1);
    this.screen.clear();
    this.screen.copy(this.back);
    if (seconds >= this.clock.seconds) return;
    this.screen.box(x, top, left + width - x + 2, height, { fill: "paper", fade: this.lanes.preview });
    this.screen.upright(x, top - 2, top + height + 4, { stroke: "accent", weight: 2 });
  }
}
