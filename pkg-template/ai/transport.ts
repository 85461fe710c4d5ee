// The Vercel AI SDK's `ChatTransport`. The types are the parts that it uses, so that the package loads without the SDK.

import { callerMistake } from "../core/mistake.js";
import { ignore } from "../driver/callbacks.js";
import type { ResilientFetch } from "../index.js";
import type { RunInit } from "../types/options.js";
import type { EventStream, Outcome } from "../types/status.js";
import { type Chunks, chunksOf } from "./chunks.js";
import type { Message } from "./message.js";
import { type Turn, UnfinishedTurn } from "./turns.js";

/** What the SDK's own transport posts. */
export interface ChatTurn {
  id: string;
  messages: unknown[];
  trigger: string;
  messageId: string | undefined;
}

/** A value, a promise of one, or a function that is asked each time. */
type Resolvable<Value> = Value | PromiseLike<Value> | (() => Value | PromiseLike<Value>);

/** Any other option is a call's, such as `deadlineMs` or `onStatus`. */
export interface ChatTransportOptions extends Omit<
  RunInit,
  "jobId" | "signal" | "resumable" | "headers" | "credentials"
> {
  /** The URL of a `resumable` route. Default `/api/chat`. */
  api?: string | URL | undefined;
  headers?: Resolvable<ChatHeaders | undefined>;
  credentials?: Resolvable<RequestCredentials | undefined>;
  /** More fields to post. A function that takes the usual body gives the whole one. */
  body?:
    | Fields
    | PromiseLike<Fields>
    | ((turn: ChatTurn) => object | undefined | PromiseLike<object | undefined>)
    | undefined;
}

/** As in the SDK, a header that is `undefined` is left out. */
type ChatHeaders = HeadersInit | Record<string, string | undefined>;
// oxlint-disable-next-line no-explicit-any -- unlike `unknown`, it takes an interface; unlike `object`, it types a function
type Fields = Record<string, any>;

interface ChatRequest {
  chatId: string;
  abortSignal?: AbortSignal | undefined;
  headers?: ChatHeaders | undefined;
  body?: object | undefined;
}

type SendRequest = ChatRequest & Omit<ChatTurn, "id">;

export interface ChatTransport {
  readonly resumeStreamIsReplay: true;
  sendMessages(request: SendRequest): Promise<Chunks>;
  reconnectToStream(request: ChatRequest): Promise<Chunks | null>;
  /** Ends the generation of the chat's unfinished turn, if it has one. `chat.stop()` only stops listening. */
  stop(chatId: string): Promise<Outcome | undefined>;
}

/** After these the run may still be going, or be whole on the server. */
const WORTH_RESUMING: unknown[] = ["network", "timeout", "incomplete", "circuit_open", "auth"];

/** For `useChat({ transport, resume: true })`. Each turn is one resumable job. */
export function chatTransport(
  client: Pick<ResilientFetch, "stream" | "attach" | "stop">,
  { api = "/api/chat", body, headers, credentials, ...defaults }: ChatTransportOptions = {},
): ChatTransport {
  if (typeof client?.attach !== "function") throw callerMistake("chatTransport's first argument must be a client");
  const turnOf = (chatId: string): UnfinishedTurn => new UnfinishedTurn(`${api}`, chatId);
  /** A turn's own headers may be what the route knows its user by, so its stop needs them too. */
  const turnHeaders = new Map<string, ChatRequest["headers"]>();

  async function initFor(jobId: string, request: Partial<ChatRequest>): Promise<RunInit & { headers: Headers }> {
    const mode = await resolve(credentials);
    const all = joinHeaders(await resolve(headers), request.headers);
    return {
      ...defaults,
      ...(mode && { credentials: mode }),
      jobId,
      headers: all,
      signal: request.abortSignal ?? null,
    };
  }

  async function bodyFor({
    chatId,
    messages,
    trigger,
    messageId,
    body: own,
  }: SendRequest): Promise<object | undefined> {
    const usual = { ...own, id: chatId, messages, trigger, messageId };
    if (typeof body === "function" && body.length > 0) return body(usual);
    return { ...(await (typeof body === "function" ? body(usual) : body)), ...usual };
  }

  function forget(chatId: string, jobId: string): void {
    turnOf(chatId).forget(jobId);
    turnHeaders.delete(jobId);
  }

  function follow(
    stream: EventStream,
    { jobId, earlier }: Turn,
    request: ChatRequest,
    rebuild?: Message,
  ): Promise<Chunks> {
    turnHeaders.set(jobId, request.headers);
    function onEnd({ state, reason }: Outcome): void {
      if (state !== "failed" || !WORTH_RESUMING.includes(reason)) forget(request.chatId, jobId);
    }
    return chunksOf(stream, { signal: request.abortSignal, messageId: earlier?.id ?? jobId, rebuild, onEnd });
  }

  async function stop(chatId: string): Promise<Outcome | undefined> {
    const jobId = turnOf(chatId).get()?.jobId;
    if (jobId === undefined) return undefined;
    const init = await initFor(jobId, { headers: turnHeaders.get(jobId) });
    const outcome = await client.stop(api, { ...init, onStatus: ignore });
    if (outcome.state === "succeeded") forget(chatId, jobId);
    return outcome;
  }

  return {
    resumeStreamIsReplay: true,
    stop,
    async sendMessages(request) {
      const turn = { jobId: newId(), earlier: continuedBy(request) };
      const [json, init] = [JSON.stringify(await bodyFor(request)), await initFor(turn.jobId, request)];
      // Nothing could resume the turn that this one replaces.
      stop(request.chatId).catch(ignore);
      if (!init.headers.has("content-type")) init.headers.set("content-type", "application/json");
      const stream = client.stream(api, { ...init, method: "POST", body: json, effect: "generate", resumable: true });
      turnOf(request.chatId).keep(turn);
      return follow(stream, turn, request);
    },
    async reconnectToStream(request) {
      const turn = turnOf(request.chatId).get();
      if (!turn) return null;
      const stream = client.attach(api, await initFor(turn.jobId, request));
      try {
        return await follow(stream, turn, request, turn.earlier);
      } catch (error) {
        // It never arrived, or has expired.
        if ((await stream.outcome).reason === "not_found") return null;
        throw error;
      }
    },
  };
}

/** The message that the SDK will add this turn's chunks to, as after a tool's approval or result. */
function continuedBy({ messages, trigger, messageId }: SendRequest): Message | undefined {
  const all = messages as Message[];
  const message = (messageId === undefined ? undefined : all.find(({ id }) => id === messageId)) ?? all.at(-1);
  return trigger === "submit-message" && message?.role === "assistant" ? message : undefined;
}

async function resolve<Value>(given: Resolvable<Value>): Promise<Value> {
  return typeof given === "function" ? (given as () => Value)() : given;
}

/** A later header goes over an earlier one. */
function joinHeaders(...sets: (ChatHeaders | undefined)[]): Headers {
  const headers = new Headers();
  for (const set of sets) {
    const entries = set && Symbol.iterator in set ? new Headers(set as HeadersInit) : Object.entries(set ?? {});
    for (const [name, value] of entries) if (value !== undefined && value !== null) headers.set(name, value);
  }
  return headers;
}

/** `crypto.randomUUID` is missing from a page that is not served over HTTPS. */
function newId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
