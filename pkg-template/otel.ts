export { tracing, type TracingOptions } from "./otel/tracing.js";
