// The chunks from which the SDK builds a message again. It empties the message at a replay's `start`, and a turn that
// goes on after a tool's approval streams only what it adds.

/** The SDK's `UIMessageChunk`, or a part of its `UIMessage`. Their fields differ between its releases. */
export interface Chunk {
  type: string;
  [field: string]: unknown;
}

export interface Message {
  id: string;
  role: string;
  metadata?: unknown;
  parts: Chunk[];
}

export function chunksOfParts({ parts }: Message): Chunk[] {
  return parts.flatMap((part, index) => {
    if (part.type === "step-start") return [{ type: "start-step" }];
    if (part.type === "text" || part.type === "reasoning") return chunksOfText(part, `earlier-${index}`);
    // Files, sources and data are streamed as they are kept.
    return part.type === "dynamic-tool" || part.type.startsWith("tool-") ? chunksOfTool(part) : [{ ...part }];
  });
}

function chunksOfText({ type, text, state, ...fields }: Chunk, spareId: string): Chunk[] {
  // A reasoning part keeps its chunks' id, and an end needs one that is not `undefined`.
  const id = fields.id ?? spareId;
  const steps = state === "streaming" ? ["start", "delta"] : ["start", "delta", "end"];
  return steps.map((step) => ({ ...fields, type: `${type}-${step}`, id, delta: text }));
}

function chunksOfTool(part: Chunk): Chunk[] {
  const { type, state, toolCallId, input, providerExecuted } = part;
  const dynamic = type === "dynamic-tool";
  const call = {
    toolCallId,
    toolName: dynamic ? part.toolName : type.slice("tool-".length),
    dynamic,
    providerExecuted,
  };
  const { title, toolMetadata, callProviderMetadata: providerMetadata } = part;
  const start = { ...call, type: "tool-input-start", title, toolMetadata, providerMetadata };
  if (state === "input-streaming") {
    return [start, { type: "tool-input-delta", toolCallId, inputTextDelta: part.rawInput ?? "" }];
  }
  // `tool-input-available` would make the page run the tool again. This is the only other chunk that sets the input.
  const chunks = [
    start,
    { ...call, type: state === "input-available" ? "tool-input-available" : "tool-input-error", input },
  ];
  const { output, preliminary, errorText, resultProviderMetadata } = part;
  const result = { type: `tool-${state}`, toolCallId, providerMetadata: resultProviderMetadata };
  const results = String(state).startsWith("output-") ? [{ ...result, output, preliminary, errorText }] : [];
  return [...chunks, ...chunksOfApproval(part), ...results];
}

function chunksOfApproval({ toolCallId, approval }: Chunk): Chunk[] {
  if (!approval) return [];
  const {
    id: approvalId,
    approved,
    reason,
    requestReason,
    descriptor,
    ...fields
  } = approval as Record<string, unknown>;
  const request = { ...fields, toolCallId, approvalId, approvalDescriptor: descriptor, reason: requestReason };
  const response = approved === undefined ? [] : [{ type: "tool-approval-response", approvalId, approved, reason }];
  return [{ ...request, type: "tool-approval-request" }, ...response];
}
