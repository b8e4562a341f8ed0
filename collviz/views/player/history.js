// Reads a Storyboard (see storyboard/model.py): what each cell holds, and what is in flight, at any moment.
// A moment is { at, clock }: `at` is in steps, or in seconds if `clock` is true.

export class History {
  constructor(board, landing) {
    this.board = board;
    this.landing = landing;
    this.last = board.steps.length - 1;
    this.looks = board.looks.map(([stripes, label, numbers, finished]) => {
      const count = stripes.reduce((sum, [first, stop]) => sum + stop - first, 0);
      return { stripes, label, numbers, finished, count, flawed: stripes.some((run) => run[2]) };
    });
    this.moves = board.steps.map(({ moves }, step) =>
      moves.map(([src, dst, parts, adds, label, start, end, way = "", onward = []]) => {
        return { src, dst, parts, adds, label, start, end, way, onward, step };
      }),
    );
    this.begins = this.moves.map((moves) => moves.reduce((first, move) => Math.min(first, move.start), Infinity));
    this.ends = this.moves.map((moves) => moves.reduce((latest, move) => Math.max(latest, move.end), 0));
    this.changes = board.start.map(() => []);
    board.steps.forEach(({ changes }, step) => {
      for (const [rank, cell, holding, at, seconds] of changes)
        this.changes[rank].push({ cell, holding, at, seconds, step });
    });
  }

  holding(index) {
    const [look, step, rank, cell, kept, arrived] = this.board.holdings[index];
    return { look: this.looks[look], step, rank, cell, kept, arrived };
  }

  look(holding) {
    return this.looks[this.board.holdings[holding][0]];
  }

  /** A rank's holdings by cell. A `state` other than -1 leaves out the steps after it. */
  held(rank, { at, clock }, state = -1) {
    const held = this.board.start[rank].slice();
    for (const change of this.changes[rank]) {
      if (state >= 0 && change.step > state) break;
      if ((clock ? change.seconds : change.at) <= at) held[change.cell] = change.holding;
    }
    return held;
  }

  /** The step that is under way or has just ended. On a clock, that of the slowest message in flight. */
  step({ at, clock }) {
    if (!clock) return Math.min(Math.max(Math.ceil(at - 1e-9), 0), this.last);
    if (at <= 0) return 0;
    const unfinished = this.ends.findIndex((end) => end > at);
    return unfinished < 0 ? this.last : unfinished;
  }

  /** [move, progress] pairs. By steps, a move that has landed stays until its step is over. */
  flights(moment) {
    const { at, clock } = moment;
    if (!clock) {
      const step = this.step(moment);
      return this.moves[step].map((move) => [move, (at - step + 1) / this.landing]);
    }
    return this.moves
      .filter((_, step) => this.begins[step] < at && at < this.ends[step])
      .flatMap((moves) => moves.filter((move) => move.start < at && at < move.end))
      .map((move) => [move, (at - move.start) / (move.end - move.start)]);
  }
}
