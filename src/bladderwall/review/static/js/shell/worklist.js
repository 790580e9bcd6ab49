// The list of scans, with its filters and the progress through it. Only the rows in view exist in the page.

import { $, element } from "../dom.js";
import { clamp } from "../geometry.js";
import { counted, statusText } from "../wording.js";

const ROW_PX = 46;
const MARKS = { unreviewed: "○", accepted: "✓", rejected: "✕" };
const isUnread = (row) => row.status === "failed" || row.status === "skipped" || !row.kind;
const scans = (test) => (row) => !isUnread(row) && test(row);
const FILTERS = {
  "All scans": scans(() => true),
  "To review": scans((row) => row.verdict === "unreviewed"),
  Accepted: scans((row) => row.verdict === "accepted"),
  Rejected: scans((row) => row.verdict === "rejected"),
  Corrected: scans((row) => row.corrected),
  Doubtful: scans((row) => row.doubtful),
  Flagged: scans((row) => row.flagged),
  "No bladder": scans((row) => row.status === "no_bladder"),
  "No wall": scans((row) => row.no_wall),
  "No scale": scans((row) => row.unscaled),
  "No subject": scans((row) => !row.subject),
  Ultrasound: scans((row) => row.kind === "ultrasound"),
  MRI: scans((row) => row.kind === "mri"),
  "Not read": isUnread,
};
const BLIND_FILTERS = ["All scans", "To review", "Accepted", "Rejected", "Ultrasound", "MRI"];

export class Worklist {
  #rows = [];
  /** Filtered and ordered only when asked, so that rows do not jump about as they are reviewed. */
  #shown = [];
  #selected = null;

  constructor({ blind, open }) {
    Object.assign(this, { blind, open });
    $("#filter").append(...(blind ? BLIND_FILTERS : Object.keys(FILTERS)).map((name) => new Option(name)));
    for (const select of [$("#filter"), $("#order")]) select.onchange = () => this.#choose(select);
    $("#search").oninput = () => this.#arrange();
    $("#search").addEventListener("keydown", (event) => event.key === "Enter" && this.#choose(event.target));
    $("#unread").onclick = () => {
      [$("#filter").value, $("#search").value] = ["Not read", ""];
      this.#choose($("#unread"));
    };
    $("#rows").onscroll = () => this.#draw();
    // Not on the click, which is lost if the rows are drawn again while the button is down.
    $("#rows").onmousedown = ({ target }) => target.closest("li") && open(Number(target.closest("li").dataset.id));
    new ResizeObserver(() => this.#draw()).observe($("#rows"));
  }

  /** `rows` come in the server's order: by name, or shuffled for a blind reader. */
  fill(rows) {
    this.#rows = rows;
    this.#arrange();
  }

  update(row) {
    const old = this.row(row.id);
    if (old) Object.assign(old, row);
    this.#draw();
    this.#drawProgress();
  }

  get rows() {
    return this.#rows;
  }

  row(id) {
    return this.#rows.find((row) => row.id === id);
  }

  /** How many scans pass `test`. */
  count(test = () => true) {
    return this.#rows.filter(scans(test)).length;
  }

  select(id) {
    this.#selected = id;
    const top = this.#place() * ROW_PX;
    const box = $("#rows");
    if (top >= 0) box.scrollTop = clamp(box.scrollTop, top + ROW_PX - box.clientHeight, top);
    this.#draw();
  }

  /** The id `by` rows from the selected one. */
  neighbour(by) {
    return this.#shown[this.#place() + by]?.id;
  }

  /** The id of the next scan still to review, going round the end of the list. */
  nextOpen() {
    const after = this.#place() + 1;
    const round = [...this.#shown.slice(after), ...this.#shown.slice(0, Math.max(0, after - 1))];
    return round.find(FILTERS["To review"])?.id;
  }

  /** Where to begin. */
  first() {
    return (this.#shown.find(FILTERS["To review"]) ?? this.#shown[0])?.id;
  }

  #place() {
    return this.#shown.findIndex((row) => row.id === this.#selected);
  }

  #choose(control) {
    control.blur();
    this.#arrange();
    $("#rows").scrollTop = 0;
    if (this.#shown.length) this.open(this.first());
  }

  #arrange() {
    const words = $("#search").value.trim().toLowerCase();
    const found = (row) => `${row.name} ${row.code} ${row.subject}`.toLowerCase().includes(words);
    this.#shown = this.#rows.filter(FILTERS[$("#filter").value]).filter(found);
    // What does not count without a person comes first, and what is not measured yet comes last.
    const certainty = (row) => (row.quality ?? (row.status === "needs_start" ? -1 : 2)) - (row.doubtful ? 3 : 0);
    if (!this.blind && $("#order").value === "certainty") this.#shown.sort((a, b) => certainty(a) - certainty(b));
    $("#no-rows").hidden = this.#shown.length > 0;
    this.#draw();
    this.#drawProgress();
  }

  #draw() {
    const box = $("#rows");
    const first = Math.floor(box.scrollTop / ROW_PX);
    const rows = this.#shown.slice(first, first + Math.ceil(box.clientHeight / ROW_PX) + 1);
    box.firstElementChild.style.height = `${this.#shown.length * ROW_PX}px`;
    box.firstElementChild.replaceChildren(...rows.map((row, offset) => this.#item(row, first + offset)));
  }

  #item(row, index) {
    const quality = row.quality === null ? "" : `${Math.round(100 * row.quality)}%`;
    const notes = [
      row.kind === "mri" ? "MRI" : row.frames > 1 ? "Clip" : row.frames && "Still",
      !this.blind && statusText(row),
      row.unscaled && row.status !== "no_bladder" ? "no scale" : row.no_wall && "no wall",
      row.corrected && !this.blind && "corrected",
      row.subject,
    ];
    const item = element(
      "li",
      { role: "option", title: row.name, ariaSelected: String(row.id === this.#selected) },
      element(
        "span",
        { className: `mark ${row.verdict}`, ariaLabel: row.verdict },
        isUnread(row) ? "!" : MARKS[row.verdict],
      ),
      element("span", { className: "clipped path" }, element("bdi", {}, row.name)),
      element(
        "span",
        { className: row.quality < 0.5 ? "warn" : "faint", title: "How sure the automatic result is" },
        quality,
      ),
      element("span", { className: "note clipped" }, notes.filter(Boolean).join(" · ")),
    );
    item.dataset.id = row.id;
    item.style.top = `${index * ROW_PX}px`;
    return item;
  }

  #drawProgress() {
    const [total, done] = [this.count(), this.count((row) => row.verdict !== "unreviewed")];
    $("#progress-text").textContent = `${done.toLocaleString("en")} of ${counted(total, "scan")} reviewed`;
    Object.assign($("#progress"), { max: total || 1, value: done });
    const failed = this.#rows.filter((row) => row.status === "failed").length;
    Object.assign($("#unread"), { hidden: !failed, textContent: `${counted(failed, "file")} could not be read` });
  }
}
