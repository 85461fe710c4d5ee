// The hashes by which a ledger tells one request from another.

import { callerMistake } from "../core/mistake.js";
import { ledgerFingerprint } from "../driver/digest.js";
import { canonicalPayload, canonicalQuery } from "./canonical-request.js";
import type { Incoming, Payload } from "./exchange.js";
import { sha256 } from "./hash.js";
import type { IdempotentOptions } from "./options.js";

export interface Fingerprints {
  /** Of the bytes as they came. Clients work it out too, and it is all that release 0.1.0 compares. */
  readonly fingerprint: string;
  /** Of what the request means, where that is another hash. */
  readonly canonical?: string;
}

export async function fingerprintsOf<Subject>(
  request: Incoming<Subject>,
  payload: Payload,
  textOf: IdempotentOptions<Subject>["fingerprint"],
): Promise<Fingerprints> {
  const { method, url } = request;
  const [fingerprint, canonical] = await Promise.all([
    ledgerFingerprint({ method, url, ...payload }, sha256),
    textOf ? chosenFingerprint(request, textOf) : canonicalFingerprint(request, payload),
  ]);
  return canonical === undefined || canonical === fingerprint ? { fingerprint } : { fingerprint, canonical };
}

async function chosenFingerprint<Subject>(
  request: Incoming<Subject>,
  textOf: (subject: Subject) => string | PromiseLike<string>,
): Promise<string> {
  const text = await request.lend(textOf);
  if (typeof text !== "string") throw callerMistake('option "fingerprint" must give a string');
  return sha256(JSON.stringify([request.method, request.url.pathname, text]));
}

async function canonicalFingerprint({ method, url }: Incoming<unknown>, given: Payload): Promise<string | undefined> {
  const [query, payload] = [canonicalQuery(url.search.slice(1)), canonicalPayload(given)];
  if (query === url.search.slice(1) && payload.body === given.body) return undefined;
  return ledgerFingerprint({ method, url: Object.assign(new URL(url), { search: query }), ...payload }, sha256);
}
