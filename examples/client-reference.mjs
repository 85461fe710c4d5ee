// For an API that takes its reference in the body and is searched by it. A search answers `200 []` when it finds
// nothing, which a URL template would take for `applied`, so the look-up is a function.

/**
 * @param {import("resilient-fetch").ResilientFetch} client
 * @param {string} api
 * @param {{ id: string, room: number }} draft Its id is made when the form opens, and saved with it.
 * @returns {Promise<import("resilient-fetch").Outcome>}
 */
export function book(client, api, draft) {
  return client.send(`${api}/bookings`, {
    method: "POST",
    headers: { "content-type": "application/json" },
    body: JSON.stringify({ room: draft.room, client_reference_no: draft.id }),
    jobId: draft.id,
    async lookup({ jobId, signal }) {
      const query = new URLSearchParams({ client_reference_no: jobId });
      const response = await fetch(`${api}/bookings?${query}`, { signal, cache: "no-store" });
      if (!response.ok) throw new Error("The search failed");
      const [booking] = await response.json();
      return booking ? { state: "applied", response: Response.json(booking) } : { state: "absent" };
    },
  });
}
