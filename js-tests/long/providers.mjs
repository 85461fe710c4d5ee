// Each provider's way of running a long job, written from its own reference.

import { reply, reset, serve } from "../support/server.mjs";

const own = ({ headers }, path) => `http://${headers.host}${path}`;
/** An answer whose body or headers name the server's own URLs. */
const linking = (answer) => (call, response) => answer((path) => own(call, path))(call, response);

const prediction = (status, fields, code = 200) =>
  linking((at) => reply(code, { id: "p1", status, error: null, urls: { get: at("/v1/predictions/p1") }, ...fields }));
const falLinks = (at) => ({
  request_id: "r1",
  status_url: at("/flux/requests/r1/status"),
  response_url: at("/flux/requests/r1"),
});
const fal = (code, fields) => linking((at) => reply(code, { ...falLinks(at), ...fields }));
const background = (status, fields) => reply(200, { id: "resp_1", object: "response", status, error: null, ...fields });
const video = (status, fields) => reply(200, { id: "video_1", object: "video", status, error: null, ...fields });
const operation = (fields) => reply(200, { name: "models/veo/operations/o1", ...fields });
const messageBatch = (processing_status, counts, fields) =>
  reply(200, { id: "msgbatch_1", type: "message_batch", processing_status, request_counts: counts, ...fields });
const geminiBatch = (state, fields, batchStats) =>
  reply(200, { name: "batches/b1", metadata: { state: `BATCH_STATE_${state}`, batchStats }, ...fields });
const tuning = (status, fields) =>
  reply(200, { id: "ftjob-1", object: "fine_tuning.job", status, error: { code: null }, ...fields });
const interaction = (status, fields) => reply(200, { id: "i1", status, ...fields });
const resource = (provisioningState, code = 200) => reply(code, { name: "a cat", properties: { provisioningState } });
export const VEO = "projects/p/locations/l/publishers/google/models/veo";
const vertex = (fields) => reply(200, { name: `${VEO}/operations/o1`, ...fields });
const azure = (header) => ({
  path: "/analyze",
  accept: linking((at) => reply(202, "", { [header]: at("/operations/1?api-version=2024-11-30") })),
  polled: "/operations/1?api-version=2024-11-30",
  running: reply(200, { id: "1", status: "Running", percentComplete: 40 }),
  progress: 0.4,
  done: reply(200, { id: "1", status: "Succeeded", result: "a cat" }),
  failures: {
    InvalidContent: reply(200, { id: "1", status: "Failed", error: { code: "InvalidContent", message: "Bad." } }),
    ValidationFailed: reply(200, { id: "1", status: "ValidationFailed" }),
    Canceled: reply(200, { id: "1", status: "Canceled" }),
  },
});

/** `failures` are by the `providerCode` that each must give. Every result holds "a cat". */
export const PROVIDERS = {
  "RFC 7240": {
    path: "/renders",
    accept: reply(202, "", { location: "renders/1" }),
    polled: "/renders/1",
    running: reply(202),
    done: reply(200, "a cat", { "content-type": "image/png" }),
    failures: { no_film: reply(200, { status: "failed", error: { code: "no_film" } }) },
  },
  "a 303 to the result": {
    path: "/renders",
    accept: reply(202, "", { location: "/queue/1" }),
    polled: "/queue/1",
    running: reply(200, { status: "pending", progress: 0.25 }),
    progress: 0.25,
    done: reply(303, "", { location: "/renders/1" }),
    result: { "/renders/1": reply(200, { status: "pending", title: "a cat" }) },
    failures: { cancelled: reply(200, { status: "cancelled" }) },
  },
  Azure: azure("operation-location"),
  "Azure Resource Manager": azure("azure-asyncoperation"),
  Google: {
    path: "/v1beta/models/veo:predictLongRunning",
    accept: operation(),
    polled: "/v1beta/models/veo/operations/o1",
    running: operation({ metadata: { progressPercent: 40 } }),
    progress: 0.4,
    done: operation({ done: true, response: { video: "a cat" } }),
    failures: {
      3: operation({ done: true, error: { code: 3, message: "Bad prompt." } }),
      1: operation({ done: true, error: { code: 1, message: "Cancelled." } }),
      items_filtered: operation({ done: true, response: { generateVideoResponse: { raiMediaFilteredCount: 1 } } }),
    },
  },
  Replicate: {
    path: "/v1/predictions",
    accept: prediction("starting", {}, 201),
    polled: "/v1/predictions/p1",
    running: prediction("processing", { logs: "  4%|▍   | 2/50\n 40%|████ | 20/50" }),
    progress: 0.4,
    done: prediction("succeeded", { output: ["a cat"] }),
    failures: { failed: prediction("failed", { error: "CUDA out of memory" }), canceled: prediction("canceled") },
  },
  fal: {
    path: "/flux",
    accept: fal(200, { status: "IN_QUEUE", queue_position: 2 }),
    polled: "/flux/requests/r1/status",
    running: fal(202, { status: "IN_PROGRESS" }),
    done: fal(200, { status: "COMPLETED" }),
    result: { "/flux/requests/r1": reply(200, { images: ["a cat"] }) },
    failures: { runner_error: fal(200, { status: "COMPLETED", error: "It broke.", error_type: "runner_error" }) },
  },
  "OpenAI's background mode": {
    path: "/v1/responses",
    accept: background("queued"),
    polled: "/v1/responses/resp_1",
    running: background("in_progress"),
    done: background("completed", { output: ["a cat"] }),
    failures: {
      server_error: background("failed", { error: { code: "server_error", message: "It broke." } }),
      cancelled: background("cancelled"),
    },
  },
  "OpenAI's fine-tuning": {
    path: "/v1/fine_tuning/jobs",
    accept: tuning("validating_files"),
    polled: "/v1/fine_tuning/jobs/ftjob-1",
    running: tuning("running"),
    done: tuning("succeeded", { fine_tuned_model: "a cat" }),
    failures: { invalid_training_file: tuning("failed", { error: { code: "invalid_training_file" } }) },
  },
  "Anthropic's batches": {
    path: "/v1/messages/batches",
    accept: messageBatch("in_progress", { processing: 2 }),
    polled: "/v1/messages/batches/msgbatch_1",
    running: messageBatch("in_progress", { processing: 1, errored: 1 }),
    done: messageBatch("ended", { succeeded: 2, errored: 0 }, { results_url: "a cat" }),
    failures: { items_failed: messageBatch("ended", { succeeded: 0, errored: 1, expired: 1 }) },
  },
  "Gemini's batches": {
    path: "/v1beta/models/m:batchGenerateContent",
    accept: geminiBatch("PENDING"),
    polled: "/v1beta/batches/b1",
    running: geminiBatch("RUNNING"),
    done: geminiBatch("SUCCEEDED", { done: true, response: { responsesFile: "a cat" } }),
    failures: {
      BATCH_STATE_EXPIRED: geminiBatch("EXPIRED", { done: true }),
      items_failed: geminiBatch("SUCCEEDED", { done: true }, { requestCount: "2", failedRequestCount: "2" }),
    },
  },
  "Gemini's interactions": {
    path: "/v1beta/interactions",
    accept: interaction("in_progress", { object: "interaction" }),
    polled: "/v1beta/interactions/i1",
    running: interaction("in_progress"),
    done: interaction("completed", { output_text: "a cat" }),
    failures: { cancelled: interaction("cancelled") },
  },
  "Gemini's uploads": {
    path: "/upload/v1beta/fileSearchStores/s:uploadToFileSearchStore",
    accept: reply(200, { name: "fileSearchStores/s/upload/operations/o1" }),
    polled: "/v1beta/fileSearchStores/s/upload/operations/o1",
    running: reply(200, { name: "fileSearchStores/s/upload/operations/o1" }),
    done: reply(200, { done: true, response: { documentName: "a cat" } }),
    failures: {},
  },
  Vertex: {
    path: `/v1/${VEO}:predictLongRunning`,
    accept: vertex(),
    polled: `/v1/${VEO}:fetchPredictOperation`,
    pollBody: { operationName: `${VEO}/operations/o1` },
    mark: `#operation=${encodeURIComponent(`${VEO}/operations/o1`)}`,
    running: vertex(),
    done: vertex({ done: true, response: { videos: [{ gcsUri: "a cat" }], raiMediaFilteredCount: 0 } }),
    failures: { items_filtered: vertex({ done: true, response: { raiMediaFilteredCount: 1 } }) },
  },
  "a polling_url": {
    path: "/v1/flux",
    accept: linking((at) => reply(200, { id: "f1", polling_url: at("/v1/get_result?id=f1") })),
    polled: "/v1/get_result?id=f1",
    running: reply(200, { id: "f1", status: "Pending", progress: 0.4 }),
    progress: 0.4,
    done: reply(200, { id: "f1", status: "Ready", result: { sample: "a cat" } }),
    failures: { Error: reply(200, { id: "f1", status: "Error" }) },
  },
  "a resource that is being provisioned": {
    path: "/vaults",
    accept: reply(201, { properties: { provisioningState: "Creating" } }, { location: "/vaults/1" }),
    polled: "/vaults/1",
    running: resource("Creating"),
    done: resource("Succeeded"),
    failures: { Failed: resource("Failed") },
  },
  "OpenAI's videos": {
    path: "/v1/videos",
    accept: video("queued", { progress: 0 }),
    polled: "/v1/videos/video_1",
    running: video("in_progress", { progress: 40 }),
    progress: 0.4,
    done: video("completed", { progress: 100, prompt: "a cat" }),
    failures: { moderation_blocked: video("failed", { error: { code: "moderation_blocked", message: "No." } }) },
  },
};

export const TROUBLES = [reply(429, "", { "retry-after": "0.05" }), reset, reply(503)];

/** Answers the provider's polls with `polls` in turn, of which the last answers all the rest. */
export async function serveJob(t, { path, accept, polled, result, pollBody, mark = "" }, ...polls) {
  let count = 0;
  const poll = (call, response) => polls[Math.min(count++, polls.length - 1)](call, response);
  const isPoll = ({ method, url, body, headers }) =>
    url.replace("?stream=false", "") === polled &&
    (pollBody
      ? method === "POST" && headers["content-type"] === "application/json" && `${body}` === JSON.stringify(pollBody)
      : method === "GET");
  const starts = [];
  const server = await serve(t, (call, response) => {
    if (isPoll(call)) return poll(call, response);
    if (call.method === "GET") return (result?.[call.url] ?? reply(404))(call, response);
    starts.push(call);
    accept(call, response);
  });
  return { ...server, starts, start: server.url + path, location: server.url + polled + mark };
}
