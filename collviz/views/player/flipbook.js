// What the player shows for a Flipbook: sprites that slide along their paths, from moment 0 to 1.
import { element, setText } from "./dom.js";
import { Painter } from "./paint.js";
import { fitCanvas } from "./stage.js";

function shiftAlong(path, at) {
  const next = path.findIndex(([moment], place) => place && at < moment);
  if (next < 0) return path.at(-1).slice(1);
  const [[before, x, y], [after, nextX, nextY]] = path.slice(next - 1);
  const share = at > before ? (at - before) / (after - before) : 0;
  return [x + (nextX - x) * share, y + (nextY - y) * share];
}

export class FlipbookShow {
  constructor(player, { story: book, measures }) {
    Object.assign(this, { player, book, screen: new Painter(measures), switches: [], keys: {} });
    this.screen.canvas.setAttribute("role", "img");
    this.picture = element("div", "cv-stage cv-step", {}, this.screen.canvas);
    this.sentence = element("p", "cv-sentence", { "aria-live": "polite" });
    this.below = [element("div", "cv-telling", {}, this.sentence, element("p", "cv-note", {}, book.note))];
    this.help = "Space plays, and the arrow keys step.";
  }

  start() {
    const { acts, seconds } = this.book;
    this.player.playback.use({ stops: acts.map(([, end]) => end), seconds }, 0);
  }

  arrange(narrow, colours) {
    this.sheet = this.book.sheets[narrow ? 1 : 0];
    const { width, height } = this.sheet;
    this.player.root.dataset.clock = true;
    this.screen.prepare(width, height, fitCanvas(this.screen.canvas, width, height), colours);
  }

  draw(at) {
    const { screen } = this;
    screen.clear();
    for (const [shapes, path, start, end] of this.sheet.sprites) {
      if (at < start || at >= end) continue;
      const [x, y] = shiftAlong(path, at);
      screen.context.setTransform(screen.scale, 0, 0, screen.scale, x * screen.scale, y * screen.scale);
      screen.shapes(shapes);
    }
    screen.context.setTransform(screen.scale, 0, 0, screen.scale, 0, 0);
    const [name, , caption] = this.book.acts.find(([, end]) => at <= end);
    setText(this.sentence, caption);
    screen.canvas.setAttribute("aria-label", caption);
    return { status: name, position: name };
  }
}
