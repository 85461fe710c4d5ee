export { type ChatError, chatError } from "./ai/errors.js";
export { type ChatTransport, chatTransport, type ChatTransportOptions, type ChatTurn } from "./ai/transport.js";
