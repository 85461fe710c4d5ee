// The Vercel AI SDK's `ChatTransport`. The types are the parts that it uses, so that the package loads without the SDK.

import { callerMistake } from "../core/mistake.js";
import { ignore } from "../driver/callbacks.js";
import type { ResilientFetch } from "../index.js";
import type { RunInit } from "../types/options.js";
import type { EventStream, Outcome } from "../types/status.js";
import { type Chunks, chunksOf } from "./chunks.js";
import { UnfinishedTurn } from "./turns.js";

/** What the SDK's own transport posts. */
export interface ChatTurn {
  id: string;
  messages: unknown[];
  trigger: string;
  messageId: string | undefined;
}

/** Any other option is a call's, such as `headers`, `credentials`, `deadlineMs` or `onStatus`. */
export interface ChatTransportOptions extends Omit<RunInit, "jobId" | "signal" | "resumable"> {
  /** The URL of a `resumable` route. Default `/api/chat`. */
  api?: string | URL | undefined;
  /** More fields to post, or a function that makes the whole body from the usual one. */
  body?: Record<string, unknown> | ((turn: ChatTurn) => object | PromiseLike<object>) | undefined;
}

interface ChatRequest {
  chatId: string;
  abortSignal?: AbortSignal | undefined;
  headers?: HeadersInit | undefined;
  body?: object | undefined;
}

export interface ChatTransport {
  readonly resumeStreamIsReplay: true;
  sendMessages(request: ChatRequest & Omit<ChatTurn, "id">): Promise<Chunks>;
  reconnectToStream(request: ChatRequest): Promise<Chunks | null>;
  /** Ends the generation of the chat's unfinished turn, if it has one. `chat.stop()` only stops listening. */
  stop(chatId: string): Promise<Outcome | undefined>;
}

/** After these the run may still be going, or be whole on the server. */
const WORTH_RESUMING: unknown[] = ["network", "timeout", "incomplete", "circuit_open", "auth"];

/** For `useChat({ transport, resume: true })`. Each turn is one resumable job. */
export function chatTransport(
  client: Pick<ResilientFetch, "stream" | "attach" | "stop">,
  { api = "/api/chat", body, ...defaults }: ChatTransportOptions = {},
): ChatTransport {
  if (typeof client?.attach !== "function") throw callerMistake("chatTransport's first argument must be a client");
  const turnOf = (chatId: string): UnfinishedTurn => new UnfinishedTurn(`${api}`, chatId);
  /** A turn's own headers may be what the route knows its user by, so its stop needs them too. */
  const turnHeaders = new Map<string, ChatRequest["headers"]>();

  function initFor(jobId: string, { headers: own, abortSignal }: Partial<ChatRequest>): RunInit & { headers: Headers } {
    const headers = new Headers(defaults.headers);
    new Headers(own).forEach((value, name) => headers.set(name, value));
    return { ...defaults, jobId, headers, signal: abortSignal ?? null };
  }

  function forget(turn: UnfinishedTurn, jobId: string): void {
    turn.forget(jobId);
    turnHeaders.delete(jobId);
  }

  function follow(stream: EventStream, jobId: string, request: ChatRequest): Promise<Chunks> {
    turnHeaders.set(jobId, request.headers);
    const turn = turnOf(request.chatId);
    return chunksOf(stream, request.abortSignal, ({ state, reason }) => {
      if (state !== "failed" || !WORTH_RESUMING.includes(reason)) forget(turn, jobId);
    });
  }

  async function stop(chatId: string): Promise<Outcome | undefined> {
    const turn = turnOf(chatId);
    const { jobId } = turn;
    if (jobId === undefined) return undefined;
    const init = initFor(jobId, { headers: turnHeaders.get(jobId) });
    const outcome = await client.stop(api, { ...init, onStatus: ignore });
    if (outcome.state === "succeeded") forget(turn, jobId);
    return outcome;
  }

  return {
    resumeStreamIsReplay: true,
    stop,
    async sendMessages(request) {
      const { chatId, messages, trigger, messageId } = request;
      const usual = { ...request.body, id: chatId, messages, trigger, messageId };
      const json = JSON.stringify(typeof body === "function" ? await body(usual) : { ...body, ...usual });
      // Nothing could resume the turn that this one replaces.
      stop(chatId).catch(ignore);
      const init = initFor(newId(), request);
      if (!init.headers.has("content-type")) init.headers.set("content-type", "application/json");
      const stream = client.stream(api, { ...init, method: "POST", body: json, effect: "generate", resumable: true });
      turnOf(chatId).keep(init.jobId);
      return follow(stream, init.jobId, request);
    },
    async reconnectToStream(request) {
      const { jobId } = turnOf(request.chatId);
      if (jobId === undefined) return null;
      const stream = client.attach(api, initFor(jobId, request));
      try {
        return await follow(stream, jobId, request);
      } catch (error) {
        // It never arrived, or has expired.
        if ((await stream.outcome).reason === "not_found") return null;
        throw error;
      }
    },
  };
}

/** `crypto.randomUUID` is missing from a page that is not served over HTTPS. */
function newId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
