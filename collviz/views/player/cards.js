// A rank's card and the cells in it. stills/cards.py draws the same.

export const rankColour = (rank) => `rank${rank % 16}`;
export const cardRadius = (frame) => Math.min(frame.height / 8, 10);

export function drawCard(painter, board, card, frame, looks, numbers) {
  const done = board.wanted[card.rank] > 0 && looks.filter((look) => look.finished).length === board.wanted[card.rank];
  if (frame.height >= 10) {
    const style = { fill: "card", stroke: done ? "good" : "edge", weight: done ? 1.8 : 1, radius: cardRadius(frame) };
    painter.box(card.x, card.y, frame.width, frame.height, style);
  }
  if (frame.header) drawTitle(painter, card, frame, done);
  frame.cells.forEach((cell, index) => {
    if (!cell) return;
    const rect = [card.x + cell[0], card.y + cell[1], cell[2], cell[3]];
    drawCell(painter, board.ranks, looks[index], rect, frame.stripes, numbers ? frame.digits : 0);
    drawFoot(painter, rect, frame.foot, board.cells[index], looks[index].finished);
  });
}

function drawTitle(painter, card, frame, done) {
  const size = frame.header * 0.45 + 4.5;
  const y = card.y + frame.header * 0.5;
  const text = `${frame.title}${card.rank}`;
  if (frame.stripes === "shaded") {
    painter.label(card.x + frame.width / 2, y, text, Math.min(size, frame.width / 2), { bold: true });
    return;
  }
  const x = card.x + Math.min(frame.width * 0.06, 9);
  const side = size * 0.72;
  painter.disc(x + side / 2, y, side / 2, rankColour(card.rank));
  painter.label(x + side * 1.4, y, text, size, { align: "left", bold: true });
  if (done && frame.width > painter.textWidth(text, size) + size * 3.2) {
    drawTick(painter, card.x + frame.width - size, y, size * 0.8, "good");
  }
}

function drawTick(painter, x, y, size, stroke) {
  const points = [
    [x - size * 0.45, y],
    [x - size * 0.12, y + size * 0.33],
    [x + size * 0.45, y - size * 0.35],
  ];
  painter.line(points, { stroke, weight: Math.max(size / 5.5, 1.2) });
}

function drawFoot(painter, [x, y, width, height], foot, fullName, finished) {
  if (foot < 10) {
    if (finished && foot) painter.block(x, y + height + 1.2, width, foot - 1.2, "good");
    return;
  }
  const size = foot * 0.5 + 3.5;
  const middle = y + height + 1.5 + foot / 2;
  const centre = x + width / 2;
  const name = painter.textWidth(fullName, size) <= width + 2 ? fullName : "";
  if (!finished) {
    painter.label(centre, middle, name, size, { fill: "faint" });
    return;
  }
  const room = painter.textWidth(name, size);
  const ticked = !name || width >= room + size + 4;
  painter.box(x, y + height + 2, width, foot - 1, { fill: "good", radius: 3 });
  painter.label(centre - (ticked ? size * 0.55 : 0), middle, name, size, { fill: "paper", bold: true });
  if (ticked) drawTick(painter, centre + (name ? room / 2 + 1 : 0), middle, size * 0.75, "paper");
}

export function drawCell(painter, ranks, look, rect, style, digits) {
  const [x, y, width, height] = rect;
  if (!look.count) {
    if (Math.min(width, height) >= 8) painter.box(...rect, { stroke: "edge", dashed: true });
    else painter.block(...rect, "panel");
    return;
  }
  if (style === "shaded") {
    const shade = `shade${Math.round((look.label ? 0.5 : look.count / ranks) * painter.measures.shades)}`;
    painter.block(...rect, look.flawed ? "bad" : look.finished ? "good" : shade);
    return;
  }
  if (digits) {
    const band = Math.min(Math.max(height * 0.16, 3), 12);
    painter.block(...rect, "slot");
    drawStripes(painter, ranks, look, [x, y, width, band], true, false);
    drawNumbers(painter, look.numbers, [x, y + band, width, height - band], digits);
  } else {
    drawStripes(painter, ranks, look, rect, style === "across", true);
  }
  if (look.flawed) painter.box(...rect, { stroke: "bad", weight: 2 });
  else if (style === "across" && !look.label) painter.box(...rect, { stroke: "edge" });
}

function drawStripes(painter, ranks, look, rect, across, named) {
  const [x, y, width, height] = rect;
  if (look.label) {
    drawStripe(painter, rect, look.stripes[0][0], named ? look.label : "", look.stripes[0][2]);
    return;
  }
  const plain = (across ? width : height) / ranks;
  const gap = across ? 0 : plain >= 12 ? 1.5 : plain >= 5.5 ? 0.8 : 0;
  const pitch = plain + gap / ranks;
  const place = (rank) =>
    across ? [x + rank * pitch, y, pitch - gap, height] : [x, y + rank * pitch, width, pitch - gap];
  if (gap) for (let rank = 0; rank < ranks; rank++) painter.block(...place(rank), "slot");
  else painter.block(...rect, "slot");
  for (const [first, stop, flaw] of look.stripes) {
    for (let rank = first; rank < stop; rank++) drawStripe(painter, place(rank), rank, named ? `${rank}` : "", flaw);
  }
}

function drawStripe(painter, [x, y, width, height], rank, name, flaw) {
  const colour = rankColour(rank);
  const text = flaw ? `${name} ${flaw}`.trim() : name;
  const size = Math.min(height * 0.78, (width - 2) / painter.textWidth(text.replace("→", "->") || " ", 1), 15);
  painter.block(x, y, width, height, colour);
  if (text && size >= 8.5) {
    painter.label(x + width / 2, y + height / 2, text, size, { fill: `on-${colour}`, bold: Boolean(flaw) });
  } else if (text.includes("→")) {
    drawUpright(painter, [x, y, width, height], text.replace("→", " ↓ ").split(" "), `on-${colour}`);
  } else if (flaw) {
    const style = { stroke: `on-${colour}`, weight: 1.2 };
    painter.line(
      [
        [x, y],
        [x + width, y + height],
      ],
      style,
    );
    painter.line(
      [
        [x + width, y],
        [x, y + height],
      ],
      style,
    );
  }
}

function drawUpright(painter, [x, y, width, height], words, fill) {
  const size = Math.min(
    height / 3.2,
    (width - 1) / Math.max(0.86, ...words.map((word) => painter.textWidth(word, 1))),
    13,
  );
  if (size < 8.5) return;
  words.slice(0, 3).forEach((word, line) => {
    painter.label(x + width / 2, y + height / 2 + (line - 1) * size * 1.05, word, size, { fill });
  });
}

/** As many as fit, in a row or in a column. */
function drawNumbers(painter, numbers, [x, y, width, height], largest) {
  const longest = Math.max(...numbers.map((number) => number.length));
  const down = height / (numbers.length * 1.2);
  const along = width / (numbers.length * (longest + 1) * painter.measures.character);
  const size = Math.min(largest, Math.max(down, along, 11));
  const room = Math.max(Math.floor((Math.max(down, along) * numbers.length) / size + 1e-6), 1);
  const shown = room >= numbers.length ? numbers : room > 1 ? [...numbers.slice(0, room - 1), "…"] : [numbers[0]];
  shown.forEach((text, index) => {
    const share = (index + 0.5) / shown.length;
    const [across, below] = along > down ? [share, 0.5] : [0.5, share];
    painter.label(x + width * across, y + height * below, text, size, { bold: true });
  });
}
