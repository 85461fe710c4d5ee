import { startPlayground } from "./server.mjs";

const { url } = await startPlayground(Number(process.env.PORT || 0));
console.log(`\nThe playground is at ${url}. Press Ctrl+C to stop.`);
