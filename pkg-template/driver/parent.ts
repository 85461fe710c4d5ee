import { callerMistake } from "../core/mistake.js";

type Parent = Pick<Request, "headers" | "signal">;

interface Socket {
  readonly destroyed: boolean;
  once(event: "close", listener: () => void): unknown;
}

/** One listener serves all the requests of a connection. */
const closings = new WeakMap<Socket, AbortSignal>();

/** A `Request` as it is, and Node's `IncomingMessage` in that shape. */
export function parentOf(given: unknown): Parent | undefined {
  const { headers, socket } = (given ?? {}) as { headers?: Headers; socket?: Socket };
  if (given === undefined || typeof headers?.get === "function") return given as Parent | undefined;
  if (!headers || !socket?.once) throw callerMistake('option "parent" must be a Request or an IncomingMessage');
  // Node aborts the message's own signal as soon as its body has been read.
  if (!closings.has(socket)) {
    const controller = new AbortController();
    closings.set(socket, controller.signal);
    if (socket.destroyed) controller.abort();
    socket.once("close", () => controller.abort());
  }
  // Under `resumable.express` a handler's calls end with its run, and not with its first reader.
  const ofRun = (given as { res?: { locals?: { signal?: unknown } } }).res?.locals?.signal;
  const signal = ofRun instanceof AbortSignal ? ofRun : closings.get(socket)!;
  // `Headers` would refuse the pseudo-headers of HTTP/2.
  return { headers: new Map(Object.entries(headers)) as unknown as Headers, signal };
}
