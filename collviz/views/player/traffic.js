// Arrows, and the chunks that ride them. stills/picture.py draws the same.
import { drawCell, rankColour } from "./cards.js";

const MOST_PACKETS = 64;
const PACKET_MARGIN = 4;
const PACKET_FOOT = 13;
const WAIT_SIZE = 13;

const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
const lengthOf = (points) => points.slice(1).reduce((sum, point, i) => sum + distance(point, points[i]), 0);

function smooth(share) {
  const t = Math.min(Math.max(share, 0), 1);
  return t * t * (3 - 2 * t);
}

function along(points, share) {
  let left = lengthOf(points) * share;
  for (let i = 1; i < points.length; i++) {
    const [a, b] = [points[i - 1], points[i]];
    const length = distance(a, b);
    if (length && left <= length) return a.map((from, axis) => from + ((b[axis] - from) * left) / length);
    left -= length;
  }
  return points.at(-1);
}

/** Through a switch, the link up, the inside and the link down each take a third of the time. */
function travelled({ points, switched }, share) {
  if (!switched) return along(points, share);
  const leg = Math.min(Math.floor(share * 3), 2);
  return along(points.slice(leg, leg + 2), share * 3 - leg);
}

function drawArrow(painter, points, stroke, weight, dashed = false) {
  const total = lengthOf(points);
  const size = Math.min(weight * 3.4 + 3, total * 0.6);
  const tip = points.at(-1);
  const [x, y] = along(points, 1 - size / (total || 1));
  const [dx, dy] = [(tip[1] - y) * 0.45, (x - tip[0]) * 0.45];
  painter.line([...points.filter((point) => distance(point, tip) > size), [x, y]], { stroke, weight, dashed });
  painter.line([tip, [x + dx, y + dy], [x - dx, y - dy]], { fill: stroke });
}

export class Traffic {
  constructor(history, plan) {
    this.history = history;
    this.plan = plan;
    this.cards = new Map(plan.cards.map(([rank, x, y, frame, state]) => [`${frame}:${rank}:${state}`, { x, y }]));
  }

  #frameOf(cell) {
    return this.plan.frames.findIndex((frame) => frame.cells[cell]);
  }

  #card(frame, rank, state) {
    return this.cards.get(`${frame}:${rank}:${state}`) ?? this.cards.get(`${frame}:${rank}:-1`);
  }

  cellRect(rank, cell, state) {
    const frame = this.#frameOf(cell);
    const card = this.#card(frame, rank, state);
    const [x, y, width, height] = this.plan.frames[frame].cells[cell];
    return [card.x + x, card.y + y, width, height];
  }

  #route({ src, dst, step, parts = [], way = "" }) {
    const key = `${parts.length ? this.#frameOf(parts[0][0]) : 0}:${src}:${dst}`;
    const [points, park, switched] = this.plan.routes[key + way] ?? this.plan.routes[key];
    const shift = ([x, y]) => [x + (step - 1) * this.plan.stride, y];
    return { points: points.map(shift), park: park && shift(park), switched };
  }

  #packetCell(move) {
    const cell = this.plan.frames[this.#frameOf(move.parts[0][0])].cells.find(Boolean);
    const [width, height] = this.plan.packet;
    return [Math.min(cell[2] * 0.8, width / move.parts.length, height * 1.3), Math.min(cell[3], height)];
  }

  /** Where time runs across the stage, the messages of the other steps. */
  wires(painter, current) {
    for (const move of this.plan.stride ? this.history.moves.flat() : []) {
      const style = { stroke: move.step < current ? "faint" : "wire", weight: this.plan.weight * 0.6 };
      if (move.src !== move.dst) painter.line(this.#route(move).points, style);
    }
  }

  arrows(painter, moves) {
    const crowded = moves.length > 3 * this.history.board.ranks;
    for (const move of moves) {
      if (move.src === move.dst) continue;
      drawArrow(
        painter,
        this.#route(move).points,
        crowded ? "faint" : "arrow",
        this.plan.weight * (crowded ? 0.55 : 1),
      );
    }
  }

  packets(painter, flights, numbers) {
    const { plan } = this;
    for (const [move, progress] of flights) {
      if (move.src === move.dst || (plan.packet[0] && move.parts.length && flights.length <= MOST_PACKETS)) {
        this.#flying(painter, move, progress, numbers);
        continue;
      }
      const [x, y] = travelled(this.#route(move), progress);
      const colour = plan.frames[0].stripes === "shaded" ? "accent" : rankColour(move.src);
      if (flights.length > 4 * MOST_PACKETS) painter.block(x - 1.5, y - 1.5, 3, 3, colour);
      else painter.disc(x, y, plan.weight * 1.8 + 1, colour);
    }
  }

  /** Each chunk lifts out of its cell, rides the arrow, and settles on the cell that it is for. */
  #flying(painter, move, progress, numbers) {
    const local = move.src === move.dst;
    const [leaving, arriving] = local
      ? [0, smooth(progress)]
      : [1 - smooth(progress / 0.3), smooth((progress - 0.7) / 0.3)];
    const [x, y] = local ? [0, 0] : travelled(this.#route(move), smooth(progress));
    move.parts.forEach(([from, to, holding], index) => {
      const [width, height] = this.#packetCell(move);
      const source = this.cellRect(move.src, from, move.step - 1);
      const target = this.cellRect(move.dst, to, move.step);
      const riding = local ? source : [x + (index - move.parts.length / 2) * width, y - height / 2, width, height];
      const rect = riding.map((value, i) => value + (source[i] - value) * leaving + (target[i] - value) * arriving);
      const edge = { fill: "card", stroke: "arrow", weight: 1.2, radius: 2 };
      if (rect[2] >= 3) painter.box(rect[0] - 1, rect[1] - 1, rect[2] + 2, rect[3] + 2, edge);
      // Past a switch, it is the sum.
      this.#cargo(painter, (smooth(progress) > 2 / 3 && move.onward[index]) || holding, rect, numbers);
    });
  }

  #cargo(painter, holding, rect, numbers) {
    const look = this.history.look(holding);
    const frame = this.plan.frames[0];
    const longest = Math.max(1, ...look.numbers.map((number) => number.length));
    const digits = numbers
      ? Math.min(frame.digits, rect[3] * 0.6, rect[2] / (longest * 1.12 * painter.measures.character))
      : 0;
    drawCell(painter, this.history.board.ranks, look, rect, frame.stripes, digits >= 8 ? digits : 0);
  }

  /** Rings round the cells that changed, and on each arrow what it carried. */
  results(painter, step, numbers) {
    for (const [rank, cell, holding] of this.history.board.steps[step].changes) {
      if (this.history.look(holding).flawed) continue;
      const [x, y, width, height] = this.cellRect(rank, cell, step);
      const ring = { stroke: "ink", weight: Math.min(this.plan.weight, width / 5, 2), radius: 2 };
      if (Math.min(width, height) >= 5) painter.box(x - 1, y - 1, width + 2, height + 2, ring);
    }
    const moves = this.history.moves[step].filter((move) => move.src !== move.dst && move.parts.length);
    if (!this.plan.packet[0] || !moves.every((move) => this.#route(move).park)) return;
    for (const move of moves) this.#parked(painter, move, this.#route(move).park, numbers);
  }

  #parked(painter, move, [x, y], numbers) {
    const [width, height] = this.#packetCell(move);
    const foot = move.label && height >= 24 ? PACKET_FOOT : 0;
    const half = Math.max(width * move.parts.length, foot && painter.textWidth(move.label, 11)) / 2 + PACKET_MARGIN;
    const top = y - (height + foot) / 2;
    const edge = { fill: "card", stroke: "arrow", weight: 1.2, radius: 5 };
    painter.box(x - half, top - PACKET_MARGIN, 2 * half, height + foot + 2 * PACKET_MARGIN, edge);
    move.parts.forEach(([, , holding], index) => {
      this.#cargo(
        painter,
        holding,
        [x + (index - move.parts.length / 2) * width + 0.4, top, width - 0.8, height],
        numbers,
      );
    });
    if (foot) painter.label(x, top + height + 9, move.label, 11, { fill: "faint", bold: true });
    if (!move.adds) return;
    const radius = Math.min(height * 0.12 + 3.5, 8);
    const [left, above, arm] = [x + half, top - PACKET_MARGIN, radius * 0.55];
    painter.disc(left, above, radius, "arrow");
    painter.line(
      [
        [left - arm, above],
        [left + arm, above],
      ],
      { stroke: "paper", weight: 1.6 },
    );
    painter.line(
      [
        [left, above - arm],
        [left, above + arm],
      ],
      { stroke: "paper", weight: 1.6 },
    );
  }

  trouble(painter) {
    const { step, rank, cell, waits } = this.history.board.trouble;
    const { weight, frames } = this.plan;
    const routes = waits.map(([src, dst]) => this.#route({ src, dst, step }));
    for (const { points } of routes) {
      painter.line(points, { stroke: "paper", weight: weight + 1 });
      drawArrow(painter, points, "bad", weight, true);
    }
    waits.forEach(([, , label], index) => {
      if (!routes.every((route) => route.park)) return;
      const [x, y] = routes[index].park;
      const half = painter.textWidth(label, WAIT_SIZE) / 2 + 6;
      painter.box(x - half, y - 11, 2 * half, 22, { fill: "bad", radius: 11 });
      painter.label(x, y, label, WAIT_SIZE, { fill: "paper" });
    });
    for (const stuck of [rank, ...waits.map(([src]) => src)].filter((named) => named >= 0)) {
      const card = this.#card(0, stuck, step);
      const [x, y, width, height] =
        cell >= 0 ? this.cellRect(stuck, cell, step) : [card.x, card.y, frames[0].width, frames[0].height];
      painter.box(x - 2, y - 2, width + 4, height + 4, { stroke: "bad", weight: 3, radius: cell >= 0 ? 4 : 10 });
    }
  }
}
