// The parts of the side panel that every scan has: its name, verdict, values, flags, labels and history.

import { who } from "../api.js";
import { $, element, undoTypingAtEsc } from "../dom.js";
import { flagText, sentence, spaced } from "../wording.js";

const labels = $("#labels");

export function showScan(detail) {
  const { name, code, verdict, ruling, history, outdated_in: outdatedIn } = detail;
  $("#name").textContent = name;
  $("#code").textContent = code === name ? "" : `${code} ·`;
  Object.assign($("#given"), { hidden: !detail.given, textContent: detail.given?.text ?? "" });
  const reason = ruling?.reason ? `: ${ruling.reason}` : "";
  const text = ruling ? `${sentence(verdict)} by ${ruling.reader}${reason}` : "Not reviewed";
  Object.assign($("#verdict"), { className: verdict, textContent: text });
  const held = `Earlier results of this scan are in ${outdatedIn.join(" and ")}.`;
  const wayOut = "Delete them there, and send the scan again once it is accepted.";
  Object.assign($("#outdated-in"), { hidden: !outdatedIn.length, textContent: `${held} ${wayOut}` });
  $("#history-section").hidden = !history.length && !detail.can_redo;
  $("#history").replaceChildren(...history.toReversed().map(historyLine));
  for (const field of labels.elements) {
    // An answer from the server must not wipe what the reader is typing.
    const typing = field === document.activeElement && labels.dataset.id === String(detail.id);
    if (!typing) field.value = detail.labels[field.name] ?? "";
  }
  labels.dataset.id = detail.id;
}

/** `rows` are [name, the newest value, the automatic value], the last only where they can differ. */
export function showValues(heading, rows, flags) {
  const both = rows.some((row) => row[2] !== undefined);
  const line = (tag, cells) =>
    element("tr", {}, ...cells.slice(0, both ? 3 : 2).map((cell) => element(tag, {}, cell ?? "")));
  const head = line("th", both ? [heading, "Corrected", "Automatic"] : [heading, who.repeat ? "Yours" : "Automatic"]);
  $("#values").replaceChildren(...(rows.length ? [head] : []), ...rows.map((row) => line("td", row)));
  const flagLine = (flag) => element("li", { className: flag === "layers_unresolved" ? "faint" : "" }, flagText(flag));
  $("#flags").replaceChildren(...[...new Set(flags)].map(flagLine));
}

/** `save` is given the one label that the reader changed. */
export function onLabelChange(save) {
  labels.addEventListener("keydown", ({ key, target }) => key === "Enter" && target.blur());
  undoTypingAtEsc(labels);
  labels.onchange = ({ target }) => {
    save({ [target.name]: target.value });
    if (target.matches("select")) target.blur();
  };
}

function historyLine({ action, reader, time }) {
  const when = new Date(time).toLocaleString([], { dateStyle: "short", timeStyle: "short" });
  return element("li", {}, `${sentence(spaced(action))} · ${reader} · ${when}`);
}
