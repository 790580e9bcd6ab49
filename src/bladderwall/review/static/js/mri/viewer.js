// Shows an MRI study slice by slice and through time, and takes outlines of the slice in view.

import { getBytes, getJson } from "../api.js";
import { pixelCache, recordCache } from "../cache.js";
import { $ } from "../dom.js";
import { bounds, clamp } from "../geometry.js";
import { showProgress } from "../shell/tasks.js";
import { ControlPoints } from "../tools/control-points.js";
import { DragOutline } from "../tools/drag-outline.js";
import { COLOURS } from "../view/pen.js";
import { Viewer } from "../view/viewer.js";
import { Overlays } from "./overlays.js";
import { MriPanel } from "./panel.js";
import { GROWTH, INNER, OUTER, Parts, partNamed } from "./parts.js";
import { Updates, pause } from "./updates.js";

const MARGIN_SHARE = 0.2;
const LEAST_VIEW_MM = 110;
const TIME_POINT_MS = 300;
const UPDATING = "The correction is on its way through the study, so dashed lines may still change. You can go on.";

/** Where only the wall is in doubt, the bladder is known, and its edges are corrected as they stand. */
const asksForOutline = ({ status, doubt }) =>
  ["doubtful", "no_bladder", "needs_start", "failed"].includes(status) && doubt !== "wall_changes";

/** Pictures are counted slice by slice within each time point. */
export class MriViewer extends Viewer {
  /** The lines as they were when one was taken hold of. */
  #held = [];
  /** Stands for the run of play that is under way. */
  #run = null;
  #recolouring = false;
  /** The box round a bladder that the view has been fitted to, or null. */
  #framed = null;
  tools = {
    adjust: new DragOutline({
      outlines: () => (this.#held = this.parts.lines),
      save: (which, outline) => this.#save(this.#held.with(which, outline)),
    }),
    draw: new ControlPoints({
      edge: () => `${this.#part.edge}${this.#wantsBladder ? ", on a slice near the bladder's middle" : ""}`,
      save: (outline) => this.#save(this.parts.linesWith(outline)),
    }),
  };
  parts = new Parts(this);
  overlays = new Overlays(this);
  updates = new Updates(this);
  panel = new MriPanel(this);

  get slices() {
    return this.scan.detail.slices;
  }

  get count() {
    return this.scan.detail.frames * this.slices;
  }

  /** [time point, slice] */
  placeOf(index, slices = this.slices) {
    return [Math.floor(index / slices), index % slices];
  }

  get restingTool() {
    const followed = this.parts.chosen === OUTER && this.scan.detail.tracked;
    return !this.#wantsBladder && (followed || this.parts.lines.length) ? "adjust" : "draw";
  }

  get hint() {
    const { status, frames } = this.scan.detail;
    if (status === "updating") return UPDATING;
    const moves = `Scroll or use ↑ ↓ for slices${frames > 1 ? ", and ← → for time" : ""}.`;
    if (!this.parts.lines.length) return `${this.#part.none}. To outline it on this slice, choose Draw. ${moves}`;
    const follows = !this.stage.blind && [OUTER, INNER].includes(this.parts.chosen);
    return `Drag the ${this.#part.hue} line to correct it${follows ? ", and the rest follows" : ""}. ${moves}`;
  }

  get clearLabel() {
    return this.#part.none;
  }

  get playing() {
    return this.#run !== null;
  }

  startOf({ slices, first_slice: first, tracked }) {
    return first ? first[0] * slices + first[1] : (tracked?.widest ?? Math.floor(slices / 2));
  }

  async levelsAt(detail, { width, height }, index) {
    const load = () => getBytes(`scans/${detail.id}/slices/${this.placeOf(index, detail.slices).join("/")}`);
    return new Uint16Array(await pixelCache.get(`${detail.pixels} ${index}`, load, 2 * width * height));
  }

  /** A slice's lines come with its colours, so that neither is ever seen with another slice's. */
  async shapesAt(detail, index) {
    const place = this.placeOf(index, detail.slices);
    const load = () => getJson(`scans/${detail.id}/outlines/${place.join("/")}`);
    const [lines, overlays] = await Promise.all([
      recordCache.get(`${detail.id} ${detail.revision} ${detail.version} ${index}`, load),
      this.overlays.fetch(detail, ...place),
    ]);
    return { ...lines, overlays };
  }

  likelyNext() {
    return [1, -1, this.slices].map((step) => this.index + step).filter((index) => index >= 0 && index < this.count);
  }

  opened() {
    this.parts.chosen = OUTER;
    this.#frame();
  }

  /** Once the bladder is known, it fills most of the view. */
  #frame() {
    const { width, height, axes, x_mm: xMm } = this.source;
    const [left, top, right, bottom] = this.#bladderBox ?? [0, 0, width, height];
    const size = Math.max(right - left, bottom - top);
    const margin = Math.max(MARGIN_SHARE * size, (LEAST_VIEW_MM / xMm - size) / 2);
    const box = [
      Math.max(0, left - margin),
      Math.max(0, top - margin),
      Math.min(width, right + margin),
      Math.min(height, bottom + margin),
    ];
    this.#framed = this.#bladderBox && box;
    this.stage.viewport.frame(box, axes);
  }

  /** A doubtful outline may be of something else, and then the reader needs to see all of the slice. */
  get #bladderBox() {
    const { detail } = this.scan;
    return (!asksForOutline(detail) && detail.tracked?.box) || null;
  }

  /** Whether a correction has led to a bladder that the view was not fitted to. */
  get #isOutOfFrame() {
    const [box, framed] = [this.scan.detail.status === "ok" && this.#bladderBox, this.#framed];
    return box && !framed?.every((edge, side) => (side < 2 ? edge <= box[side] : edge >= box[side]));
  }

  goTo(timePoint, slice) {
    return this.go(clamp(timePoint, 0, this.scan.detail.frames - 1) * this.slices + clamp(slice, 0, this.slices - 1));
  }

  step(timePoints, slices) {
    const [timePoint, slice] = this.placeOf(this.wanted);
    return this.goTo(timePoint + timePoints, slice + slices);
  }

  goToDoubtful() {
    const { doubtful } = this.scan.detail.study;
    return this.goTo(
      ...(doubtful.find(([timePoint, slice]) => timePoint * this.slices + slice > this.index) ?? doubtful[0]),
    );
  }

  clear() {
    return this.#save([]);
  }

  togglePlay() {
    if (this.playing) this.hold();
    else if (this.mayLeave()) this.#play((this.#run = {}));
  }

  hold() {
    this.#run = null;
    super.hold();
  }

  render() {
    const { scan, updates } = this;
    const busy = scan.isChanging || scan.detail.status === "updating";
    if (busy && !this.stage.blind) updates.watch(scan.detail.id);
    const state = updates.stateOf(scan);
    $("#tracking").hidden = !busy || Boolean(state.problem) || this.stage.blind;
    showProgress($("#tracking"), state);
    if (this.#isOutOfFrame) this.#frame();
    this.#recolour();
    for (const each of [this.parts, this.overlays, this.panel]) each.render();
  }

  paint(pen) {
    const { source } = this;
    this.overlays.paintMap(pen);
    pen.scaleBar(source.x_mm);
    const { width, height } = pen.viewport;
    const places = [
      [12, height / 2],
      [width - 12, height / 2],
      [width / 2, 14],
      [width / 2, height - 12],
    ];
    source.sides.forEach((letter, side) => pen.label(letter, places[side], "#c5cdd5"));
    if (!this.stage.linesHidden) this.#paintLines(pen);
    this.overlays.paintPick(pen);
  }

  #paintLines(pen) {
    const { automatic, outer, regions, overlays } = this.shapes;
    const { status, drawn } = this.scan.detail;
    const isDrawn = drawn.some(([timePoint, slice]) => timePoint * this.slices + slice === this.index);
    if (status !== "updating" && !overlays.map) {
      for (const line of automatic) pen.line(line, COLOURS.faint, { closed: true, dashed: true, width: 1 });
    }
    for (const [name, lines] of [...regions, [OUTER, outer]]) {
      const [isChosen, isTracked] = [name === this.parts.chosen, [OUTER, INNER, GROWTH].includes(name)];
      if (overlays.map && name === INNER && !isChosen) continue; // two lines would hide the wall's colour
      const dashed = status === "updating" && isTracked && !(name === OUTER && isDrawn);
      const { colour, label } = partNamed(name);
      for (const line of lines) {
        pen.line(line, colour, { closed: true, dashed, width: isChosen && !overlays.map ? 2 : 1 });
        if (isTracked) continue;
        const [left, top, right] = bounds(line.map((point) => pen.viewport.toScreen(point)));
        pen.label(label, [(left + right) / 2, top - 9], colour);
      }
    }
  }

  get #part() {
    return partNamed(this.parts.chosen);
  }

  get #wantsBladder() {
    return !this.stage.blind && this.parts.chosen === OUTER && asksForOutline(this.scan.detail);
  }

  /** Fetch the slice's colours again if the reader has chosen others. */
  async #recolour() {
    const { scan, index, shapes } = this;
    const { detail } = scan;
    if (this.#recolouring || shapes.overlays.key === this.overlays.keyOf(detail)) return;
    this.#recolouring = true;
    const overlays = await this.overlays.fetch(detail, ...this.placeOf(index));
    this.#recolouring = false;
    if (shapes === this.shapes) this.shapes = { ...shapes, overlays };
    this.stage.changed();
  }

  /** Each time point is waited for, so that none is skipped. */
  async #play(run) {
    while (run === this.#run) {
      const [timePoint, slice] = this.placeOf(this.wanted);
      if (!this.isOnItsWay) await this.goTo((timePoint + 1) % this.scan.detail.frames, slice);
      await pause(TIME_POINT_MS);
    }
  }

  #save(outlines) {
    const [timePoint, slice] = this.placeOf(this.index);
    return this.correct("slice", { time_point: timePoint, slice, outlines, region: this.parts.chosen });
  }
}
