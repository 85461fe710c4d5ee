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
const azure = (header) => ({
  path: "/analyze",
  accept: linking((at) => reply(202, "", { [header]: at("/operations/1?api-version=2024-11-30") })),
  polled: "/operations/1?api-version=2024-11-30",
  running: reply(200, { id: "1", status: "Running", percentComplete: 40 }),
  progress: 0.4,
  done: reply(200, { id: "1", status: "Succeeded", result: "a cat" }),
  failures: {
    InvalidContent: reply(200, { id: "1", status: "Failed", error: { code: "InvalidContent", message: "Bad." } }),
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
export async function serveJob(t, { path, accept, polled, result }, ...polls) {
  let count = 0;
  const poll = (call, response) => polls[Math.min(count++, polls.length - 1)](call, response);
  const routes = { [polled]: poll, ...result };
  const server = await serve(t, (call, response) =>
    (call.method === "POST" ? accept : (routes[call.url] ?? reply(404)))(call, response),
  );
  return { ...server, start: server.url + path, location: server.url + polled };
}
