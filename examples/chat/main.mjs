import { remoteModel, scriptedModel } from "./models.mjs";
import { startChat } from "./server.mjs";

const { OPENAI_BASE_URL: baseUrl, OPENAI_MODEL: model, OPENAI_API_KEY: key, PORT: port } = process.env;
const { url } = await startChat(baseUrl ? remoteModel({ baseUrl, model, key }) : scriptedModel(), Number(port || 0));
console.log(`The chat is at ${url}, with ${baseUrl ? "the model at OPENAI_BASE_URL" : "a scripted model"}.`);
