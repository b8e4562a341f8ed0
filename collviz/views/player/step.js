// What the player shows for a step across ranks. A span is named by its `lane` and its `place` there.
import { formatTicks, StepChart, upTo } from "./chart.js";
import { element, iconButton, setText } from "./dom.js";
import { Painter } from "./paint.js";
import { fitCanvas } from "./stage.js";

const SECONDS_PER_VIEW = 16;
const STOPS_PER_VIEW = 60;
const CLOSEST_ZOOM = 1e6;
// In pixels: how near the pointer must come to a span.
const REACH = 3;

export class StepShow {
  /** `data.fetch(call)`, if there is one, promises the `calls` and `boards` that the data lacks. */
  constructor(player, data) {
    const { story: board, measures } = data;
    Object.assign(this, { player, board, data, chart: new StepChart(board), pointed: null, chosen: null });
    [this.screen, this.back] = [0, 1].map(() => new Painter(measures));
    this.screen.canvas.setAttribute("role", "img");
    this.picture = element("div", "cv-stage cv-step", {}, this.screen.canvas);
    this.sentence = element("p", "cv-sentence");
    this.hint = element("p", "cv-note", { title: board.note });
    this.below = [element("div", "cv-telling", {}, this.sentence, this.hint)];
    this.switches = [
      iconButton("minus", "Zoom out", "o", () => this.#zoom(0.5)),
      iconButton("plus", "Zoom in", "i", () => this.#zoom(2)),
    ];
    this.help = "Space plays, i and o zoom, ] picks a collective and Enter opens it.";
    this.keys = {
      i: () => this.#zoom(2),
      o: () => this.#zoom(0.5),
      0: () => this.#zoom(0),
      ArrowDown: () => this.#focus(this.chart.focus + 1),
      ArrowUp: () => this.#focus(this.chart.focus - 1),
      "]": () => this.#chooseNext(1),
      "[": () => this.#chooseNext(-1),
      Enter: () => this.#open(this.chosen ?? this.#active(player.playback.at).find((span) => this.#opens(span))),
      Escape: () => this.#choose(null),
    };
    this.#listen(this.screen.canvas);
  }

  #listen(canvas) {
    canvas.addEventListener("pointerdown", (event) => {
      const { y, at } = this.#place(event);
      this.pressed = this.#spanAt(event);
      this.dragging = false;
      if (event.button || this.#opens(this.pressed)) return;
      canvas.setPointerCapture(event.pointerId);
      const rank = this.chart.plan.bands.findIndex(([, top, , height]) => y >= top && y <= top + height);
      if (rank >= 0) this.#focus(rank);
      this.dragging = at >= this.chart.from && at <= this.chart.to;
      if (this.dragging) this.player.playback.seek(at);
    });
    canvas.addEventListener("pointermove", (event) => {
      this.dragging &&= event.buttons === 1;
      this.pointed = this.dragging ? null : this.#spanAt(event);
      canvas.classList.toggle("cv-pointing", this.#opens(this.pointed));
      const { from, to } = this.chart;
      if (this.dragging) this.player.playback.seek(Math.min(Math.max(this.#place(event).at, from), to));
      else this.player.render();
    });
    canvas.addEventListener("pointerleave", () => {
      this.pointed = null;
      this.player.render();
    });
    canvas.addEventListener("click", () => this.#open(this.pressed));
    canvas.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
  }

  /** A pinch, or the wheel with Ctrl, zooms. Sideways, it pans. Otherwise the page scrolls. */
  #wheel(event) {
    const { from, to, pixel } = this.chart;
    if (event.ctrlKey || event.metaKey) this.#zoom(Math.exp(-Math.tanh(event.deltaY / 50) / 2), this.#place(event).at);
    else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.#view(from + event.deltaX * pixel, to - from);
    else return;
    event.preventDefault();
    this.player.render();
  }

  #place({ clientX, clientY }) {
    const { plan, from, pixel } = this.chart;
    const bounds = this.screen.canvas.getBoundingClientRect();
    const scale = plan.width / bounds.width;
    return { y: (clientY - bounds.top) * scale, at: from + ((clientX - bounds.left) * scale - plan.plot[0]) * pixel };
  }

  #spanAt(event) {
    const { y, at } = this.#place(event);
    const { plan, from, to, pixel } = this.chart;
    const lane = plan.lanes.findIndex(([, top, , height]) => y >= top - 0.5 && y <= top + height + 0.5);
    if (lane < 0 || at < from || at > to) return null;
    const { starts, ends } = this.board.lanes[lane];
    const after = upTo(ends, at);
    const distance = (place) => Math.max(starts[place] - at, at - ends[place], 0);
    const place = after === ends.length || distance(after - 1) < distance(after) ? after - 1 : after;
    return distance(place) <= REACH * pixel && this.#deed({ lane, place }).fill ? { lane, place } : null;
  }

  #deed({ lane, place }) {
    return this.board.deeds[this.board.lanes[lane].deeds[place]];
  }

  #opens(span) {
    return Boolean(span && this.data.calls[this.#deed(span).call]);
  }

  /** The spans of the rank in focus that are under way. */
  #active(at) {
    return this.board.lanes.flatMap(({ rank, starts, ends }, lane) => {
      const place = rank === this.chart.focus ? upTo(ends, at) : -1;
      return starts[place] <= at && this.#deed({ lane, place }).fill ? [{ lane, place }] : [];
    });
  }

  async #open(span) {
    if (!this.#opens(span)) return;
    const { call } = this.#deed(span);
    const { calls, boards } = this.data.fetch ? await this.data.fetch(call) : this.data;
    const { board, title, subtitle, caveat } = calls[call];
    const [first, ...others] = boards[board].steps;
    const steps = [{ ...first, caption: caveat || first.caption }, ...others];
    const story = { ...boards[board], title, subtitle, steps };
    this.player.open({ ...this.data, story, view: { numbers: false, clock: false, step: 0 } });
  }

  #choose(span) {
    Object.assign(this, { chosen: span, pointed: null });
    if (span) this.player.playback.seek(this.board.lanes[span.lane].starts[span.place]);
    else this.player.render();
  }

  #chooseNext(by) {
    const spans = this.board.lanes
      .flatMap(({ rank, starts }, lane) =>
        rank === this.chart.focus ? starts.map((start, place) => ({ lane, place, start })) : [],
      )
      .filter((span) => this.#opens(span))
      .sort((a, b) => by * (a.start - b.start || a.lane - b.lane || a.place - b.place));
    const { chosen } = this;
    const now = spans.findIndex(({ lane, place }) => lane === chosen?.lane && place === chosen.place);
    const next = now >= 0 ? spans[now + 1] : spans.find(({ start }) => by * (start - this.player.playback.at) >= 0);
    this.#choose(next ?? spans[0] ?? null);
  }

  #focus(rank) {
    this.chart.focus = Math.min(Math.max(rank, 0), this.board.ranks.length - 1);
    this.#view(this.chart.from, this.chart.to - this.chart.from);
    this.#choose(null);
  }

  #zoom(factor, about = this.player.playback.at) {
    const { from, to } = this.chart;
    const { end } = this.board;
    const length = Math.min(Math.max((to - from) / factor, end / CLOSEST_ZOOM, 100), end);
    const share = about >= from && about <= to ? (about - from) / (to - from) : 0.5;
    this.#view(about - share * length, length);
    this.player.render();
  }

  /** Playing takes as long across any view, and the stops are the ends of spans that it can tell apart. */
  #view(wanted, length) {
    const { chart, board } = this;
    chart.from = Math.max(Math.min(wanted, board.end - length), 0);
    chart.to = chart.from + length;
    this.stale = true;
    const pace = `${chart.focus}:${length.toPrecision(6)}`;
    if (this.pace === pace) return;
    this.pace = pace;
    const ends = board.lanes.flatMap(({ rank, ends }) => (rank === chart.focus ? ends : []));
    const stops = [0];
    for (const end of Float64Array.from(ends).sort())
      if (end - stops.at(-1) >= length / STOPS_PER_VIEW && end < board.end) stops.push(end);
    const seconds = (SECONDS_PER_VIEW * board.end) / length;
    this.player.playback.track = { stops: [...stops, board.end], seconds, smooth: true };
  }

  start() {
    this.#view(0, this.board.end);
    this.player.playback.seek(this.data.view.at);
  }

  arrange(narrow, colours) {
    const plan = this.board.plans[narrow ? 1 : 0];
    this.chart.plan = plan;
    this.player.root.dataset.clock = true;
    const scale = fitCanvas(this.screen.canvas, plan.width, plan.height);
    for (const painter of [this.screen, this.back]) painter.prepare(plan.width, plan.height, scale, colours);
    this.stale = true;
  }

  draw(at) {
    const { chart, board, screen, player } = this;
    const length = chart.to - chart.from;
    if (at !== this.at && (at < chart.from || at > chart.to)) this.#view(at - 0.1 * length, length);
    if (this.chosen && at !== board.lanes[this.chosen.lane].starts[this.chosen.place]) this.chosen = null;
    if (this.stale) chart.backdrop(this.back);
    Object.assign(this, { at, stale: false });
    screen.clear();
    screen.copy(this.back);
    if (board.memory) chart.holdings(screen, at);
    screen.shapes(chart.plan.overlay);
    const [x, right] = [chart.x(at), chart.x(chart.to)];
    for (const [above, below] of player.playback.playing ? chart.plan.playhead : [])
      screen.box(x, above, right - x + 1, below - above, { fill: "paper", fade: 0.4 });
    const [active, picked] = [this.#active(at), this.pointed ?? this.chosen];
    const followed = picked ?? (player.playback.playing ? null : active[0]);
    const batch = followed && board.lanes[followed.lane].batches[followed.place];
    if (followed && batch >= 0 && board.feeds.length) chart.follow(screen, batch);
    if (picked) {
      const { starts, ends } = board.lanes[picked.lane];
      chart.outline(screen, picked.lane, starts[picked.place], ends[picked.place], 2);
    }
    if (at >= chart.from && at <= chart.to && at < board.end)
      for (const [above, below] of chart.plan.playhead) screen.upright(x, above, below, { stroke: "ink", weight: 1.5 });
    this.#tell(at, active, picked);
    const status = `${formatTicks(at)} ${board.basis}`;
    return { status, position: status };
  }

  #phrase(span) {
    const { phrase, computes } = this.#deed(span);
    const batch = this.board.lanes[span.lane].batches[span.place];
    return computes && batch >= 0 ? `${phrase} on micro-batch ${batch}` : phrase;
  }

  #doing(active) {
    const [work, other] = [true, false].map((computes) =>
      active
        .filter((span) => this.#deed(span).computes === computes)
        .slice(0, 2)
        .map((span) => this.#phrase(span))
        .join(" and "),
    );
    if (work) return other ? `runs ${work}, beside ${other}` : `runs ${work}`;
    return other ? `computes nothing during ${other}` : this.board.idle;
  }

  #tell(at, active, picked) {
    const { board, chart, player } = this;
    let words = `${board.ranks[chart.focus]} ${this.#doing(active)}.`;
    if (at >= board.end) words = `The step takes ${board.subtitle}.`;
    if (picked) {
      const { rank, starts, ends } = board.lanes[picked.lane];
      const time = formatTicks(ends[picked.place] - starts[picked.place]);
      words = `${board.ranks[rank]} spends ${time} on ${this.#phrase(picked)}.`;
    }
    this.sentence.setAttribute("aria-live", player.playback.playing || this.pointed ? "off" : "polite");
    setText(this.sentence, words[0].toUpperCase() + words.slice(1));
    const invitation = this.data.calls.some(Boolean) ? "Click a collective to watch it. " : "";
    const opening = `${this.pointed ? "Click" : "Press Enter"} to watch it.`;
    setText(this.hint, this.#opens(picked) ? opening : invitation + board.note);
    this.screen.canvas.setAttribute("aria-label", this.sentence.textContent);
    Object.assign(player.root.dataset, { focus: chart.focus, zoom: Math.round(board.end / (chart.to - chart.from)) });
  }
}
