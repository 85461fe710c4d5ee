// A booking server on `idempotent`, behind a gateway that loses what a test tells it to.

import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import { cors } from "hono/cors";
import { idempotent, sqliteLedger } from "resilient-fetch/server";
import { listen, temporaryFile } from "../server/setup.mjs";
import { reply, serve } from "../support/server.mjs";

const FILES = temporaryFile();

export const SOLD_OUT = "13";
export const LOOKUP = "/api/bookings/by-ref/{jobId}";

/** What another origin needs to read a gateway's own answer. */
const READABLE = { "access-control-allow-origin": "*" };

/** A fault meets one POST. `deliver` gives it to the server, and resolves with the answer. */
export const requestLost = (call, response) => reply(502, "", READABLE)(call, response);
export const answerLost = (call, response) => call.deliver().then(() => requestLost(call, response));

export async function relay(call, response) {
  const answer = await call.deliver();
  response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
}

/** `hotel.faults` meet the next POSTs, and `hotel.isDown` fails every look-up. `hotel.rewrite` is a layer's doing. */
export async function openHotel(t, ...faults) {
  // A memory ledger that is only as old as the test could not always tell that it is older than a job.
  const ledger = sqliteLedger(`${FILES}-${crypto.randomUUID()}`);
  const hotel = { rooms: [], calls: [], faults, ledger, isDown: false, rewrite: (call) => call };
  const app = new Hono()
    .use(cors({ allowHeaders: ["content-type", "idempotency-key"] }))
    .post("/api/bookings", (c) =>
      idempotent(
        hotel.ledger,
        c.req.raw,
        async (request) => {
          const isForm = request.headers.get("content-type").includes("form");
          const { room } = isForm ? Object.fromEntries(await request.formData()) : await request.json();
          if (room === SOLD_OUT) return Response.json({ error: { code: "sold_out" } }, { status: 400 });
          return Response.json({ booking: hotel.rooms.push(room) }, { status: 201 });
        },
        { scope: "guest", required: false },
      ),
    )
    .get("/api/bookings/by-ref/:id", (c) => idempotent.status(hotel.ledger, c.req.param("id"), { scope: "guest" }));
  const origin = await listen(t, getRequestListener(app.fetch, { overrideGlobalObjects: false }));

  hotel.api = (call, response) => {
    call.deliver = () => {
      const { url, method, headers, body } = hotel.rewrite(call);
      return fetch(origin + url, { method, headers, body: method === "POST" ? body : undefined });
    };
    hotel.calls.push(call);
    if (call.method === "GET" && hotel.isDown) return requestLost(call, response);
    return ((call.method === "POST" && hotel.faults.shift()) || relay)(call, response);
  };
  hotel.posts = () => hotel.calls.filter(({ method }) => method === "POST");
  /** Each call as a word: POST, GET, or FENCE for a marked look-up. */
  hotel.trail = () => hotel.calls.map(({ method, url }) => (url.endsWith("%C2%A7") ? "FENCE" : method));
  hotel.origin = (await serve(t, hotel.api)).url;
  hotel.url = `${hotel.origin}/api/bookings`;
  return hotel;
}
