// The options of `idempotent` and its middlewares. src/policy/server/settings.rs checks them.

import { callerMistake } from "../core/mistake.js";

export interface ExecutionContext {
  waitUntil(promise: Promise<unknown>): void;
}

/** What `JSON.stringify` can write. */
export type Label = object | string | number | boolean | null;

/** `Subject` is what its functions get: the request, or in middleware what `scope` gets. */
export interface IdempotentOptions<Subject = Request> {
  /** Whose request this is, such as the id of the user who is signed in. Keys and answers never cross scopes. */
  scope: string;
  /** The key and the handler's writes through `tx` commit together. For PostgreSQL and SQLite. Default `false`. */
  transaction?: boolean | undefined;
  /** With `false`, a request that has no key runs, unrecorded. Default `true`. */
  required?: boolean | undefined;
  /** The text that tells this request from another, in place of its query and body. */
  fingerprint?: ((subject: Subject) => string | PromiseLike<string>) | undefined;
  /** Whether an error of your own says that the handler changed nothing. Any other leaves the key in doubt. */
  isRefusal?: ((error: unknown) => boolean) | undefined;
  /** JSON of up to 1 KiB, by which an operator tells whose job this is. */
  label?: ((subject: Subject) => Label | undefined | PromiseLike<Label | undefined>) | Label | undefined;
  /** The Worker's execution context. With it, a handler goes on after its caller has disconnected. */
  ctx?: ExecutionContext | undefined;
  /** How long a key is remembered after its handler has ended. Default 24 hours. */
  ttlMs?: number | undefined;
  /** How long a key in doubt is kept, whatever `ttlMs` is. Default 90 days. */
  keepUnknownMs?: number | undefined;
  /** A handler that is not heard from for this long is taken to have been cut off. Default 15 000. */
  leaseMs?: number | undefined;
  /** A larger body is answered with 413. Default 8 MiB. */
  maxRequestBytes?: number | undefined;
  /** As for a client: more names of headers that are credentials, and so are not stored with an answer. */
  credentialNames?: readonly string[] | undefined;
  /** Gets what the handler threw, and the errors of a ledger that could not be reached. Default `console.error`. */
  onError?: ((error: unknown) => unknown) | undefined;
}

type ScopeOf<Context> = string | ((context: Context) => string | PromiseLike<string>);

/** `Options`, with a `scope` that may be a function. */
export type PerRequest<Options, Context> = Omit<Options, "scope"> & {
  /** Whose request this is. It is not asked for a request that is not recorded. */
  scope: ScopeOf<Context>;
};

export type MiddlewareOptions<Context> = PerRequest<IdempotentOptions<Context>, Context>;

/** The options as the policy may copy them. `ctx` holds all of a Worker's bindings, and a label may be anything. */
export function settingsOf<Options extends { ctx?: ExecutionContext | undefined; label?: unknown }>(
  options: Options,
): Options {
  if (options?.ctx !== undefined && typeof options.ctx?.waitUntil !== "function") {
    throw callerMistake('option "ctx" must be the execution context');
  }
  return { ...options, ctx: undefined, label: options?.label === undefined ? undefined : true };
}

/** A middleware's options before any request, with a stand-in for a scope that is still to be asked. */
export function unscoped<Options extends { scope: unknown }>(options: Options): Options & { scope: string } {
  return { ...options, scope: typeof options?.scope === "function" ? "to come" : (options?.scope as string) };
}

export async function scoped<Context, Options extends { scope: ScopeOf<Context> }>(
  options: Options,
  context: Context,
): Promise<Options & { scope: string }> {
  const { scope } = options;
  return { ...options, scope: typeof scope === "function" ? await scope(context) : scope };
}
