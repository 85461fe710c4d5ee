// Features, options and faults drawn together from seeds, on real sockets, against the seven promises.

import assert from "node:assert/strict";
import { AsyncLocalStorage } from "node:async_hooks";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { getRequestListener } from "@hono/node-server";
import { outcomeOf, ResilientFetch } from "resilient-fetch";
import { proxy } from "resilient-fetch/workers";
import { listen } from "../server/setup.mjs";
import { seeded } from "../support/random.mjs";
import { ok, quick, serve } from "../support/server.mjs";
import { FAULTS, startOrigins, WAIT_MS } from "./origins.mjs";

const SEEDS = Number(process.env.SEEDS ?? 240);
const AT_ONCE = 12;
/** For a busy machine's timers. A call that ignored its deadline would never end. */
const LATENESS_MS = 5000;

function draw(seed) {
  const random = seeded(seed * 7919);
  random();
  const pick = (...choices) => choices[Math.floor(random() * choices.length)];
  const kind = pick("write", "write", "idempotent", "polled", "events", "download");
  const faults = Array.from({ length: pick(0, 0, 1, 2, 3, 6) }, () => pick(...FAULTS));
  // A poll's Location is the origin's own, which a page behind a proxy cannot reach.
  const isProxied = kind !== "polled" && pick(false, true);
  return {
    kind,
    faults,
    isProxied,
    endpoints: pick(1, 2),
    hasScope: pick(false, true),
    login: pick("owner", "owner", "own headers"),
    isExpired: pick(false, true),
    users: pick(["ann"], ["ann", "ann"], ["ann", "bob"], ["ann", "bob", "ann"]),
    way: kind === "polled" ? "send" : pick("send", "fetch"),
    limits: pick({}, { maxConcurrent: 1 }, { rateLimit: { perSecond: 100 } }, { breaker: true }),
    lookup: pick(undefined, { lookup: "/jobs/{jobId}" }, { lookup: "/jobs/{jobId}", settleMs: 50 }),
    maxAttempts: pick(2, 4),
    deadlineMs: faults.length === 0 ? 60_000 : pick(400, 1500),
  };
}

const CALLS = {
  write: { method: "POST", body: "room=12" },
  idempotent: { method: "POST", body: "room=12", effect: "idempotent" },
  polled: { method: "POST", body: "room=12", poll: true },
  events: { method: "POST", body: "{}", effect: "generate", resumable: true },
  download: {},
};

/** A look-up names the key that the origin got, so a layer under a scope makes its own. */
async function startLayer(t, plan, endpoints) {
  const client = new ResilientFetch({ ...quick, ...plan.limits, endpoints });
  const handle = (request) => {
    const scope = plan.hasScope ? /\w+(?=-)/.exec(request.headers.get("authorization"))[0] : undefined;
    const effect = plan.kind === "idempotent" ? "idempotent" : undefined;
    return proxy(client, request, new URL(request.url).pathname, { scope, effect });
  };
  return [{ baseUrl: await listen(t, getRequestListener(handle, { overrideGlobalObjects: false })) }];
}

async function play(t, plan) {
  const origins = await startOrigins(t, plan);
  const direct = origins.urls.map((baseUrl, index) => ({
    baseUrl,
    weight: index === 0 ? 1 : 0,
    forwardCredentials: true,
  }));
  // A layer keeps no record of where a write went, so it has one origin.
  const endpoints = plan.isProxied ? await startLayer(t, plan, direct.slice(0, 1)) : direct;
  const signedIn = new AsyncLocalStorage();
  const serials = { ann: plan.isExpired ? 0 : 1, bob: 1 };
  const login = plan.login === "owner" && {
    owner: () => signedIn.getStore(),
    headers: () => ({ authorization: `Bearer ${signedIn.getStore()}-${serials[signedIn.getStore()]}` }),
    refresh: async () => serials[signedIn.getStore()]++,
  };
  const { maxAttempts, deadlineMs } = plan;
  const client = new ResilientFetch({ ...quick, ...plan.limits, ...login, endpoints, maxAttempts, deadlineMs });

  async function call(user) {
    const init = {
      ...CALLS[plan.kind],
      ...(!(plan.isProxied && plan.hasScope) && plan.lookup),
      jobId: login || plan.hasScope ? "shared" : `of ${user}`,
      scope: plan.hasScope ? user : undefined,
      headers: login ? {} : { authorization: `Bearer ${user}-1` },
    };
    const began = performance.now();
    const result = await client[plan.way](`/${plan.kind}`, init).catch((error) => error);
    const text = await (plan.way === "send" ? result.response : result)?.text?.().catch(() => undefined);
    return { user, text, outcome: plan.way === "send" ? result : outcomeOf(result), ms: performance.now() - began };
  }
  const calls = await Promise.all(plan.users.map((user) => signedIn.run(user, call, user)));
  const stranger = await serve(t, ok);
  await signedIn.run("ann", () => client.send(stranger.url));
  // For requests that were still on their way.
  await sleep(50);
  return { calls, origins, stranger };
}

function check(plan, { calls, origins, stranger }) {
  const isWrite = ["write", "idempotent", "polled"].includes(plan.kind);
  for (const { user, text, outcome, ms } of calls) {
    const { state } = outcome;
    const [applied, sends] = [origins.applied, origins.sends].map((all) => all.filter((it) => it.user === user));
    const callers = plan.users.filter((other) => other === user).length;
    assert.ok(ms < plan.deadlineMs + LATENESS_MS, "one deadline");
    if (isWrite) assert.ok(applied.length <= 1, "no blind repeat");
    if (isWrite && state === "succeeded") assert.equal(applied.length, 1, "no false success");
    if (isWrite && (state === "failed" || state === "cancelled")) assert.equal(applied.length, 0, "no false failure");
    if (!isWrite && state === "succeeded")
      assert.deepEqual(
        text.match(/\w+ \d/g),
        [1, 2, 3].map((part) => `${user} ${part}`),
      );
    assert.ok(sends.length <= plan.maxAttempts * callers, "never multiplied");
    for (const [index, { origin, at, fault }] of sends.entries()) {
      const next = sends.slice(index + 1).find((later) => later.origin === origin);
      if (fault === "limited" && next && callers === 1) assert.ok(next.at >= at + WAIT_MS - 2, "never early");
    }
    for (const { httpStatus, requestId, providerCode } of outcome.history) {
      if (httpStatus !== 429 || !requestId) continue;
      assert.deepEqual([origins.answers.get(requestId), providerCode], [user, "slow_down"], "the cause survives");
    }
    if (state === "failed" || state === "unknown") assert.ok(outcome.reason, "a cause is told");
    if (plan.faults.length === 0) assert.equal(state, "succeeded", "no harm");
    assert.doesNotMatch(text ?? "", user === "ann" ? /bob/ : /ann/, "no crossing");
  }
  assert.equal(stranger.calls[0]?.headers.authorization, undefined, "no crossing");
}

test(`the seven promises hold in ${SEEDS} combinations`, async () => {
  const [states, breaches] = [new Set(), []];
  let next = 0;
  async function work() {
    for (let seed; (seed = next++) < SEEDS;) {
      const [plan, endings] = [draw(seed), []];
      const played = await play({ after: (end) => endings.push(end) }, plan).finally(() =>
        endings.forEach((end) => end()),
      );
      for (const { outcome } of played.calls) states.add(outcome?.state);
      try {
        check(plan, played);
      } catch (error) {
        breaches.push(
          `seed ${seed}: ${error.message} ${JSON.stringify([plan, played.calls.map(({ outcome }) => outcome)])}`,
        );
      }
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, work));
  assert.deepEqual(breaches, []);
  for (const state of ["succeeded", "failed", "unknown"]) assert.ok(states.has(state), `no job was ${state}`);
});
