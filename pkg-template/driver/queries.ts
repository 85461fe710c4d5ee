import { textOf } from "../core/codecs.js";
import type * as Bindings from "../generated/client.js";
import type { CallbackName } from "../types/events.js";
import type { Classification, ClientOptions, PollOptions } from "../types/options.js";
import { isRequest } from "./arguments.js";
import { packRewritten } from "./request-init.js";
import { attempt, type Blame, blamed, handled, ignore } from "./callbacks.js";
import type { Caller } from "./caller.js";
import type { Exchange } from "./exchange.js";
import { bytesOf } from "./feed.js";
import { type HeaderMap, linesOfMap, readHeaders } from "./headers.js";
import type { Job } from "./job.js";
import { type BodyListener, fingerprintForLedger, prepare, prepareAtOnce } from "./prepare.js";
import { probe } from "./probe.js";
import { hasBody, withBody } from "./response.js";

interface Call extends Job {
  readonly reports: Caller;
  track(request: number, purpose: Bindings.Purpose, controller: AbortController, response: Promise<Response>): Exchange;
  exchange(request: number): Exchange;
  readonly bodyListener: BodyListener;
}

/** Puts the policy's questions to the caller's functions and body. */
export class Queries implements Bindings.Queries {
  /** Stops the reading of the request's body. */
  bodyReading: AbortController | undefined;
  /** Stops the latest probe. */
  probing: AbortController | undefined;
  fallback: Response | undefined;
  pollResult: Response | undefined;
  readonly #rewritten = new Map<number, Request>();
  readonly #call: Call;
  readonly #options: ClientOptions;

  constructor(call: Call) {
    this.#call = call;
    this.#options = call.given.options;
  }

  /** The owner is asked last, so that headers which came after a change of login are not taken for the earlier one's. */
  identify(question: Bindings.Identify): ReturnType<Bindings.Queries["identify"]> {
    return ask(async () => {
      const { jobId, hooks } = this.#call;
      const { headersFor: url } = question;
      const source = url === undefined ? undefined : (hooks?.headers ?? this.#options.headers);
      let hasReadUrl = false;
      const request = {
        jobId,
        get url(): string {
          hasReadUrl = true;
          return url!;
        },
      };
      const askHeaders = async (): Promise<HeaderMap> =>
        readHeaders(typeof source === "function" ? await source(request) : source);
      const headers = await blamed(askHeaders, this.#blame("headers"));
      const { owner: whoIsIt } = this.#options;
      const askOwner = async (): Promise<string | undefined> => readOwner(await whoIsIt?.());
      const owner = question.owner ? await blamed(askOwner, this.#blame("owner")) : undefined;
      return { owner, headerLines: linesOfMap(headers), hasReadUrl };
    });
  }

  prepare(preparation: Bindings.Preparation): Bindings.Prepared | Promise<Bindings.Prepared> {
    const { given } = this.#call;
    const prepared = prepareAtOnce(given, preparation);
    if (prepared) return prepared;
    const { signal } = (this.bodyReading = new AbortController());
    const preparing = prepare(given, preparation, signal, this.#call.bodyListener);
    // An abort makes a `DOMException`, whose stack is costly.
    preparing.then(() => (this.bodyReading = undefined), ignore);
    return preparing;
  }

  probe(origin: string): Promise<void> {
    this.probing?.abort();
    return handled(probe(origin, this.#options, (this.probing = new AbortController()).signal));
  }

  rewrite(request: number, endpoint: number, { input, init }: Bindings.Packed): Promise<string> {
    return ask(async () => {
      const rewritten = await this.#options.endpoints![endpoint]!.rewrite!(new Request(input, init));
      if (!isRequest(rewritten) || rewritten.bodyUsed || rewritten.body?.locked) {
        throw new TypeError("rewrite must give a Request whose body is unread");
      }
      this.#rewritten.set(request, rewritten);
      return rewritten.url;
    }, this.#blame("rewrite"));
  }

  takeRewritten(request: number): Bindings.Packed {
    const rewritten = this.#rewritten.get(request)!;
    this.#rewritten.delete(request);
    return packRewritten(this.#call.given, rewritten);
  }

  consult(question: object): Promise<unknown> {
    return ask(async () => this.#options.fleet!(question), this.#blame("fleet"));
  }

  gate(purpose: Bindings.Purpose, snapshot: Bindings.Snapshot): Promise<boolean> {
    return ask(async () => this.#call.hooks!.gate!(purpose, snapshot));
  }

  lookUp(request: number, key: string, controller: AbortController): ReturnType<Bindings.Queries["lookUp"]> {
    return ask(async () => {
      const { lookup } = this.#options;
      const callLookup = async (): Promise<{ state: string; response: Response | undefined }> => {
        if (typeof lookup !== "function") throw new TypeError();
        const { state, response } = await lookup({ jobId: this.#call.jobId, key, signal: controller.signal });
        // The function may have read the body to find the state.
        return { state: `${state}`, response: response?.bodyUsed ? withBody(response, null) : response };
      };
      // A rejection that follows the client's own abort is no fault of the function's.
      const answer = blamed(callLookup, (error) => controller.signal.aborted || this.#blame("lookup")(error));
      const arrival = answer.then(({ response }) => response ?? Promise.reject());
      const { received } = this.#call.track(request, "lookup", controller, arrival);
      const { state, response } = await answer;
      return { state, received: response ? await received : undefined };
    });
  }

  fingerprint(url: string): Promise<string> {
    return handled(fingerprintForLedger(this.#call.given, url));
  }

  inspect({ request, json, classify, poll }: Bindings.Inspection): ReturnType<Bindings.Queries["inspect"]> {
    return ask(
      async () => {
        const { held, response } = this.#call.exchange(request);
        const bytes = bytesOf(held);
        const copy = (): Response => withBody(response!, hasBody(response!) ? bytes : null);
        let classification: object | undefined = classify
          ? await attempt(() => this.#classify(copy()), this.#blame("classify"))
          : undefined;
        if (poll)
          classification = {
            ...classification,
            poll: await attempt(() => this.#askPoll(poll, copy()), this.#blame(`poll.${poll}`)),
          };
        return { json: json ? parseJson(bytes) : undefined, classification };
      },
      (error) => this.#call.observers.reportClientError(error),
    );
  }

  fallBack(failed: Bindings.Outcome): Promise<boolean> {
    return ask(async () => {
      const response = await this.#options.fallback!(this.#call.reports.preview(failed));
      // A cached response can serve many jobs, so each gets a copy.
      this.fallback = response?.clone();
      return this.fallback !== undefined;
    }, this.#blame("fallback"));
  }

  #blame(callback: CallbackName): Blame {
    return this.#call.observers.blame(callback);
  }

  async #askPoll(question: Bindings.PollFunction, copy: Response): Promise<object> {
    const { url, read } = this.#options.poll as PollOptions;
    if (question === "url" && typeof url === "function") {
      const given = await url(copy);
      return { url: given instanceof URL ? given.href : given };
    }
    const { state, progress, response } = await read!(copy);
    // The function may have read the body to find the state, and then the poll's own serves.
    this.pollResult = response === copy || response?.bodyUsed ? undefined : response;
    return { state, progress, hasResponse: this.pollResult !== undefined };
  }

  async #classify(copy: Response): Promise<Classification> {
    const { reason, retry, applied } = (await this.#options.classify!(copy)) ?? {};
    return { reason, retry, applied };
  }
}

function ask<Result>(work: () => Promise<Result>, blame?: Blame): Promise<Result> {
  return handled(blame ? blamed(work, blame) : work());
}

/** Every object would read as the same user. */
function readOwner(given: unknown): string | undefined {
  if (given === undefined || given === null || given === "") return undefined;
  if (typeof given === "string" || typeof given === "number" || typeof given === "bigint") return `${given}`;
  throw new TypeError("owner must give a string, a number or nothing");
}

/** A body that is not JSON is given as text. */
function parseJson(bytes: Uint8Array): unknown {
  const text = textOf(bytes);
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
