// The numbers, the sliders and the curves of the MRI study in view.

import { $ } from "../dom.js";
import { showValues } from "../shell/panel.js";
import { Chart } from "../view/chart.js";
import { COLOURS } from "../view/pen.js";
import { quantity, sentence } from "../wording.js";
import { ConfidenceGrid } from "./confidence-grid.js";
import { offer, onChoice } from "./markup.js";
import { GROWTH } from "./parts.js";

const LINE_COLOURS = [COLOURS.wall, "#8fd694", "#b69cff"];
const BESIDE_THE_WALL = [
  ["Front and back", "anterior", "posterior"],
  ["Left and right", "left", "right"],
  ["Dome and base", "dome", "base"],
  ["Lumen", "lumen"],
];
const SHORT_NAMES = new Map(Object.entries({ anterior: "front", posterior: "back" }));
const QUANTITIES = {
  enhancement_percent: ["enhancement", 1, "%"],
  thickness_mm: ["thickness", 1, "mm"],
  volume_ml: ["volume", 1, "ml"],
  muscle_ratio: ["over muscle", 2, ""],
  concentration_mmol_l: ["concentration", 3, "mmol/l"],
};
const WHERE_KNOWN = ["muscle_ratio", "concentration_mmol_l"];
const NOTES = {
  doubtful:
    "This may not be the bladder, so its values do not count yet. If it is, accept it. If not, outline the bladder.",
  on_inner_edge: "No value counts yet. Draw your outline again on the wall's outer edge. If it lies there, accept it.",
  lost_tracking:
    "The bladder may be lost where the grid is orange, so no value counts yet. Outline it there, or accept the study.",
  wall_changes:
    "No value counts yet. Where the wall's thickness jumps from one time point to the next, correct both its edges on " +
    "several slices. Accepting it as it is gives no corrected enhancement.",
  no_bladder: "No bladder was found. If there is one, outline it on one slice.",
  needs_start: "Outline the bladder on one slice, and it is followed through the rest.",
  failed: "The bladder could not be followed. Outline it on one slice.",
  updating: "Saved. The values return once the correction has reached the whole study.",
};

const noteOn = ({ status, doubt }) => NOTES[doubt] ?? NOTES[status] ?? "";
const valuesOf = (study, region, name) => new Map(study?.curves).get(region)?.[name];

export class MriPanel {
  #plotted = null;
  #curves = BESIDE_THE_WALL[0][0];

  constructor(viewer) {
    this.viewer = viewer;
    this.grid = new ConfidenceGrid($("#confidence"), viewer);
    const goToTime = (timePoint) => viewer.goTo(timePoint, viewer.placeOf(viewer.wanted)[1]);
    this.charts = ["#enhancement-chart", "#volume-chart"].map((id) => new Chart($(id), goToTime));
    $("#time").oninput = ({ target }) => goToTime(target.valueAsNumber);
    $("#slice").oninput = ({ target }) => viewer.goTo(viewer.placeOf(viewer.wanted)[0], target.valueAsNumber);
    onChoice($("#curves"), (label) => {
      this.#curves = label;
      this.#plot();
    });
  }

  render() {
    const { viewer } = this;
    const { detail } = viewer.scan;
    const [timePoint] = viewer.placeOf(viewer.index);
    document.body.classList.toggle("single-volume", detail.frames < 2);
    this.#showPlace();
    this.#showValues(timePoint);
    this.#showChoices();
    const problem = detail.status === "updating" && viewer.updates.stateOf(viewer.scan).problem;
    const stuck = `The correction is saved, but cannot be carried through: ${problem}. Track again, or undo it.`;
    const cause = detail.status === "failed" ? ` ${detail.message}` : "";
    $("#study-note").textContent = problem ? stuck : noteOn(detail) + cause;
    // The charts keep their room while they are empty, so that the picture stays still under the pointer.
    $("#study-charts").hidden = !detail.tracked;
    $("#study-charts").style.visibility = detail.study ? "" : "hidden";
    if (detail !== this.#plotted) this.#plot();
    this.#plotted = detail;
    for (const chart of this.charts) chart.point(timePoint);
    this.grid.render();
  }

  #showPlace() {
    const { viewer } = this;
    const { frames, slices } = viewer.scan.detail;
    const [timePoint, slice] = viewer.placeOf(viewer.index);
    const seconds = viewer.source.times_s ? ` · ${Math.round(viewer.source.times_s[timePoint])} s` : "";
    const time = frames > 1 ? ` · Time point ${timePoint + 1} of ${frames}${seconds}` : "";
    $("#position").textContent = `Slice ${slice + 1} of ${slices}${time}`;
    const [wantedTime, wantedSlice] = viewer.placeOf(viewer.wanted);
    Object.assign($("#time"), { max: frames - 1, value: wantedTime });
    Object.assign($("#slice"), { max: slices - 1, value: wantedSlice, disabled: slices < 2 });
    $("#play-time").textContent = viewer.playing ? "Pause" : "Play";
  }

  #showValues(timePoint) {
    const { frames, status, study, automatic, flags } = this.viewer.scan.detail;
    const shown = [
      ["wall", "enhancement_percent"],
      ["wall", "thickness_mm"],
      ...WHERE_KNOWN.filter((name) => valuesOf(study, "wall", name)).map((name) => ["wall", name]),
      ["lumen", "volume_ml"],
      ...this.#furtherRegions.flatMap((region) => [
        ...(region === GROWTH || frames < 2 ? [[region, "volume_ml"]] : []),
        [region, "enhancement_percent"],
      ]),
    ].filter(([, name]) => frames > 1 || name !== "enhancement_percent");
    const row = ([region, name]) => {
      const [word, digits, unit] = QUANTITIES[name];
      const text = (of) => quantity(valuesOf(of, region, name)?.[timePoint], digits, unit);
      return [`${sentence(region)} ${word}`, text(study), automatic ? text(automatic) : undefined];
    };
    const rows = study || status === "updating" ? shown.map(row) : [];
    showValues(frames > 1 ? `Time point ${timePoint + 1}` : "", rows, flags);
  }

  #showChoices() {
    const { baseline, baseline_chosen: chosen, series, study } = this.viewer.scan.detail;
    const [first, last] = [baseline[0] + 1, baseline.at(-1) + 1];
    const isRun = baseline.length > 2 && last - first === baseline.length - 1;
    const points = isRun ? `${first} to ${last}` : baseline.map((point) => point + 1).join(", ");
    const text = `From time point${baseline.length > 1 ? "s" : ""} ${points}${chosen ? ", as a reader chose" : ""}`;
    $("#baseline-text").textContent = baseline.length ? text : "";
    $("#series-row").hidden = !series;
    $("#series-row span").textContent = `Series ${series}`;
    $("#curves").disabled = !study;
  }

  /** A growth, also one that a reader has removed, and what readers drew. */
  get #furtherRegions() {
    const { study, automatic, regions } = this.viewer.scan.detail;
    return [...([study, automatic].some((of) => valuesOf(of, GROWTH, "volume_ml")) ? [GROWTH] : []), ...regions];
  }

  #plot() {
    const { study, automatic, baseline, frames } = this.viewer.scan.detail;
    if (!study || frames < 2) return;
    const groups = [...BESIDE_THE_WALL, ...this.#furtherRegions.map((region) => [`Wall and ${region}`, region])];
    const [label, ...regions] = groups.find(([each]) => each === this.#curves) ?? groups[0];
    const choices = groups.map(([each]) => [each, each]);
    offer($("#curves"), choices, label);
    const { times_s: timesS } = this.viewer.source;
    const axis = {
      unit: "",
      xs: timesS ?? Array.from({ length: frames }, (_, timePoint) => timePoint + 1),
      xText: (value) => (timesS ? `${Math.round(value)} s` : `time point ${value}`),
    };
    const all = ["wall", ...regions].map((name, index) => ({
      name: SHORT_NAMES.get(name) ?? name,
      colour: LINE_COLOURS[index],
      values: valuesOf(study, name, "enhancement_percent"),
    }));
    // The baseline is zero by definition, so by itself it is no curve.
    const lines = all.filter(({ values }) => values?.some((value, at) => value !== null && !baseline.includes(at)));
    this.charts[0].plot({ title: "Enhancement, %", digits: 0, leastSpan: 20, lines, marks: baseline, ...axis });
    const volumes = [
      { name: "", colour: COLOURS.lumen, values: valuesOf(study, "lumen", "volume_ml") },
      { name: "auto", colour: COLOURS.faint, values: valuesOf(automatic, "lumen", "volume_ml"), dashed: true },
    ];
    this.charts[1].plot({ title: "Lumen, ml", digits: 1, leastSpan: 10, lines: volumes, ...axis });
  }
}
