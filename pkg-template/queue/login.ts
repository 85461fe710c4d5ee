import { callerMistake } from "../core/mistake.js";
import type { ClientOptions } from "../types/options.js";
import type { QueueOptions } from "./types.js";

/** Who is calling: the queue's own options, or else its client's. */
export interface Login {
  readonly owner: QueueOptions["owner"];
  readonly headers: QueueOptions["headers"];
  readonly refresh: QueueOptions["refresh"];
}

export function loginOf(own: QueueOptions, client: ClientOptions): Login {
  const { headers } = client;
  return {
    owner: own.owner === undefined ? client.owner : own.owner,
    headers: own.headers ?? (typeof headers === "function" ? headers : headers && (() => headers)),
    refresh: own.refresh ?? client.refresh,
  };
}

/** What `owner` gave. A question that was asked later has a higher `order`. */
export interface Answer {
  readonly owner: string | null;
  readonly order: number;
}

let questions = 0;

export async function askOwner(ask: QueueOptions["owner"]): Promise<Answer> {
  const order = ++questions;
  return { owner: ownerFrom(await ask?.()), order };
}

export function ownerFrom(given: unknown): string | null {
  if (given === undefined || given === null) return null;
  if (typeof given === "string" || typeof given === "number") return `${given}`;
  throw callerMistake('option "owner" must give a string, a number, null or undefined');
}
