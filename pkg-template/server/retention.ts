// How far back a ledger remembers. src/policy/server/retention.rs says why it keeps a note of that.

import type { Terms } from "../generated/edge.js";
import { decide } from "./core.js";
import { type ErrorListener, LedgerLink } from "./ledger-link.js";
import type { Ledger, Place } from "./store.js";

/** What this process knows of its routes on one ledger. */
interface Routes {
  shortestMs: number;
  /** What it last noted in the ledger, and when that is good, by `Date.now()`, which goes on while a machine sleeps. */
  noted?: { readonly lifeMs: number; readonly from: number; readonly until: number };
}

const NOTE = { book: ["ledger", "retention"], key: "retention" } as const;

const known = new WeakMap<object, Routes>();

const lifeOf = ({ expiry }: Terms): number => Math.min(expiry.ttlMs, expiry.keepUnknownMs ?? Infinity);

/** Counts a route among this process's. `given` is the ledger as the app has it. */
export function addRoute(given: object, terms: Terms): Routes {
  let routes = known.get(given);
  if (!routes) known.set(given, (routes = { shortestMs: Infinity }));
  routes.shortestMs = Math.min(routes.shortestMs, lifeOf(terms));
  return routes;
}

/** Comes before each claim of a request's key. `false` if the ledger could not be reached. */
export function noteRetention(
  given: object,
  ledger: Ledger,
  terms: Terms,
  onError: ErrorListener,
): true | Promise<boolean> {
  const [routes, lifeMs, now] = [addRoute(given, terms), lifeOf(terms), Date.now()];
  const { noted } = routes;
  if (noted && noted.lifeMs <= lifeMs && noted.from <= now && now < noted.until) return true;
  const trustedMs = decide((policy) => policy.retentionTrustedMs(lifeMs));
  if (trustedMs === undefined) {
    routes.noted ??= { lifeMs, from: -Infinity, until: Infinity };
    return true;
  }
  return new LedgerLink({ ...terms, ...NOTE, ledger, onError }).ask({ command: "retain" }).then(({ finding }) => {
    if (finding) routes.noted = { lifeMs, from: now, until: now + trustedMs };
    return !!finding;
  });
}

/** Comes after a key was found absent, so that it covers all that was forgotten by then. Nothing if it cannot be told. */
export async function remembersMs(
  given: object,
  ledger: Ledger,
  terms: Terms,
  place: Place,
): Promise<number | undefined> {
  const link = new LedgerLink({ ...terms, ...NOTE, ledger, expiry: undefined, onError: place.onError });
  const [note, ageMs] = await Promise.all([
    link.ask({ command: "read" }),
    (async () => ledger.ageMs?.(place) ?? Infinity)().catch((error: unknown) => void place.onError(error)),
  ]);
  if (!note.finding || !(ageMs! >= 0)) return undefined;
  return Math.min(addRoute(given, terms).shortestMs, note.remembersMs ?? Infinity, ageMs!);
}
