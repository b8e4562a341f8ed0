// The playhead. It knows nothing of pictures: it moves along a track, and says so.
// A track has `stops` (ascending, from 0 to its end), `seconds` (to play it all), `rests` (whether to linger
// at each stop) and perhaps a `halt`, at which playing pauses. A `smooth` one shows no notches for its stops.

const REST_SECONDS = 0.45;
const LONGEST_FRAME = 0.1;
const STEPPING_SPEED = 1.5;

export class Playback {
  constructor(changed) {
    Object.assign(this, { changed, at: 0, speed: 1, playing: false, goal: null, rest: 0, frame: 0 });
    this.calm = window.matchMedia("(prefers-reduced-motion: reduce)");
  }

  get end() {
    return this.track.stops.at(-1);
  }

  use(track, at) {
    this.track = track;
    this.seek(at);
  }

  seek(at) {
    this.stop();
    this.at = Math.min(Math.max(at, 0), this.end);
    this.changed();
  }

  stop() {
    cancelAnimationFrame(this.frame);
    Object.assign(this, { playing: false, goal: null, frame: 0 });
  }

  toggle() {
    if (this.playing) {
      this.seek(this.at);
      return;
    }
    if (this.at >= this.end) this.at = 0;
    this.#run(this.#after(this.at), true);
  }

  next() {
    // Pressing again before a step has ended finishes it at once.
    if (this.goal !== null && !this.playing) this.at = this.goal;
    if (this.calm.matches || this.at >= this.end) this.seek(this.#after(this.at));
    else this.#run(this.#after(this.at), false);
  }

  previous() {
    this.seek(this.track.stops.findLast((stop) => stop < this.at) ?? 0);
  }

  #after(at) {
    return this.track.stops.find((stop) => stop > at) ?? this.end;
  }

  #run(goal, playing) {
    this.stop();
    Object.assign(this, { goal, playing, rest: 0, exact: this.at, before: performance.now() });
    // Moving off the stop at once makes the new step current before the first frame.
    if (!this.calm.matches) this.at += (goal - this.at) * 1e-4;
    this.frame = requestAnimationFrame(() => this.#tick());
    this.changed();
  }

  #tick() {
    const now = performance.now();
    const elapsed = Math.min((now - this.before) / 1000, LONGEST_FRAME) * this.speed;
    this.before = now;
    if (this.rest > 0) this.rest -= elapsed;
    else this.#advance(elapsed * (this.playing ? 1 : STEPPING_SPEED));
    if (this.goal !== null) this.frame = requestAnimationFrame(() => this.#tick());
    this.changed();
  }

  #advance(seconds) {
    const { track } = this;
    this.exact += (seconds * this.end) / track.seconds;
    while (this.exact >= this.goal) {
      this.at = this.goal;
      if (!this.playing || this.at >= this.end || this.at === track.halt) {
        this.stop();
        return;
      }
      this.goal = this.#after(this.at);
      if (track.rests) Object.assign(this, { exact: this.at, rest: (REST_SECONDS * track.seconds) / this.end });
    }
    // With reduced motion, the picture jumps from stop to stop.
    if (!this.calm.matches) this.at = this.exact;
  }
}
