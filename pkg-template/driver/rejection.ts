import type { Rejection } from "../generated/client.js";

/** On an error of `scriptedFetch`, which follows no redirect, and so can vouch for what the runtime's `fetch` cannot. */
export const FIRST_HOP: unique symbol = Symbol.for("resilient-fetch.first-hop");

interface RuntimeError {
  [FIRST_HOP]?: true;
  code?: unknown;
  syscall?: unknown;
  message?: unknown;
  /** What a Durable Object's stub throws has no code. */
  overloaded?: unknown;
  cause?: RuntimeError;
  /** One for each address that Node tried. */
  errors?: RuntimeError[];
}

const textIn = (value: unknown): string => (typeof value === "string" ? value : "");

/** What the policy is told of an error from `fetch`. */
export function rejectionOf(error: unknown, requests: number): Rejection {
  const outer = error as RuntimeError | undefined;
  const inner = outer?.cause ?? outer;
  return {
    code: outer?.overloaded === true ? "overloaded" : textIn(inner?.code ?? outer?.code),
    syscall: textIn(inner?.syscall ?? inner?.errors?.[0]?.syscall),
    message: `${textIn(outer?.message)}\n${textIn(outer?.cause?.message)}`,
    requests: outer?.[FIRST_HOP] ? 1 : requests,
  };
}
