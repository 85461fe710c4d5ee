import type { Answer } from "../generated/edge.js";
import type { Bytes } from "./bytes.js";

/** `stored` is the body that the ledger kept. */
export function responseOf({ status, headers, body }: Answer, stored?: Bytes): Response {
  switch (body.kind) {
    case "empty":
      return new Response(null, { status, headers });
    case "stored":
      // Workers would otherwise code it a second time.
      return new Response(stored, { status, headers, encodeBody: "manual" } as ResponseInit);
    case "problem":
      return new Response(JSON.stringify({ title: body.title, status, detail: body.detail }), { status, headers });
  }
}
