// The same source runs in each runtime.

import { ResilientFetch, toResponse } from "resilient-fetch";

export async function runScenarios({ url, closed, untrusted, codings }) {
  const client = new ResilientFetch({ backoff: { baseMs: 5, maxMs: 20 } });
  const post = { method: "POST", body: "room 1" };
  const ending = (...parts) => client.send(...parts).then(({ state, attempts }) => [state, attempts]);
  const text = async (...parts) => (await client.fetch(...parts)).text();
  const streamed = () => ({ method: "POST", body: new Blob(["room 1"]).stream().pipeThrough(new TransformStream()) });
  const relay = async (coding) => {
    const response = toResponse(await client.send(`${url}/coded/${coding}`));
    return [response.headers.get("content-encoding"), [...new Uint8Array(await response.arrayBuffer())]];
  };
  const request = new Request(`${url}/again`, post);
  const reader = (await client.fetch(url)).body.getReader({ mode: "byob" });
  let byob = "";
  for (let read; !(read = await reader.read(new Uint8Array(4))).done;) byob += new TextDecoder().decode(read.value);
  let iterated = "";
  for await (const chunk of (await client.fetch(`${url}/pieces`)).body) iterated += new TextDecoder().decode(chunk);
  return {
    byob,
    iterated,
    refused: await ending(closed, post),
    moved: await ending(`${url}/moved`, post),
    untrusted: await ending(untrusted, post),
    loop: await ending(`${url}/loop`),
    request: [await text(new Request(`${url}/upload`, post)), await text(request), await request.text()],
    retriedStream: (await text(`${url}/again`, streamed())).slice(0, 6),
    outgrown: await client
      .send(`${url}/again`, { ...streamed(), maxReplayBytes: 2 })
      .then(({ state, stoppedBy }) => [state, stoppedBy]),
    relayed: await Promise.all(codings.map(relay)),
  };
}
