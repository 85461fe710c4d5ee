import { remoteModel, scriptedModel } from "./models.mjs";
import { startChat } from "./server.mjs";

const { OPENAI_BASE_URL: baseUrl, OPENAI_MODEL: model, OPENAI_API_KEY: key, PORT: port } = process.env;
try {
  const { url } = await startChat(baseUrl ? remoteModel({ baseUrl, model, key }) : scriptedModel(), Number(port || 0));
  console.log(`The chat is at ${url}, with ${baseUrl ? "the model at OPENAI_BASE_URL" : "a scripted model"}.`);
} catch (error) {
  const why = error.code === "EADDRINUSE" ? `port ${port} is in use. Set PORT to another, or unset it.` : error.message;
  console.error(`The chat could not start: ${why}`);
  process.exitCode = 1;
}
