import { text } from "./language.js";

/**
 * A draft's scene, and what was sent for it.
 * @type {(draft: import("../drafts.js").Draft) => string}
 */
export const labelOf = ({ app, scene, sent }) =>
  `${text(`scene.${scene}`)} · ${sent ? text(`label.${app}`, sent) : text(`app.${app}`)}`;
