// Each provider's own SDK follows a job on a mock. The client must make the same requests, and come to the same end.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import Anthropic from "@anthropic-ai/sdk";
import { createHttpPoller } from "@azure/core-lro";
import { GoogleGenAI } from "@google/genai";
import OpenAI from "openai";
import { ResilientFetch } from "resilient-fetch";
import { quick, reply, serve } from "../support/server.mjs";
import { PROVIDERS, serveJob, VEO } from "./providers.mjs";

const client = new ResilientFetch(quick);
const lineOf = ({ method, url }) => `${method} ${url.replace("?stream=false", "")}`;
const google = (baseUrl, options) =>
  new GoogleGenAI({ apiKey: "k", ...options, httpOptions: { baseUrl, apiVersion: "v1beta", ...options?.httpOptions } });

describe("the requests that an SDK makes", { concurrency: true }, () => {
  const followers = {
    async "Anthropic's batches"(baseURL) {
      const { batches } = new Anthropic({ apiKey: "k", baseURL }).messages;
      return (await batches.retrieve((await batches.create({ requests: [] })).id)).processing_status === "ended";
    },
    async "OpenAI's fine-tuning"(url) {
      const { jobs } = new OpenAI({ apiKey: "k", baseURL: `${url}/v1` }).fineTuning;
      return (await jobs.retrieve((await jobs.create({ model: "m", training_file: "f" })).id)).status === "succeeded";
    },
    async "Gemini's batches"(url) {
      const { batches } = google(url);
      const { name } = await batches.create({ model: "m", src: "files/f" });
      return (await batches.get({ name })).state === "JOB_STATE_SUCCEEDED";
    },
    async "Gemini's interactions"(url) {
      const { interactions } = google(url);
      const { id } = await interactions.create({ model: "m", input: "a cat", background: true });
      return (await interactions.get(id)).status === "completed";
    },
    async Vertex(url) {
      const { models, operations } = google(url, { vertexai: true, httpOptions: { apiVersion: "v1" } });
      const operation = await models.generateVideos({ model: VEO, source: { prompt: "a cat" } });
      return (await operations.getVideosOperation({ operation })).response.generatedVideos.length === 1;
    },
  };
  for (const [name, follow] of Object.entries(followers)) {
    test(name, async (t) => {
      const provider = PROVIDERS[name];
      const [theirs, ours] = [await serveJob(t, provider, provider.done), await serveJob(t, provider, provider.done)];
      assert.equal(await follow(theirs.url), true);
      assert.equal((await client.send(ours.start, { method: "POST", poll: true })).state, "succeeded");
      assert.deepEqual(ours.calls.map(lineOf), theirs.calls.map(lineOf));
    });
  }
});

describe("Azure, as @azure/core-lro follows it", { concurrency: true }, () => {
  const status = (word, fields, headers) => reply(200, { status: word, ...fields }, headers);
  const resource = (provisioningState, code = 200) => reply(code, { properties: { provisioningState } });
  const monitored = (headers) => reply(202, {}, { "azure-asyncoperation": "/monitor", ...headers });
  const result = reply(200, { picture: "a cat" });
  const scripts = {
    "a PUT with a monitor": ["PUT", monitored(), status("InProgress"), status("Succeeded"), resource("Succeeded")],
    "a PUT with none": ["PUT", resource("Creating", 201), resource("Updating"), resource("Succeeded")],
    "a PUT that is done at once": ["PUT", resource("Succeeded")],
    "a PUT that fails": ["PUT", resource("Creating", 201), resource("Failed")],
    "a PATCH": ["PATCH", monitored(), status("Succeeded"), result],
    "a DELETE": ["DELETE", monitored({ location: "/gone" }), status("Succeeded")],
    "a POST with a Location": [
      "POST",
      monitored({ location: "/result" }),
      reply(202, { status: "Running" }, { location: "/result" }),
      status("Succeeded"),
      result,
    ],
    "a POST with none": ["POST", monitored(), status("Succeeded", { result: "a cat" })],
    "a resourceLocation": ["POST", monitored(), status("Succeeded", { resourceLocation: "/made" }), result],
    "a monitor that moves": [
      "POST",
      monitored(),
      status("Running", {}, { "operation-location": "/moved" }),
      status("Succeeded"),
    ],
    "a Location that moves": ["POST", reply(202, {}, { location: "/1" }), reply(202, {}, { location: "/2" }), result],
    "a partial success": ["POST", monitored({ location: "/result" }), status("partiallySucceeded"), result],
    "a failed validation": ["POST", monitored(), status("ValidationFailed")],
    "a cancellation": ["POST", monitored(), status("Canceled")],
  };

  /** The body of the result, or `undefined` if the job failed. */
  function byCoreLro(origin, method) {
    async function request(path, init) {
      const url = new URL(path, origin).href;
      const response = await fetch(url, init);
      const [body, headers] = [await response.json(), Object.fromEntries(response.headers)];
      return {
        flatResponse: body,
        rawResponse: { statusCode: response.status, headers, body, request: { url, ...init } },
      };
    }
    const operation = {
      sendInitialRequest: () => request("/thing", { method }),
      sendPollRequest: (path) => request(path, { method: "GET" }),
    };
    return createHttpPoller(operation, { intervalInMs: 1 })
      .pollUntilDone()
      .catch(() => undefined);
  }

  for (const [name, [method, ...script]] of Object.entries(scripts)) {
    test(name, async (t) => {
      const [theirs, ours] = [await serve(t, ...script), await serve(t, ...script)];
      const expected = await byCoreLro(theirs.url, method);
      const { state, reason, response } = await client.send(`${ours.url}/thing`, { method, poll: true });
      assert.equal(theirs.calls.length, script.length);
      assert.deepEqual(ours.calls.map(lineOf), theirs.calls.map(lineOf));
      assert.equal(state, expected ? "succeeded" : "unknown");
      if (!expected) return;
      assert.deepEqual(await response.json(), expected);
      assert.equal(reason, name === "a partial success" ? "incomplete" : undefined);
    });
  }
});
