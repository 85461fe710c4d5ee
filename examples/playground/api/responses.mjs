/** @type {(status: number, code: string, headers?: HeadersInit) => Response} */
export const refusal = (status, code, headers) => Response.json({ error: { code } }, { status, headers });

/** @type {(data: object) => string} */
export const event = (data) => `data: ${JSON.stringify(data)}\n\n`;

/** @type {(events: ReadableStream<string>) => Response} */
export const eventStream = (events) =>
  new Response(events.pipeThrough(new TextEncoderStream()), { headers: { "content-type": "text/event-stream" } });
