// A canvas that draws the Storyboard's three shapes, in its units and with its names for colours.

const FONT = 'system-ui, -apple-system, "Segoe UI", "Helvetica Neue", "DejaVu Sans", sans-serif';

export class Painter {
  constructor(measures) {
    this.canvas = document.createElement("canvas");
    this.context = this.canvas.getContext("2d");
    this.measures = measures;
  }

  /** Empties the canvas and makes it `width` by `height` units, each `scale` device pixels. */
  prepare(width, height, scale, colours) {
    Object.assign(this, { width, height, scale, colours, font: "" });
    this.canvas.width = Math.max(Math.round(width * scale), 1);
    this.canvas.height = Math.max(Math.round(height * scale), 1);
    this.context.setTransform(scale, 0, 0, scale, 0, 0);
    this.context.lineJoin = "round";
  }

  clear(x = 0, y = 0, width = this.width + 1, height = this.height + 1) {
    this.context.clearRect(x, y, width, height);
  }

  copy(other) {
    this.context.drawImage(other.canvas, 0, 0, other.canvas.width / this.scale, other.canvas.height / this.scale);
  }

  textWidth(text, size) {
    return text.length * size * this.measures.character;
  }

  /** A plain rectangle on whole pixels, so that neighbouring stripes have no seam. */
  block(x, y, width, height, fill) {
    const { scale, context } = this;
    const left = Math.round(x * scale);
    const top = Math.round(y * scale);
    const right = Math.max(Math.round((x + width) * scale), left + 1);
    const bottom = Math.max(Math.round((y + height) * scale), top + 1);
    context.fillStyle = this.colours[fill];
    context.fillRect(left / scale, top / scale, (right - left) / scale, (bottom - top) / scale);
  }

  box(x, y, width, height, style) {
    this.context.beginPath();
    this.context.roundRect(x, y, width, height, style.radius ?? 0);
    this.#finish(style);
  }

  disc(x, y, radius, fill) {
    this.box(x - radius, y - radius, 2 * radius, 2 * radius, { fill, radius });
  }

  line(points, style) {
    this.context.beginPath();
    for (const [x, y] of points) this.context.lineTo(x, y);
    this.#finish(style);
  }

  upright(x, top, bottom, style) {
    this.line(
      [
        [x, top],
        [x, bottom],
      ],
      style,
    );
  }

  label(x, y, text, size, { fill = "ink", align = "center", bold = false } = {}) {
    const font = `${bold ? 650 : 400} ${size.toFixed(1)}px ${FONT}`;
    if (font !== this.font) this.context.font = this.font = font;
    this.context.textAlign = align;
    this.context.fillStyle = this.colours[fill];
    this.context.fillText(text, x, y + size * 0.36);
  }

  shapes(shapes) {
    for (const shape of shapes) {
      if (shape.is === "Label") this.label(shape.x, shape.y, shape.text ?? "", shape.size, shape);
      else if (shape.is === "Line") this.line(shape.points, shape);
      else this.box(shape.x, shape.y, shape.width, shape.height, shape);
    }
  }

  #finish({ fill, stroke, weight = 1, dashed = false, fade = 0 }) {
    const { context } = this;
    if (fade) context.globalAlpha = 1 - fade;
    if (fill) {
      context.fillStyle = this.colours[fill];
      context.fill();
    }
    if (stroke) {
      context.strokeStyle = this.colours[stroke];
      context.lineWidth = weight;
      if (dashed) context.setLineDash([2 * weight + 1, weight + 2]);
      context.stroke();
      if (dashed) context.setLineDash([]);
    }
    if (fade) context.globalAlpha = 1;
  }
}
