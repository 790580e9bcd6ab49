// Keys and buttons that are pressed while the page is busy wait their turn, and then run in order.

import { $ } from "../dom.js";

const LOOK_AGAIN_MS = 8;

const waiting = [];
let working = false;

/** How many presses wait. */
export const waitingCount = () => waiting.length;

/** Forget the presses that wait, because they counted on something that did not happen. */
export function dropWaiting() {
  waiting.length = 0;
}

/** Await `run()` once everything before it has run and `isReady()`. With nothing in its way, it starts at once. */
export async function enqueue(isReady, run) {
  waiting.push({ isReady, run });
  if (working) return;
  working = true;
  try {
    while (waiting.length) {
      // What was typed ahead of a form was meant for that form, and is no command.
      if ($("dialog[open]") || isTyping(document.activeElement)) dropWaiting();
      else if (waiting[0].isReady()) await waiting.shift().run();
      else await new Promise((resolve) => setTimeout(resolve, LOOK_AGAIN_MS));
    }
  } finally {
    working = false;
    dropWaiting();
  }
}

/** A field keeps the focus for a moment after its dialog has closed, and takes no typing then. */
export const isTyping = (target) =>
  target.matches("input:not([type=range]), select") && !target.closest("dialog:not([open])");
