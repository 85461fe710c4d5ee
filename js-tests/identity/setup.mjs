// A login, and a booking API that checks it and keeps its own count.

import { reply, reset } from "../support/server.mjs";

export const post = { method: "POST", body: "room=12" };
export const lookup = "/by-ref/{jobId}";
export const bearer = (token) => ({ authorization: `Bearer ${token}` });
export const never = () => new Promise(() => {});
export const headerIn = (server, name = "authorization") => server.calls.map((call) => call.headers[name]);

export function fail() {
  throw new Error("no session");
}

/** `options` go to a client. Tokens are `<user>-<n>`, and `refresh` adds one to n once `renewal` has resolved. */
export function login({ user = "ann", renewal = () => {} } = {}) {
  const session = { user, serial: 1, refreshes: 0 };
  session.options = {
    owner: () => session.user,
    headers: async () => bearer(`${session.user}-${session.serial}`),
    async refresh() {
      session.refreshes++;
      await renewal();
      session.serial++;
    },
  };
  return session;
}

/** Answers 401 to all but `token`. */
export const only = (token, handler) => (call, response) =>
  (call.headers.authorization === `Bearer ${token}` ? handler : reply(401))(call, response);

/** Books each write and drops its reply. A look-up finds a booking if `mayRead(call)`, and otherwise gets 404. */
export function losingBookings(mayRead = () => true) {
  const booked = new Set();
  return (call, response) => {
    if (call.method !== "GET") {
      booked.add(call.headers["idempotency-key"]);
      return reset(call, response);
    }
    const key = call.url.split("?")[0].split("/").at(-1);
    (booked.has(key) && mayRead(call) ? reply(200, { key }) : reply(404))(call, response);
  };
}
