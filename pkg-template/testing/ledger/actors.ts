// The callers and handlers of the conformance cases. It imports only types, so the project's tests can load it as it is.

import type * as Server from "../../server.js";
import type { ObjectNamespace } from "../../workers/platform.js";

export type AnyLedger = Server.Ledger | ObjectNamespace;
export type Options = Record<string, unknown>;
type Handler = (request: Request, context: never) => Response | Promise<Response>;

export const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

export const booked = (): Response =>
  Response.json({ booking: 7 }, { status: 201, headers: { location: "/bookings/7" } });

export function fails(): never {
  throw new Error("it broke");
}

export async function shown(pending: Response | Promise<Response>): Promise<[number, string | null, string]> {
  const response = await pending;
  return [response.status, response.headers.get("x-job-state"), await response.text()];
}

export const stateOf = async (pending: Response | Promise<Response>): Promise<unknown[]> =>
  (await shown(pending)).slice(0, 2);

export function signal(): { given: Promise<void>; give: () => void } {
  let give!: () => void;
  return { given: new Promise<void>((resolve) => (give = resolve)), give };
}

/** Work that says when it has `started`, and then waits until it is told to `go`. */
export function gate<Result = Response>(
  then: (...args: unknown[]) => Result = booked as () => Result,
  first: (...args: unknown[]) => unknown = () => {},
) {
  const [start, go] = [signal(), signal()];
  async function work(...args: unknown[]): Promise<Result> {
    await first(...args);
    start.give();
    await go.given;
    return then(...args);
  }
  return { started: start.given, go: go.give, work };
}

/** A stream that a failed case has left open would keep the process alive. */
function endingWith(end: Promise<void>, response: Response): Response {
  const reader = response.body?.getReader();
  if (!reader) return response;
  end.then(() => reader.cancel()).catch(() => {});
  async function pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    const { value } = await reader!.read();
    if (value) controller.enqueue(value);
    else controller.close();
  }
  return new Response(new ReadableStream({ pull, cancel: () => reader.cancel() }, { highWaterMark: 0 }), response);
}

export type User = ReturnType<typeof userOf>;

/** A new user of `ledger`. `runs` counts the handlers and work that it has started, and `leave` ends those that wait. */
export function userOf(
  server: Pick<typeof Server, "idempotent" | "once" | "resumable">,
  ledger: AnyLedger,
  defaults?: Options,
) {
  const [tally, leaving] = [{ runs: 0, errors: [] as string[] }, signal()];
  const onError = (error: unknown): number => tally.errors.push((error as Error).message);
  const common = { scope: crypto.randomUUID() as string, onError, ...defaults };
  const counted =
    <Args extends unknown[], Result>(work: (...args: Args) => Result) =>
    (...args: Args) => (tally.runs++, Promise.race([work(...args), leaving.given.then(fails)]));
  const request = (path: string, init: object): Request => new Request(`http://127.0.0.1${path}`, init);

  return Object.assign(tally, {
    ledger,
    options: common,
    leave: leaving.give,
    post(
      key: string | undefined,
      handler: Handler = booked,
      { body = "room 1", path = "/book", headers, ...options }: Options = {},
    ) {
      const all = { ...(key !== undefined && { "idempotency-key": key }), ...(headers as object) };
      const init = { method: "POST", body, duplex: "half", headers: all };
      return server.idempotent(ledger, request(path as string, init), counted(handler) as never, {
        ...common,
        ...options,
      });
    },
    status: (key: string, options?: Options) => server.idempotent.status(ledger, key, { ...common, ...options }),
    once: (key: string | unknown[], work: (context: { key: string }) => unknown, options?: Options) =>
      server.once(ledger, { ...common, key, ...options }, counted(work)),
    /** Any request to a `resumable` route. */
    async stream(method: string, handler: Handler, { key = "a", last, body, ...options }: Options = {}) {
      const headers = { ...(!!key && { "idempotency-key": key }), ...(!!last && { "last-event-id": last }) };
      const asked = request("/chat", { method, headers, body });
      const answer = async (...args: Parameters<Handler>) => endingWith(leaving.given, await counted(handler)(...args));
      return endingWith(
        leaving.given,
        await server.resumable(ledger, asked, answer as never, { ...common, ...options }),
      );
    },
  });
}

export const SSE = { "content-type": "text/event-stream" };

/** A stream's handler, whose body the test writes. */
export function puppet(headers: Record<string, string> = {}) {
  let controller: ReadableStreamDefaultController<Uint8Array>;
  const body = new ReadableStream<Uint8Array>({ start: (given) => void (controller = given) });
  const aborted = signal();
  const handler = (_: Request, context: { signal: AbortSignal }): Response => {
    context.signal.addEventListener("abort", aborted.give);
    return new Response(body, { headers: { ...SSE, ...headers } });
  };
  return Object.assign(handler, {
    aborted: aborted.given,
    say: (...words: string[]) =>
      controller.enqueue(new TextEncoder().encode(words.map((word) => `data: ${word}\n\n`).join(""))),
    end: () => controller.close(),
    break: () => controller.error(new Error("the model broke")),
  });
}

export const says = (text: string) => (): Response => new Response(text, { headers: SSE });

/** Reads a body bit by bit. */
export function listen(response: Response) {
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  let text = "";
  return {
    /** All that has come, once it holds `part`, or else at the end. A body that breaks ends with `: end cut`. */
    async until(part?: string): Promise<string> {
      const hasPart = () => part && text.includes(part);
      try {
        for (let read; !hasPart() && !(read = await reader.read()).done;) text += read.value;
      } catch {
        text += ": end cut\n";
      }
      return text;
    },
    leave: () => reader.cancel(),
  };
}

export const runOf = (text: string): string => /^: resumable (\w+)\n\n/.exec(text)![1]!;

/** The data of each event, and then the end comment. */
export const gist = (text: string): string[] =>
  Array.from(text.matchAll(/^(?:data:|: end) (.*)$/gm), ([, line]) => line!);
