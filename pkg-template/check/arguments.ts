import { parseArgs } from "node:util";
import { type HeaderMap, readHeaders } from "../driver/headers.js";

export const HELP: string = `Usage: resilient-fetch check URL --body JSON [options]

Tests a server, in any language, against the protocol in docs/protocol.md.
It makes real writes: POSTs to URL, and to nothing else. Use a test account.

  --body JSON             A body that the server accepts, again and again if it can
  --lookup TEMPLATE       The status route, with {jobId}. Tests look-ups and the fence.
  --header 'Name: value'  Sent with each request to URL's origin. May be repeated.
  --refused-body JSON     A body that the handler refuses with a 4xx
  --failing-body JSON     A body that makes the handler throw. It leaves one key in doubt.
  --timeout-ms N          For each request (default 8000)
  --json                  Prints the report as JSON
  --help                  Prints this

Exits with 1 if a required rule fails or nothing could be tested, and with 2 for wrong arguments.`;

export interface Target {
  readonly url: URL;
  readonly body: string;
  readonly refusedBody: string | undefined;
  readonly failingBody: string | undefined;
  readonly lookup: string | undefined;
  readonly headers: HeaderMap;
  readonly timeoutMs: number;
}

export type Invocation = { readonly kind: "help" } | { readonly kind: "check"; target: Target; asJson: boolean };

type Values = Partial<Record<"body" | "refused-body" | "failing-body" | "lookup" | "timeout-ms", string>> & {
  header?: string[];
  json?: boolean;
  help?: boolean;
};

const [TEXT, FLAG] = [{ type: "string" }, { type: "boolean" }];
const OPTIONS = {
  body: TEXT,
  "refused-body": TEXT,
  "failing-body": TEXT,
  lookup: TEXT,
  "timeout-ms": TEXT,
  header: { ...TEXT, multiple: true },
  json: FLAG,
  help: { ...FLAG, short: "h" },
};

/** Throws an error that says what is wrong. It never quotes a header's value. */
export function readArguments(args: string[]): Invocation {
  const parsed = parseArgs({ args, options: OPTIONS, allowPositionals: true });
  const [values, [command, url, ...extra]] = [parsed.values as Values, parsed.positionals];
  if (values.help) return { kind: "help" };
  demand(command === "check", 'the only command is "check"');
  demand(url !== undefined && extra.length === 0, "check takes one URL; put quotes around an option's value");
  demand(isWebUrl(url), "the URL must begin with http:// or https://, and have no password; use --header");
  demand(values.body !== undefined, "--body is required");
  const { lookup } = values;
  demand(
    lookup === undefined || (lookup.includes("{jobId}") && isWebUrl(lookup, url)),
    "--lookup must be a URL or a path with {jobId}",
  );
  const timeoutMs = Number(values["timeout-ms"] ?? 8000);
  demand(
    Number.isInteger(timeoutMs) && timeoutMs > 0 && timeoutMs <= 3_600_000,
    "--timeout-ms must be from 1 to 3600000",
  );
  const target = {
    url: new URL(url),
    body: jsonIn(values, "body")!,
    refusedBody: jsonIn(values, "refused-body"),
    failingBody: jsonIn(values, "failing-body"),
    lookup,
    headers: readHeaders(values.header?.map(pairOf)),
    timeoutMs,
  };
  return { kind: "check", target, asJson: values.json === true };
}

function demand(holds: boolean, complaint: string): asserts holds {
  if (!holds) throw new Error(complaint);
}

function isWebUrl(text: string, base?: string): boolean {
  const url = URL.canParse(text, base) ? new URL(text, base) : undefined;
  return /^https?:$/.test(url?.protocol ?? "") && !url!.username && !url!.password;
}

function jsonIn(values: Values, name: "body" | "refused-body" | "failing-body"): string | undefined {
  try {
    JSON.parse(values[name] ?? "0");
    return values[name];
  } catch {
    throw new Error(`--${name} must be JSON`);
  }
}

function pairOf(line: string): string[] {
  const [, name, value] = /^([^:]+):(.*)$/s.exec(line) ?? [];
  demand(name !== undefined, "--header must have the form 'Name: value'");
  return [name.trim(), value!];
}
