import type { DeadLetter, ObjectNamespace } from "resilient-fetch/workers";

export interface Mail {
  user: string;
  booking: string;
}

/** The bindings in wrangler.json, and three secrets. */
export interface Env {
  PAGE_ORIGIN: string;
  AI_URL: string;
  HOTEL_URL: string;
  MAIL_URL: string;
  AI_KEY: string;
  HOTEL_KEY: string;
  /** JSON: each user's id under their token. It stands in for a real sign-in. */
  USERS: string;
  LEDGER: ObjectNamespace;
  FLEET: ObjectNamespace;
  CANCELLATIONS: { getByName(name: string): { fetch(request: Request): Promise<Response> } };
  MAIL: { send(mail: Mail): Promise<unknown> };
  DEAD_MAIL: { send(letter: DeadLetter<Mail>): Promise<unknown> };
}

export interface Context {
  waitUntil(promise: Promise<unknown>): void;
}
