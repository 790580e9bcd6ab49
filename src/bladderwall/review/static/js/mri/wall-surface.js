// The bladder's wall as a surface that can be turned. `figures/surface.py` makes what it is given.
//
// The report holds a copy of this file, so it imports nothing. It paints every pixel itself, and needs no GPU.

const START = { yaw: 0.45, pitch: 0.3 };
const TURN_PER_PX = 0.01;
const TURN_PER_KEY = Math.PI / 12;
const KEY_TURNS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const CLICK_SLACK_PX = 4;
const MOST_PIXELS = 700_000;
const [MARGIN_PX, LEGEND_PX, BAR_PX] = [20, 34, 150];
const INK = "#c5cdd5";
const NOT_MEASURED = [128, 128, 128];
/** For each RAS axis and its opposite: the letter, and where one looks from. */
const DIRECTIONS = [
  ["R", "the right", [1, 0, 0]],
  ["L", "the left", [-1, 0, 0]],
  ["A", "the front", [0, 1, 0]],
  ["P", "behind", [0, -1, 0]],
  ["S", "above", [0, 0, 1]],
  ["I", "below", [0, 0, -1]],
];

const dot = (a, b) => a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const unpack = (text, Kind = Uint8Array) => new Kind(Uint8Array.from(atob(text), (byte) => byte.charCodeAt(0)).buffer);

export class WallSurface {
  #view = { ...START };
  #shown = null;
  #meshes = new WeakMap();
  #raster = null;
  #due = false;

  /** `pick({ slice, point })` is told where a click fell: the slice, and the [column, row] in it. */
  constructor(canvas, pick) {
    Object.assign(this, { canvas, pick });
    canvas.tabIndex = 0;
    new ResizeObserver(() => this.#paint()).observe(canvas);
    this.#listenToPointer();
    canvas.addEventListener("keydown", (event) => this.#pressed(event));
  }

  /** Show one time point's `surface` within the study's `frame`, coloured by `kind`, with a line round `slice`. */
  show({ frame, surface, kind, scale, slice }) {
    if (!this.#meshes.has(surface)) this.#meshes.set(surface, meshOf(surface, frame));
    const next = { frame, mesh: this.#meshes.get(surface), kind, scale, slice };
    if (Object.entries(next).every(([name, value]) => this.#shown?.[name] === value)) return;
    this.#shown = next;
    this.#redraw();
  }

  clear() {
    if (this.#shown) this.#redraw();
    this.#shown = null;
  }

  /** Turn the near side to the right and downwards, by so many presses of a key. */
  turn(right, down, step = TURN_PER_KEY) {
    const { yaw, pitch } = this.#view;
    this.#view = { yaw: yaw + right * step, pitch: clamp(pitch + down * step, -Math.PI / 2, Math.PI / 2) };
    this.#redraw();
  }

  reset() {
    this.#view = { ...START };
    this.#redraw();
  }

  #listenToPointer() {
    const { canvas } = this;
    let press = null;
    canvas.addEventListener("pointerdown", ({ pointerId, offsetX, offsetY }) => {
      canvas.setPointerCapture(pointerId);
      press = { x: offsetX, y: offsetY, moved: false };
    });
    canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
      if (!press) return;
      const [right, down] = [offsetX - press.x, offsetY - press.y];
      if (!press.moved && Math.hypot(right, down) <= CLICK_SLACK_PX) return;
      press = { x: offsetX, y: offsetY, moved: true };
      this.turn(right, down, TURN_PER_PX);
    });
    canvas.addEventListener("pointerup", () => {
      if (press && !press.moved) this.#pickAt(press.x, press.y);
      press = null;
    });
    canvas.addEventListener("pointercancel", () => (press = null));
  }

  #pressed(event) {
    if (event.key in KEY_TURNS) this.turn(...KEY_TURNS[event.key]);
    else if (event.key === "Home") this.reset();
    else if (event.key === "Enter") this.#pickAt(...this.#middle);
    else return;
    event.preventDefault();
    event.stopPropagation();
  }

  #pickAt(x, y) {
    const index = this.#shown ? this.#raster?.pointAt(x, y) : -1;
    if (!(index >= 0)) return;
    const { voxels, slices } = this.#shown.mesh;
    const [column, row, slice] = voxels.subarray(3 * index, 3 * index + 3);
    this.pick({ slice: clamp(Math.round(slice), ...slices), point: [column, row] });
  }

  get #middle() {
    return [this.canvas.clientWidth / 2, (this.canvas.clientHeight - LEGEND_PX) / 2];
  }

  /** The patient's directions that run right, down and out of the screen. Unturned, one looks from the front. */
  get #axes() {
    const { yaw, pitch } = this.#view;
    const [sy, cy, sp, cp] = [Math.sin(yaw), Math.cos(yaw), Math.sin(pitch), Math.cos(pitch)];
    return [
      [-cy, sy, 0],
      [sp * sy, sp * cy, -cp],
      [cp * sy, cp * cy, sp],
    ];
  }

  #redraw() {
    if (!this.#due) requestAnimationFrame(() => this.#paint());
    this.#due = true;
  }

  #paint() {
    this.#due = false;
    const { canvas } = this;
    const { clientWidth: width, clientHeight: height } = canvas;
    if (!width || !height) return;
    const density = Math.min(2, Math.max(devicePixelRatio, 1.5), Math.sqrt(MOST_PIXELS / (width * height)));
    if (!this.#raster?.fits(width, height, density)) {
      this.#raster = new Raster(width, height, density);
      Object.assign(canvas, { width: this.#raster.width, height: this.#raster.height });
    }
    const context = canvas.getContext("2d");
    context.reset();
    if (!this.#shown) return;
    const { frame, mesh, kind, scale, slice } = this.#shown;
    const [axes, middle] = [this.#axes, this.#middle];
    const radiusPx = Math.max(1, Math.min(...middle) - MARGIN_PX);
    const camera = { axes, middle, pxPerMm: radiusPx / frame.radius_mm };
    context.putImageData(this.#raster.draw(mesh, camera, mesh.levels[kind], unpack(scale.colours), slice), 0, 0);
    context.scale(density, density);
    this.#paintDirections(context, radiusPx + MARGIN_PX / 2);
    const notes = [mesh.levels[kind].includes(0) && "Grey: not measured", mesh.growth.includes(1) && "Striped: growth"];
    notes.filter(Boolean).forEach((note, line) => write(context, note, 8, height - LEGEND_PX - 14 - 14 * line));
    paintScale(context, scale, 8, height - 6);
  }

  #paintDirections(context, reachPx) {
    const [axes, [x, y]] = [this.#axes, this.#middle];
    const { oriented } = this.#shown.frame;
    for (const [letter, , direction] of oriented ? DIRECTIONS : []) {
      const [right, down, near] = axes.map((axis) => dot(axis, direction));
      const place = [x + right * reachPx, y + down * reachPx];
      if (near > 0 || this.#raster.pointAt(...place) < 0) write(context, letter, ...place, "center");
    }
    const [, side] = DIRECTIONS.reduce((a, b) => (dot(axes[2], a[2]) > dot(axes[2], b[2]) ? a : b));
    const from = oriented ? side : "an unknown side";
    write(context, `From ${from}`, 8, 12);
    this.canvas.ariaLabel = `The wall as a surface, from ${from}. The arrows turn it`;
  }
}

/** A bar of a scale's colours under its heading, with its lower left corner at a place. */
export function paintScale(context, { heading, low, high, colours }, left, bottom) {
  const table = unpack(colours);
  const [first, last] = [low, high].map((value) => String(+value.toPrecision(3)));
  write(context, heading, left, bottom - 22);
  write(context, first, left, bottom - 6);
  const start = left + context.measureText(first).width + 5;
  for (let x = 0; x < BAR_PX; x++) {
    const row = 3 * Math.round((255 * x) / (BAR_PX - 1));
    context.fillStyle = `rgb(${table.subarray(row, row + 3).join()})`;
    context.fillRect(start + x, bottom - 11, 1.5, 9);
  }
  write(context, last, start + BAR_PX + 5, bottom - 6);
}

function write(context, text, x, y, textAlign = "left") {
  const style = { font: "11.5px system-ui, sans-serif", fillStyle: INK, strokeStyle: "#000", lineWidth: 3 };
  Object.assign(context, { ...style, textAlign, textBaseline: "middle", lineJoin: "round" });
  context.setLineDash([]);
  context.strokeText(text, x, y);
  context.fillText(text, x, y);
}

/** `voxels` holds each point's column, row and slice, and `points` its RAS millimetres from the study's centre. */
function meshOf(surface, { centre, steps_mm: steps, steps_per_voxel: perVoxel }) {
  const voxels = Float32Array.from(unpack(surface.points, Int16Array), (value) => value / perVoxel);
  const points = voxels.map((_, index) => {
    const first = index - (index % 3);
    return steps.reduce((sum, step, axis) => sum + step[index % 3] * (voxels[first + axis] - centre[axis]), 0);
  });
  const quads = unpack(surface.quads, Uint16Array);
  const growth = new Uint8Array(points.length / 3);
  for (const index of unpack(surface.growth, Uint16Array)) growth[index] = 1;
  const levels = Object.fromEntries(Object.entries(surface.levels).map(([kind, text]) => [kind, unpack(text)]));
  return { voxels, points, quads, normals: normalsOf(points, quads), levels, growth, slices: surface.slices };
}

/** Not of unit length. In a mirrored grid they all point inwards, which the lighting does not mind. */
function normalsOf(points, quads) {
  const normals = new Float32Array(points.length);
  const between = (from, to) => [0, 1, 2].map((axis) => points[3 * to + axis] - points[3 * from + axis]);
  for (let first = 0; first < quads.length; first += 4) {
    const corners = quads.subarray(first, first + 4);
    const [a, b] = [between(corners[0], corners[2]), between(corners[1], corners[3])];
    const normal = [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
    for (const corner of corners) normal.forEach((part, axis) => (normals[3 * corner + axis] += part));
  }
  return normals;
}

/** A picture that knows, for each pixel, how near its surface is and which point of the mesh it shows. */
class Raster {
  constructor(cssWidth, cssHeight, density) {
    const [width, height] = [cssWidth, cssHeight].map((size) => Math.ceil(size * density));
    Object.assign(this, { cssWidth, cssHeight, density, width, height });
    this.image = new ImageData(width, height);
    this.nearness = new Float32Array(width * height);
    this.owners = new Int32Array(width * height).fill(-1);
  }

  fits(cssWidth, cssHeight, density) {
    return cssWidth === this.cssWidth && cssHeight === this.cssHeight && density === this.density;
  }

  /** The point of the mesh at a place in CSS pixels, or -1. */
  pointAt(x, y) {
    return this.owners[Math.floor(y * this.density) * this.width + Math.floor(x * this.density)] ?? -1;
  }

  draw({ points, voxels, normals, quads, growth }, { axes, middle, pxPerMm }, levels, colours, slice) {
    this.image.data.fill(0);
    this.nearness.fill(-Infinity);
    this.owners.fill(-1);
    const seen = Array.from(levels, (level, index) => {
      const [point, normal] = [points, normals].map((all) => all.subarray(3 * index, 3 * index + 3));
      return {
        index,
        x: (middle[0] + pxPerMm * dot(axes[0], point)) * this.density,
        y: (middle[1] + pxPerMm * dot(axes[1], point)) * this.density,
        near: dot(axes[2], point),
        // The light is at the eye and is gentle, so that a colour can still be read from the scale.
        light: 0.45 + 0.55 * Math.sqrt(Math.abs(dot(axes[2], normal)) / (Math.hypot(...normal) || 1)),
        level,
        growth: growth[index],
        offSlice: voxels[3 * index + 2] - slice,
      };
    });
    for (let first = 0; first < quads.length; first += 4) {
      const corner = (which) => seen[quads[first + which]];
      this.#fill(corner(0), corner(1), corner(2), colours);
      this.#fill(corner(0), corner(2), corner(3), colours);
    }
    return this.image;
  }

  #fill(a, b, c, colours) {
    const { width, height, density, nearness, owners } = this;
    const pixels = this.image.data;
    const area = (b.x - a.x) * (c.y - a.y) - (c.x - a.x) * (b.y - a.y);
    if (!area) return;
    // How the shares of b and c grow with x and with y.
    const [bx, by, cx, cy] = [(c.y - a.y) / area, (a.x - c.x) / area, (a.y - b.y) / area, (b.x - a.x) / area];
    const [toB, toC] = [b.offSlice - a.offSlice, c.offSlice - a.offSlice];
    const lineReach = 0.7 * density * Math.hypot(bx * toB + cx * toC, by * toB + cy * toC);
    const allMeasured = a.level && b.level && c.level;
    const right = Math.min(width - 1, Math.max(a.x, b.x, c.x));
    const bottom = Math.min(height - 1, Math.max(a.y, b.y, c.y));
    for (let y = Math.max(0, Math.ceil(Math.min(a.y, b.y, c.y))); y <= bottom; y++) {
      for (let x = Math.max(0, Math.ceil(Math.min(a.x, b.x, c.x))); x <= right; x++) {
        const ofB = bx * (x - a.x) + by * (y - a.y);
        const ofC = cx * (x - a.x) + cy * (y - a.y);
        const ofA = 1 - ofB - ofC;
        const near = ofA * a.near + ofB * b.near + ofC * c.near;
        const pixel = y * width + x;
        if (Math.min(ofA, ofB, ofC) < -1e-6 || near <= nearness[pixel]) continue;
        const owner = ofA > ofB && ofA > ofC ? a : ofB > ofC ? b : c;
        nearness[pixel] = near;
        owners[pixel] = owner.index;
        const level = allMeasured ? Math.round(ofA * a.level + ofB * b.level + ofC * c.level) : owner.level;
        const striped = ofA * a.growth + ofB * b.growth + ofC * c.growth > 0.5 && ((x + y) / density) % 8 < 2.5;
        const light = striped ? 0.2 : ofA * a.light + ofB * b.light + ofC * c.light;
        const onSlice = Math.abs(a.offSlice + ofB * toB + ofC * toC) < lineReach;
        for (let part = 0; part < 3; part++) {
          pixels[4 * pixel + part] = onSlice ? 255 : light * (level ? colours[3 * level + part] : NOT_MEASURED[part]);
        }
        pixels[4 * pixel + 3] = 255;
      }
    }
  }
}
