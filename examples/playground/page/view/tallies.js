// The server's counts for the draft on show. They go past the offline scene's network, since they are no part of the app.

/** @typedef {import("../../api/tallies.mjs").Tally} Tally */

/** @type {EventSource | undefined} */
let source;
/** @type {string | undefined} */
let watchedId;

/** @param {Partial<Record<string, Tally>>} tallies */
function draw(tallies) {
  for (const section of document.querySelectorAll(".side")) {
    const { calls = 0, lookups = 0, applied = [] } = tallies[section.id] ?? {};
    const counts = { calls, lookups, applied: applied.length };
    for (const cell of section.querySelectorAll("dd")) cell.textContent = counts[cell.dataset.count];
    section.querySelector("[data-count=applied]").classList.toggle("duplicated", applied.length > 1);
  }
}

/** A browser allows six connections to a host, so a hidden tab gives its own back. */
function connect() {
  source?.close();
  if (document.hidden) return;
  source = new EventSource(`/api/tallies/${watchedId}`);
  source.addEventListener("message", ({ data }) => draw(JSON.parse(data)));
}

/** @param {string} draftId */
export function watchTallies(draftId) {
  if (draftId === watchedId) return;
  watchedId = draftId;
  draw({});
  connect();
}

document.addEventListener("visibilitychange", connect);
