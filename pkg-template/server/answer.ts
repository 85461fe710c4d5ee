import type { Answer } from "../generated/edge.js";
import type { Bytes } from "./bytes.js";

/** `stored` is the body that the ledger kept. */
export function bodyOf({ status, body }: Answer, stored?: Bytes): Bytes | string | null {
  switch (body.kind) {
    case "empty":
      return null;
    case "stored":
      return stored ?? null;
    case "problem":
      return JSON.stringify({ title: body.title, status, detail: body.detail, ...body.members });
  }
}

export function responseOf(answer: Answer, stored?: Bytes): Response {
  // Workers would otherwise code a compressed body a second time.
  const init = { status: answer.status, headers: answer.headers, encodeBody: "manual" };
  return new Response(bodyOf(answer, stored), init);
}
