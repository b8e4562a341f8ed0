// What the player shows for a race: the entrants side by side, over their lanes on one axis.
import { element, formatTime, setText } from "./dom.js";
import { History } from "./history.js";
import { LaneChart, Stage } from "./stage.js";

const RACE_SECONDS = 12;
const RACE_STOPS = 10;

export class RaceShow {
  constructor(player, { story: race, measures }) {
    Object.assign(this, { player, race, switches: [], keys: {} });
    this.entrants = race.boards.map((board, place) => {
      const history = new History(board, measures.landing);
      const stage = new Stage(history, measures);
      const status = element("span", "cv-result");
      const name = element(
        "div",
        "cv-name",
        { title: `${board.title}: ${board.clock.setting}` },
        element("b", "", {}, board.title),
        status,
      );
      stage.screen.canvas.setAttribute("aria-label", `${board.title}: ${race.results[place]}`);
      return {
        board,
        history,
        stage,
        status,
        result: race.results[place],
        node: element("div", "cv-entrant", {}, name, stage.node),
      };
    });
    const columns = Math.floor(race.clock.lanes[0].width / race.boards[0].arrangements[0].width);
    this.picture = element(
      "div",
      "cv-entrants",
      { style: `--cv-columns:${columns}` },
      ...this.entrants.map(({ node }) => node),
    );
    this.lanes = new LaneChart(race.clock, measures, (seconds) => player.playback.seek(seconds));
    this.sentence = element("p", "cv-sentence", { "aria-live": "polite" });
    this.below = [
      element("div", "cv-verdict", {}, this.sentence, element("p", "cv-note", {}, race.clock.setting)),
      this.lanes.node,
    ];
  }

  start() {
    const { seconds } = this.race.clock;
    const even = Array.from({ length: RACE_STOPS }, (_, stop) => (seconds * stop) / RACE_STOPS);
    const finishes = this.race.boards.map(({ clock }) => clock.seconds);
    const stops = [...new Set([...even, ...finishes])].sort((a, b) => a - b);
    this.player.playback.use({ stops, seconds: RACE_SECONDS }, 0);
  }

  arrange(narrow, colours) {
    this.player.root.dataset.clock = true;
    for (const { board, stage } of this.entrants) stage.arrange(board.arrangements[0], colours, false);
    this.lanes.arrange(narrow, colours);
  }

  draw(at) {
    const { race, player } = this;
    const moment = { at, clock: true };
    for (const { board, history, stage, status, result, node } of this.entrants) {
      const finished = at >= board.clock.seconds;
      stage.draw(moment);
      node.dataset.finished = finished;
      node.dataset.wrong = Boolean(board.warning);
      const { title } = board.steps[history.step(moment)];
      if (board.warning) setText(status, finished ? `✗ ${result}` : `✗ wrong; ${title}`);
      else setText(status, finished ? `✓ ${result}` : title);
    }
    this.lanes.draw(at);
    player.root.dataset.step = player.playback.track.stops.findIndex((stop) => stop >= at);
    setText(
      this.sentence,
      at >= race.clock.seconds ? race.caption : "They start together, on one clock. Which finishes first?",
    );
    const status = `${formatTime(at)} ${race.clock.basis}`;
    return { status, position: status };
  }
}
