// One handler, written as a list of steps, on each framework. A step is `[name, argument]`.

import { getRequestListener } from "@hono/node-server";
import express5 from "express";
import express4 from "express4";
import { Hono } from "hono";
import { HTTPException } from "hono/http-exception";
import createError from "http-errors";
import { idempotent } from "resilient-fetch/server";
import { z } from "zod";
import { sleep } from "./conformance.mjs";

export class SoldOut extends Error {}

export const ERRORS = {
  plain: () => new Error("it broke"),
  sdk: () => Object.assign(new Error("the SDK's limit"), { status: 429, statusCode: 429 }),
  busy: () => Object.assign(new Error("the SDK's outage"), { status: 503, headers: { "retry-after": "0" } }),
  httpError: () => createError(409),
  httpException: () => new HTTPException(403),
  zod: () => z.number().safeParse("seven").error,
  joi: () => Object.assign(new Error("not valid"), { isJoi: true }),
  own: () => new SoldOut(),
};

/** The usual ones. Each gives a status and headers for an error, and `none` leaves it to the framework. */
export const ERROR_HANDLERS = {
  none: undefined,
  copiesStatus: (error) => [error.status ?? 500, error.headers],
  always400: () => [400],
  always500: () => [500],
  always200: () => [200],
  redirects: () => [302, { location: "/login" }],
};

/** Runs the steps that are the same everywhere. `answer` has `header`, `part` and `end`. */
async function play(steps, { write, sql, hang }, tx, answer) {
  for (const [name, argument] of steps) {
    if (name === "write") await write(tx);
    if (name === "sql") await sql(tx, argument);
    if (name === "pause") await sleep(argument);
    if (name === "wait") await argument();
    if (name === "hang") await hang();
    if (name === "header") answer.header("x-note", "yes");
    if (name === "part") answer.part(argument);
    if (name === "throw") throw ERRORS[argument]();
    if (name === "answer" || name === "redirect") return answer.end(argument, name === "redirect" && "/login");
  }
}

const PART = "data: part\n\n";
const LOGIN = "<p>Sign in</p>";

function onExpress(express, mount) {
  return ({ ledger, options, steps, tools, errorHandler }) => {
    const app = express().set("env", "test");
    app.all("/login", (_, res) => res.type("html").send(LOGIN));
    app.get("/status/:id", async (req, res) => {
      const answer = await idempotent.status(ledger, req.params.id, options);
      res.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
    });
    function handler(_, res, next) {
      const playing = play(steps(), tools, res.locals.tx, {
        header: (name, value) => res.headersSent || res.set(name, value),
        part: (type) => (res.headersSent || res.type(type), res.write(PART)),
        end: (status, location) => (res.headersSent ? res : res.status(status).set(location ? { location } : {})).end(),
      });
      // Express 4 does not wait for a handler's promise.
      return express === express4 ? playing.catch(next) : playing;
    }
    app[mount]("/book", idempotent.express(ledger, options), handler);
    if (!errorHandler) return app;
    return app.use((error, _req, res, _next) => {
      const [status, headers = {}] = errorHandler(error);
      (res.headersSent ? res : res.status(status).set(headers)).end();
    });
  };
}

/** The steps as a function that gives a `Response`, whose body goes on from the first part. */
function respond(steps, tools, tx) {
  const [head, headers] = [Promise.withResolvers(), new Headers()];
  let outlet;
  play(steps, tools, tx, {
    header: (name, value) => headers.set(name, value),
    part(type) {
      headers.set("content-type", type);
      if (!outlet) head.resolve(new Response(new ReadableStream({ start: (given) => (outlet = given) }), { headers }));
      outlet.enqueue(new TextEncoder().encode(PART));
    },
    end(status, location) {
      if (location) headers.set("location", location);
      if (outlet) outlet.close();
      else head.resolve(new Response(null, { status, headers }));
    },
  }).catch((error) => (outlet ? outlet.error(error) : head.reject(error)));
  return head.promise;
}

function onHono(route) {
  return (scene) => {
    const { ledger, options, errorHandler } = scene;
    const app = new Hono().all("/login", (c) => c.html(LOGIN));
    app.get("/status/:id", (c) => idempotent.status(ledger, c.req.param("id"), options));
    app.post("/book", ...route(scene));
    app.onError((error, c) => {
      if (errorHandler) return c.body(null, ...errorHandler(error));
      return error.getResponse?.() ?? c.body(null, 500);
    });
    // It replaces the global `Request` and `Response`, as in any app.
    return getRequestListener(app.fetch);
  };
}

/** Each makes a Node request listener with `/book`, `/status/:id` and `/login`. */
export const FRAMEWORKS = {
  "Express 4": onExpress(express4, "post"),
  "Express 4, by app.use": onExpress(express4, "use"),
  "Express 5": onExpress(express5, "post"),
  "Express 5, by app.use": onExpress(express5, "use"),
  Hono: onHono(({ ledger, options, steps, tools }) => [
    idempotent.hono(ledger, options),
    (c) => respond(steps(), tools, c.get("tx")),
  ]),
  idempotent: onHono(({ ledger, options, steps, tools }) => [
    (c) => idempotent(ledger, c.req.raw, (_, { tx }) => respond(steps(), tools, tx), options),
  ]),
};
