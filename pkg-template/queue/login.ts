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

export async function askOwner(ask: QueueOptions["owner"]): Promise<string | null> {
  const owner = await ask?.();
  if (owner === undefined || owner === null) return null;
  if (typeof owner === "string" || typeof owner === "number") return `${owner}`;
  throw callerMistake('option "owner" must give a string, a number, null or undefined');
}
