// One visit's scans, each pair side by side with its diameters, to be swapped or paired anew.

import { address, getJson } from "../api.js";
import { $, element, undoTypingAtEsc } from "../dom.js";
import { complain } from "../shell/toast.js";
import { flagText, quantity, sentence, statusText } from "../wording.js";
import { saveEdits, saveLabels } from "./label-table.js";

const dialog = $("#visit");
const OTHER = { transverse: "sagittal", sagittal: "transverse" };
const stageOf = ({ stage, filling_ml }) =>
  ["full", "voided"].includes(stage) || !filling_ml ? stage : `${filling_ml} ml`;

export class VisitDialog {
  constructor({ open, changed }) {
    Object.assign(this, { open, changed });
    undoTypingAtEsc(dialog);
  }

  async show(subject, visit) {
    Object.assign(this, { subject, visit });
    $("#visit h2").textContent = [subject, visit].filter(Boolean).join(" · ");
    $("#visit-stages").replaceChildren();
    dialog.showModal();
    await this.#fetch();
  }

  async #fetch(reachesOthers = false) {
    const found = await getJson("cohort/subject", { name: this.subject }).catch(complain);
    if (!found) return;
    const scans = found.scans.filter((scan) => scan.labels.visit === this.visit);
    const pairs = found.pairs.filter((pair) => pair.visit === this.visit);
    const stages = Map.groupBy(scans, (scan) => (scan.kind === "mri" ? "MRI" : stageOf(scan.labels)));
    const section = ([stage, own]) =>
      this.#stage(
        stage,
        own,
        pairs.filter((pair) => stageOf(pair) === stage),
      );
    $("#visit-stages").replaceChildren(...[...stages].sort(([a], [b]) => a.localeCompare(b)).map(section));
    this.changed(this.subject, reachesOthers ? null : found.visits);
  }

  #stage(stage, scans, pairs) {
    const mm = (pair, name) => `${name} ${quantity(pair[`${name}_mm`], 0, "mm")}`;
    const lines = pairs.map((pair) => {
      if (pair.volume_ml === null) return element("p", { className: "warn" }, sentence(pair.message ?? ""));
      const diameters = ["width", "length", "depth"].map((name) => mm(pair, name)).join(", ");
      return element("p", {}, `${quantity(pair.volume_ml, 0, "ml")}: ${diameters}`);
    });
    const flags = new Set(pairs.flatMap((pair) => (pair.volume_ml !== null && pair.flags?.split(" ")) || []));
    const warnings = [...flags].filter(Boolean).map((flag) => element("p", { className: "warn" }, flagText(flag)));
    const viewed = scans.filter((scan) => scan.labels.view && scan.verdict !== "rejected");
    const swap = () => this.#save(viewed.map((scan) => [scan, { view: OTHER[scan.labels.view] }]));
    const button = element("button", { type: "button", hidden: !viewed.length, onclick: swap }, "Swap views");
    const ordered = scans.toSorted((a, b) => b.labels.view.localeCompare(a.labels.view));
    return element(
      "section",
      { className: "stack" },
      element("div", { className: "row" }, element("h3", {}, stage || "No stage"), ...lines, button),
      ...warnings,
      element("div", { className: "cards" }, ...ordered.map((scan) => this.#card(scan, viewed))),
    );
  }

  #card(scan, viewed) {
    const field = (name, title, control) => {
      Object.assign(control, { value: name === "stage" ? stageOf(scan.labels) : scan.labels[name] });
      control.onchange = () => this.#save([[scan, { [name]: control.value }]], name === "subject");
      control.addEventListener("keydown", (event) => {
        if (event.key !== "Enter") return;
        event.preventDefault(); // or the dialog would close
        control.blur();
      });
      return element("label", {}, title, control);
    };
    const input = (list) => {
      const made = element("input", { autocomplete: "off" });
      made.setAttribute("list", list);
      return made;
    };
    const views = element("select", {}, ...["", ...Object.keys(OTHER)].map((view) => new Option(view)));
    const fields = [
      field("subject", "Subject", input("known-subjects")),
      field("visit", "Visit", input("known-visits")),
    ];
    if (scan.kind !== "mri") fields.unshift(field("view", "View", views), field("stage", "Stage", input("stages")));
    const rivals = viewed.filter((other) => other !== scan && other.labels.view === scan.labels.view);
    const button = (text, onclick, hidden = false) => element("button", { type: "button", onclick, hidden }, text);
    const show = () => (dialog.close(), this.open(scan.id));
    const picture = element("img", { src: address(`scans/${scan.id}/overlay`, { revision: scan.revision }), alt: "" });
    const note = [
      ...scan.walls_mm.map((mm) => `wall ${quantity(mm, 2, "mm")}`),
      scan.verdict === "unreviewed" ? statusText(scan) : scan.verdict,
    ];
    return element(
      "figure",
      { className: "stack" },
      picture,
      element(
        "figcaption",
        { className: "row" },
        element("span", { className: "clipped grow", title: scan.name }, scan.name),
        element("span", { className: "faint" }, note.filter(Boolean).join(" · ")),
        button("Pair this one", () => this.#prefer(scan, rivals), !rivals.length || scan.status !== "ok"),
        button("Open", show),
      ),
      element("div", { className: "fields" }, ...fields),
    );
  }

  /** Of several scans of one view, the accepted one is paired. */
  async #prefer(scan, rivals) {
    const accepted = rivals.filter((other) => other.verdict === "accepted");
    await saveEdits([[scan, { action: "accept" }], ...accepted.map((other) => [other, { action: "reopen" }])]);
    await this.#fetch();
  }

  async #save(pairs, reachesOthers) {
    $("#visit-stages").inert = true;
    await saveLabels(pairs);
    await this.#fetch(reachesOthers);
    $("#visit-stages").inert = false;
  }
}
