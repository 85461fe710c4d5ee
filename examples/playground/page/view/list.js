import { drafts } from "../drafts.js";
import { labelOf } from "./label.js";
import { setText, text } from "./language.js";
import { fromTemplate } from "./template.js";

const section = document.querySelector("#sent");
const list = section.querySelector("ol");

/**
 * Lists every draft that was sent. Rows are kept, so that a link keeps its focus.
 * @param {import("../drafts.js").Draft} shown
 */
export function drawList(shown) {
  const sent = [...drafts.values()].filter((draft) => draft.sent);
  section.hidden = sent.length === 0;
  for (const [index, draft] of sent.entries()) {
    const link = (list.children[index] ?? list.appendChild(fromTemplate("entry"))).querySelector("a");
    const { state } = draft.resilient.status;
    link.href = `#${draft.id}`;
    link.ariaCurrent = `${draft === shown}`;
    link.dataset.state = state;
    setText(link.querySelector(".what"), labelOf(draft));
    setText(link.querySelector(".state"), text(`state.${state}`));
  }
}
