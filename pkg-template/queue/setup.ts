import { callerMistake } from "../core/mistake.js";
import { notify } from "../driver/callbacks.js";
import { type ClientLink, linkOf } from "../driver/client-link.js";
import type { Limits } from "../generated/queue.js";
import { QueueError } from "./error.js";
import { type Login, loginOf } from "./login.js";
import { createPolicy, type Policy } from "./policy.js";
import type { QueueOptions } from "./types.js";

/** A queue's checked options, and its policy. */
export interface Setup {
  readonly options: QueueOptions;
  readonly link: ClientLink;
  readonly login: Login;
  readonly policy: Policy;
  /** Each partition has one of its own. */
  readonly newPolicy: () => Policy;
  readonly limits: Limits;
  /** Tells `onError` of a fault that no caller is waiting to hear of. */
  readonly report: (error: unknown) => void;
}

export function setUp(given: QueueOptions): Setup {
  if (typeof given !== "object" || !given) throw callerMistake("options must be an object");
  const options = { ...given };
  const { client, store, ...settings } = options;
  const link = linkOf(client, 'option "client"');
  if (!(["get", "list", "body", "swap"] as const).every((name) => typeof store?.[name] === "function")) {
    throw callerMistake('option "store" must be a queue store, such as indexedDbStore("outbox") or memoryStore()');
  }
  const login = loginOf(options, link.options);
  const newPolicy = (): Policy => createPolicy({ ...settings, owner: login.owner }, link.options.credentialNames);
  const policy = newPolicy();
  const report = (error: unknown): void => void notify(options.onError ?? console.error, asQueueError(error));
  return { options, link, login, policy, newPolicy, limits: policy.limits(), report };
}

function asQueueError(cause: unknown): QueueError {
  if (cause instanceof QueueError) return cause;
  return new QueueError("callback", "the queue's owner or headers failed", { cause });
}
