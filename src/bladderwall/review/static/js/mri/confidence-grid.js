// Every slice of every time point as one cell, coloured by how sure its outline is. A click goes there.

import { COLOURS } from "../view/pen.js";
import { Surface } from "../view/surface.js";

const [TALLEST_PX, ROW_PX] = [200, 14];

export class ConfidenceGrid {
  constructor(canvas, viewer) {
    this.viewer = viewer;
    this.surface = new Surface(canvas, (context) => viewer.scan && this.#paint(context));
    this.surface.onScrub(([x, y]) => viewer.goTo(Math.floor(y / this.#cell[1]), Math.floor(x / this.#cell[0])));
  }

  render() {
    this.surface.canvas.style.height = `${Math.min(TALLEST_PX, ROW_PX * this.viewer.scan.detail.frames)}px`;
    this.surface.redraw();
  }

  get #cell() {
    const { slices, frames } = this.viewer.scan.detail;
    return [this.surface.width / slices, this.surface.height / frames];
  }

  #paint(context) {
    const { slices, frames, status, doubt, study, drawn } = this.viewer.scan.detail;
    const [width, height] = this.#cell;
    const box = ([timePoint, slice]) => [slice * width + 0.5, timePoint * height + 0.5, width - 1, height - 1];
    const fill = (place, colour) => {
      context.fillStyle = colour;
      context.fillRect(...box(place));
    };
    // However sharp an edge is, it needs a look if it may not be the bladder's. A lost track shows where it was lost.
    const allInDoubt = status === "doubtful" && !["lost_tracking", "wall_changes"].includes(doubt);
    const lost = study?.confidence.map((row) => row.every((sure) => sure === null));
    for (let index = 0; index < slices * frames; index++) {
      const [timePoint, slice] = this.viewer.placeOf(index);
      const sure = study?.confidence[timePoint][slice] ?? null;
      const colour = allInDoubt ? COLOURS.wall : `hsl(150 40% ${12 + 24 * sure}%)`;
      fill([timePoint, slice], lost?.[timePoint] ? COLOURS.wall : sure === null ? "#232930" : colour);
    }
    for (const place of study?.doubtful ?? []) fill(place, COLOURS.wall);
    for (const place of drawn) fill(place, COLOURS.held);
    Object.assign(context, { strokeStyle: COLOURS.lumen, lineWidth: 2 });
    context.strokeRect(...box(this.viewer.placeOf(this.viewer.index)));
  }
}
