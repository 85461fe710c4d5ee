export { type ChatTransport, chatTransport, type ChatTransportOptions, type ChatTurn } from "./ai/transport.js";
