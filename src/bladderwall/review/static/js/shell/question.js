// Puts the server's question to the reader before an unlikely change counts.

import { post } from "../api.js";
import { $, ask } from "../dom.js";
import { sentence } from "../wording.js";
import { dropWaiting } from "./key-queue.js";

const MARKUP = `<dialog id="question">
  <form method="dialog">
    <h2>Are you sure?</h2>
    <p></p>
    <footer><button class="primary" autofocus>Go back</button><button value="ok"></button></footer>
  </form>
</dialog>`;
document.body.insertAdjacentHTML("beforeend", MARKUP);

/** Whether the reader agrees. `yes` labels the button. Enter and Esc both decline, so no stray key can agree. */
async function agrees(question, yes) {
  dropWaiting();
  $("#question p").textContent = sentence(question);
  $("#question [value=ok]").textContent = yes;
  return (await ask($("#question"))) !== null;
}

/** As `post`. If the server has a question, it is sent again with `sure`, or gives null if the reader declines. */
export async function postAsking(path, body) {
  try {
    return await post(path, body);
  } catch (error) {
    if (!error.yes) throw error;
    return (await agrees(error.message, error.yes)) ? post(path, { ...body, sure: true }) : null;
  }
}
