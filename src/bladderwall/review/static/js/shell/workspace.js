// The reader's way through the work: opening scans, ruling on them, and measuring what is new.

import { getJson, who } from "../api.js";
import { $, ask, suggestions } from "../dom.js";
import { StudyScreen } from "../study/screen.js";
import { REASONS, counted, sentence } from "../wording.js";
import { Arrivals } from "./arrivals.js";
import { refreshButtons } from "./commands.js";
import { chooseFolder } from "./folder-chooser.js";
import { dropWaiting, waitingCount } from "./key-queue.js";
import { NetworkDialog } from "./network-dialog.js";
import { postAsking } from "./question.js";
import { Tasks } from "./tasks.js";
import { onLabelChange } from "./panel.js";
import { ResultsDialog } from "./results-dialog.js";
import { Stage } from "./stage.js";
import { complain, offered, toast } from "./toast.js";
import { Worklist } from "./worklist.js";

const LIST_EVERY_MS = 3000;
/** A press this soon after a ruling is its bounce, and nobody has judged a scan this soon after it was shown. */
const [DOUBLE_PRESS_MS, GLANCE_MS] = [600, 250];

export class Workspace {
  /** Until when presses cannot be meant for the scan that a ruling moved on to. */
  #unseenUntilMs = 0;
  #listedMs = 0;
  /** The scan that the Study screen was left for. */
  #next;

  constructor(study) {
    const blind = who.repeat > 0;
    this.worklist = new Worklist({ blind, open: (id) => this.visit(id) });
    this.stage = new Stage({
      blind,
      changed: () => this.render(),
      edited: (detail) => this.worklist.update(detail),
      startTask: (kind, fields) => this.tasks.start(kind, fields),
    });
    this.tasks = new Tasks({ polled: () => this.#polled(), ended: (task) => this.#ended(task) });
    this.results = new ResultsDialog({ study, worklist: this.worklist, tasks: this.tasks });
    this.network = new NetworkDialog({ worklist: this.worklist, tasks: this.tasks });
    this.study = new StudyScreen({
      tasks: this.tasks,
      open: (id) => (this.#next = id),
      closed: () => this.#backFromStudy(),
      step: (way) => this.step(way),
    });
    onLabelChange((labels) => this.stage.scan.edit("labels", { labels }));
    $("#reasons").replaceChildren(...suggestions(REASONS, $("#reject input")));
    addEventListener("focus", () => this.#list());
    addEventListener("beforeunload", (event) => (this.stage.isSaving || waitingCount()) && event.preventDefault());
  }

  async begin() {
    await this.#list();
    await this.#openFirst();
    await this.tasks.poll();
    if (who.repeat) return;
    new Arrivals({ workspace: this, catchUp: () => this.#catchUp(), told: (service) => this.network.draw(service) });
    if (location.hash === "#receive") await this.network.show();
  }

  render() {
    this.stage.render();
    refreshButtons();
    const keys = waitingCount() ? ` ${counted(waitingCount(), "key")} waiting` : "";
    const saved = this.stage.isSaving || keys ? `Saving…${keys}` : "All changes saved";
    const note = this.tasks.tablesNote;
    Object.assign($("#saved"), {
      textContent: note || saved,
      title: note,
      className: `clipped ${note ? "warn" : "faint"}`,
    });
    $("#bar [data-command=measure]").classList.toggle("primary", this.#unmeasured > 0);
  }

  /** Open a scan that the reader chose. One that is in view, and has not changed since, stays as it is. */
  async visit(id) {
    const { scan, viewer, isLoading } = this.stage;
    const isOpen = viewer && !isLoading && scan.detail.id === id;
    if (id === undefined || (isOpen && !this.#isStale) || (viewer && !viewer.mayLeave())) return;
    await this.#open(id);
  }

  addScans() {
    const use = ({ path }) => this.tasks.tryToStart("add", { path });
    return chooseFolder({ heading: "Add scans, or find those that were moved", verb: "Add", kinds: ["folder", "zip"], use });
  }

  /** Whether the reader could see the open scan when they pressed a key. */
  wasInView(pressedMs) {
    return pressedMs >= Math.max(this.stage.shownMs, this.#unseenUntilMs);
  }

  async rule(action) {
    const { scan, viewer } = this.stage;
    if (viewer && !viewer.mayLeave()) return;
    viewer?.hold();
    $("#reject form").reset();
    const fields = action === "reject" ? await ask($("#reject")) : {};
    const ruledMs = performance.now();
    if (!fields || !(await scan.edit(action, fields))) return;
    const next = this.worklist.nextOpen();
    if (next === undefined) {
      const action = who.repeat ? null : { label: "Report and export", run: () => this.results.show() };
      return toast("Every scan in this list is reviewed.", { action });
    }
    await this.#open(next);
    this.#unseenUntilMs = Math.max(ruledMs + DOUBLE_PRESS_MS, this.stage.shownMs + GLANCE_MS);
  }

  /** Undo or redo the reader's last step, show the place that it changed, and say what it was. */
  async step(way) {
    const { stage } = this;
    if (stage.isStepping) return;
    stage.viewer?.hold();
    stage.isStepping = true;
    this.render();
    try {
      const step = await postAsking("edits", { way });
      if (step) await this.#showStep(step);
    } catch (error) {
      dropWaiting();
      complain(error);
    }
    stage.isStepping = false;
    this.render();
  }

  async #showStep({ message, scans, place, task }) {
    const { stage } = this;
    if (task) await this.tasks.follow(task);
    if (!scans.includes(stage.scan?.detail.id)) await this.#open(scans[0], place);
    else if (!task) await stage.scan.reload().then(() => stage.viewer?.showPlace(place));
    if (!task && !this.study.tell({ message })) toast(message);
  }

  /** Whether the list knows of a change to the open scan that is not in view. */
  get #isStale() {
    const { id, revision } = this.stage.scan.detail;
    return this.worklist.row(id)?.revision !== revision;
  }

  get #unmeasured() {
    return who.repeat ? 0 : this.worklist.count((row) => row.status === "pending");
  }

  async #open(id, place) {
    this.#unseenUntilMs = 0;
    this.worklist.select(id);
    await this.stage.open(id, place);
    if (this.stage.isLoading) return;
    this.stage.viewer?.lookAhead();
    // One scan only, because the server keeps just two open.
    const ahead =
      this.worklist.row(id)?.verdict === "unreviewed" ? this.worklist.nextOpen() : this.worklist.neighbour(1);
    if (ahead !== undefined) this.stage.fetch(ahead);
  }

  async #openFirst() {
    const [id, unmeasured] = [this.worklist.first(), this.#unmeasured];
    if (id !== undefined && unmeasured < this.worklist.count()) return this.#open(id);
    const fresh = `${counted(unmeasured, "scan")} found. Measure outlines the bladder in each, and then you check them one by one.`;
    this.stage.empty(unmeasured ? fresh : "There is no scan to show yet. Measure looks for new ones.", "measure");
    this.render();
  }

  async #list() {
    this.#listedMs = performance.now();
    await getJson("scans").then((rows) => this.worklist.fill(rows), complain);
  }

  #polled() {
    this.results.refresh();
    if (this.tasks.running?.changes_scans && !this.stage.scan) {
      this.stage.empty("Measuring. You can open a scan in the list as soon as it is done.");
    }
    if (this.tasks.running?.changes_scans && performance.now() > this.#listedMs + LIST_EVERY_MS) this.#list();
    this.render();
  }

  async #ended(task) {
    const problem = task.state === "failed";
    const show = { label: "Show", run: () => (this.results.show(), this.results.tell(task)) };
    const action = task.file ? show : offered(task.offer);
    if (task.changes_scans) await this.#catchUp();
    const { scan } = this.stage;
    if (scan?.detail.outdated_in.length && !scan.isSaving) await scan.reload().catch(complain); // it may have been sent
    if (![this.network, this.study, this.results].some((dialog) => dialog.tell(task))) toast(sentence(task.message), { problem, action });
  }

  async #backFromStudy() {
    const id = this.#next;
    this.#next = undefined;
    await (id === undefined ? this.#catchUp() : this.#list().then(() => this.visit(id)));
  }

  async #catchUp() {
    await this.#list();
    const { scan, viewer } = this.stage;
    if (!viewer || !this.worklist.row(scan.detail.id)) return this.#openFirst();
    if (this.#isStale && !scan.isSaving && !viewer.tool.holdsDraft) await this.#open(scan.detail.id);
  }
}
