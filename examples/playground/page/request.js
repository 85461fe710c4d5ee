/**
 * What both sides send for a draft.
 * @type {(draft: import("./drafts.js").Draft) => RequestInit}
 */
export const requestOf = ({ sent, language }) => ({
  method: "POST",
  headers: { "content-type": "application/json", "accept-language": language },
  body: JSON.stringify(sent),
});
