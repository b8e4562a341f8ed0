// Draws a StepBoard between two times, `from` and `to`. stills/step.py draws the same, without the zoom.
import { formatTime } from "./dom.js";

// In pixels: spans closer than the first are drawn as one, and those wider than the second are ruled apart.
const TOUCHING = 1.5;
const RULED = 5;
const MOST_FEEDS = 400;
const SIZES = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];

/** How many of the ascending `values` are at most `value`. */
export function upTo(values, value) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}

export const formatTicks = (nanoseconds) => formatTime(nanoseconds * 1e-9);

function formatSize(bytes) {
  const power = Math.min(Math.floor(Math.log2(bytes || 1) / 10), SIZES.length - 1);
  const value = bytes / 1024 ** power;
  return `${value >= 99.95 ? Math.round(value) : Number(value.toPrecision(3))} ${SIZES[power]}`;
}

const levelsAt = ({ levels }, place) => levels.map((level) => level[Math.min(place, level.length - 1)]);
const levelsWhen = (usage, at) => levelsAt(usage, upTo(usage.times, at) - 1);
const total = (levels) => levels.reduce((sum, level) => sum + level, 0);
const cut = (text, room) => (text.length <= room ? text : `${text.slice(0, Math.max(room, 1) - 1)}…`);

export class StepChart {
  constructor(board) {
    Object.assign(this, { board, from: 0, to: board.end, focus: board.focus });
  }

  /** Nanoseconds in one unit of the picture. */
  get pixel() {
    return (this.to - this.from) / this.plan.plot[2];
  }

  x(at) {
    return this.plan.plot[0] + (Math.min(Math.max(at, this.from), this.to) - this.from) / this.pixel;
  }

  /** All that the playhead does not change. */
  backdrop(painter) {
    const { board, plan } = this;
    painter.clear();
    if (board.ranks.length > 1) {
      const [, y, , height] = plan.bands[this.focus];
      painter.box(0, y, 3, height, { fill: "accent", radius: 1.5 });
    }
    painter.shapes(plan.scenery);
    this.#axis(painter);
    board.lanes.forEach((lane, number) => {
      const [, y, , height] = plan.lanes[number];
      for (const run of this.#runs(lane)) this.#run(painter, lane, run, y, height);
    });
    const feeds = this.#feedsInView();
    if (feeds.length <= MOST_FEEDS) this.#feeds(painter, feeds, { stroke: "arrow", weight: 0.8, fade: 0.55 });
    if (board.memory) this.#areas(painter);
  }

  #axis(painter) {
    const [, top] = this.plan.plot;
    const [, above, , height] = this.plan.bands.at(-1);
    const bottom = above + height;
    const least = Math.max(70 * this.pixel, 1);
    const power = 10 ** Math.floor(Math.log10(least));
    const every = power * [1, 2, 5, 10].find((factor) => power * factor >= least);
    // Zoomed in, three digits no longer tell the ticks apart, so they count from the first.
    const first = Math.ceil(this.from / every) * every;
    const relative = this.to / every > 100;
    for (let tick = first; tick <= this.to; tick += every) {
      const text = relative && tick > first ? `+${formatTicks(tick - first)}` : formatTicks(tick);
      painter.upright(this.x(tick), bottom + 1, bottom + 5, { stroke: "edge" });
      painter.label(this.x(tick), bottom + 14, text, 11, { fill: "faint" });
    }
    let free = 0;
    for (const [moment, text] of this.board.marks) {
      const x = this.x(moment);
      if (moment < this.from || moment > this.to || x < free) continue;
      painter.upright(x, top - 12, bottom, { stroke: "faint", dashed: true });
      painter.label(x + 4, top - 7, cut(text, 19), 10, { fill: "faint", align: "left" });
      free = x + 8 + Math.min(painter.textWidth(text, 10), 120);
    }
  }

  /** Neighbours that are drawn as one box, which is paler the less of it they fill. */
  #runs({ starts, ends, deeds, batches }) {
    const [runs, near, all] = [[], TOUCHING * this.pixel, this.board.deeds];
    let run = null;
    for (let place = upTo(ends, this.from - 1); place < ends.length && starts[place] <= this.to; place++) {
      const [start, end] = [starts[place], ends[place]];
      const alike = run && all[deeds[place]].fill === all[deeds[run.longest]].fill;
      const follows = alike && batches[place] === batches[run.longest] && start - ends[run.last] < near;
      if (follows || (run && end - starts[run.first] < near)) {
        run.last = place;
        run.busy += end - start;
        if (end - start > ends[run.longest] - starts[run.longest]) run.longest = place;
      } else {
        run = { first: place, last: place, longest: place, busy: end - start };
        runs.push(run);
      }
    }
    return runs;
  }

  #run(painter, lane, run, y, height) {
    const { deeds, feeds } = this.board;
    const [{ fill, name, computes }, batch] = [deeds[lane.deeds[run.longest]], lane.batches[run.longest]];
    const [start, end] = [lane.starts[run.first], lane.ends[run.last]];
    const left = this.x(start);
    const width = this.x(end) - left;
    const fade = 0.7 * Math.max(1 - run.busy / Math.max(end - start, 1), 0);
    if (fill) painter.box(left, y, Math.max(width - (width > 3 ? 0.8 : 0), 0.8), height, { fill, fade });
    if (width <= RULED) return;
    const size = Math.min(height * 0.7, 12);
    const number = batch >= 0 && computes ? `${name[0].toUpperCase()}${batch}` : "";
    const staged = number && feeds.length > 0;
    let texts = [];
    for (let place = run.first; place <= run.last; place++) {
      const x = this.x(lane.starts[place]);
      const room = this.x(lane.ends[place]) - x;
      if (room <= RULED) continue;
      if (place > run.first && !(staged && room < 8 * RULED))
        painter.upright(x - 0.4, y, y + height, { stroke: "paper", weight: 0.8, fade: 0.6 });
      const { label } = deeds[lane.deeds[place]];
      const text = `${number} ${label}`.trim();
      if (label !== name && room > Math.min(painter.textWidth(text, size) + 4, 110))
        texts.push([x + room / 2, cut(text, Math.floor((room - 4) / painter.textWidth(" ", size)))]);
    }
    if (name !== "compute" && 2 * texts.length < Math.max(run.last - run.first, 1)) {
      // Every micro-batch gets the room of the longest number, so that all are written or none.
      const digits = painter.textWidth("0".repeat(this.board.digits), size) + 3;
      const fits = (number ? digits : painter.textWidth(name, size)) < width;
      texts = fits ? [[left + width / 2, number.slice(digits + size < width ? 0 : 1) || name]] : [];
    }
    const ink = fill.startsWith("rank") ? `on-${fill}` : fill === "arrow" ? "paper" : "faint";
    if (size >= 7) for (const [x, text] of texts) painter.label(x, y + height / 2, text, size, { fill: ink });
  }

  #feedsInView() {
    return this.board.feeds.filter(([, sent, , taken]) => sent >= this.from && taken <= this.to);
  }

  #feeds(painter, feeds, style) {
    for (const [source, sent, target, taken] of feeds) {
      const [[, above, , tall], [, below, , high]] = [this.plan.lanes[source], this.plan.lanes[target]];
      const from = [this.x(sent), below > above ? above + tall : above];
      painter.line([from, [this.x(taken), below > above ? below : below + high]], style);
    }
  }

  /** Picks out the way of one micro-batch from stage to stage. */
  follow(painter, batch) {
    const feeds = this.#feedsInView().filter((feed) => feed[4] === batch);
    this.#feeds(painter, feeds, { stroke: "ink", weight: 1.5 });
    this.board.lanes.forEach(({ starts, ends, batches, deeds }, lane) => {
      let open = null;
      const close = () => open && this.outline(painter, lane, ...open, 1.5);
      for (let place = upTo(ends, this.from); place < ends.length && starts[place] < this.to; place++) {
        if (batches[place] === batch && this.board.deeds[deeds[place]].computes) {
          open = [open?.[0] ?? starts[place], ends[place]];
        } else {
          close();
          open = null;
        }
      }
      close();
    });
  }

  outline(painter, lane, start, end, weight) {
    if (end < this.from || start > this.to) return;
    const [, y, , height] = this.plan.lanes[lane];
    painter.box(this.x(start) - 0.5, y, Math.max(this.x(end) - this.x(start), 2), height, { stroke: "ink", weight });
  }

  /** Where a pixel holds several changes, it shows the fullest and then the last. */
  #areas(painter) {
    const { memory, ranks } = this.board;
    const [left, top, across, height] = this.plan.memory;
    const usage = memory.usage[this.focus];
    const columns = [];
    let place = upTo(usage.times, this.from) - 1;
    while (place < usage.times.length && usage.times[place] <= this.to) {
      const x = this.x(usage.times[place]);
      const stacks = [];
      const edge = Math.min(this.from + (Math.floor(x - left) + 1) * this.pixel, this.to);
      do stacks.push(levelsAt(usage, place++));
      while (usage.times[place] < edge);
      columns.push([x, stacks.reduce((fullest, levels) => (total(levels) > total(fullest) ? levels : fullest))]);
      if (stacks.length > 1) columns.push([this.x(usage.times[place - 1]), stacks.at(-1)]);
    }
    for (let kind = memory.kinds.length - 1; kind >= 0; kind--) {
      const points = [[left, top + height]];
      for (const [x, levels] of columns)
        points.push([x, points.at(-1)[1]], [x, top + height * (1 - total(levels.slice(0, kind + 1)) / memory.top)]);
      points.push([left + across, points.at(-1)[1]], [left + across, top + height]);
      painter.line(points, { fill: memory.fills[kind] });
    }
    const words = `Memory of ${ranks[this.focus]}: at most ${formatSize(total(levelsWhen(usage, usage.fullest)))}`;
    painter.label(left, top - 10, words, 12, { align: "left", bold: true });
  }

  /** What each rank holds at the playhead. */
  holdings(painter, at) {
    const { plan, board } = this;
    const { usage, fills, top: most, pieces, layers } = board.memory;
    plan.gauges.forEach(([x, y, width, height], rank) => {
      levelsWhen(usage[rank], at).forEach((level, kind) => {
        painter.box(x, y, (width * level) / most, height, { fill: fills[kind] });
        x += (width * level) / most;
      });
    });
    const levels = levelsWhen(usage[this.focus], at);
    painter.label(...plan.key, `now ${formatSize(total(levels))}`, 12, { align: "left", bold: true });
    plan.keys.forEach(([x, y], kind) => {
      painter.label(x, y, formatSize(levels[kind]), 10.5, { fill: "faint", align: "right" });
    });
    for (const [strip, layer, start, end, share, kind] of pieces) {
      if (at < start || at >= end) continue;
      const [x, y, width, height] = plan.strips[strip];
      const [each, tall] = [width / layers, Math.max((height * share) / 1000, 2)];
      painter.box(x + layer * each, y + height - tall, each * 0.86, tall, { fill: fills[kind] });
    }
  }
}
