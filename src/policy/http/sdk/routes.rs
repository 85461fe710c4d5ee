//! Inference routes. `/api/chat` or `/responses` may be an app's own write, so the body must agree with the path.

use crate::policy::base::Substring;

struct Route {
    /// The path ends with one of these,
    ends: &'static [&'static str],
    /// or has this inside, where a model's name follows.
    holds: Option<&'static str>,
    /// The body has all the fields of one of these. Each is a list with spaces between.
    bodies: &'static [&'static str],
}

const fn route(ends: &'static [&'static str], bodies: &'static [&'static str]) -> Route {
    Route { ends, holds: None, bodies }
}

/// No app would choose these paths, so they suffice where the body cannot be seen yet.
const UNMISTAKABLE: &[Route] = &[
    route(&["/chat/completions", "/agents/completions"], &["messages"]),
    route(
        &[":generateContent", ":streamGenerateContent", ":countTokens"],
        &["contents", "generateContentRequest"],
    ),
    route(&[":embedContent", ":batchEmbedContents"], &["content", "requests"]),
    route(&[":rawPredict", ":streamRawPredict"], &["messages", "prompt"]),
];

const OTHERS: &[Route] = &[
    route(&["/completions", "/v1/complete", "/api/generate", "/v1/generate"], &["model prompt"]),
    route(
        &["/responses", "/responses/compact"],
        &["model input", "model prompt", "model previous_response_id", "model conversation"],
    ),
    route(&["/embeddings", "/api/embed", "/moderations"], &["model input", "model prompt"]),
    // `/threads/{id}/messages` stores a message, so Anthropic's route is matched with its version.
    route(&["/v1/messages", "/count_tokens", "/api/chat", "/v2/chat"], &["model messages"]),
    route(&["/v1/chat"], &["model message"]),
    route(&["/v1/embed", "/v2/embed"], &["model texts", "model inputs", "model images"]),
    route(&["/v1/rerank", "/v2/rerank"], &["query documents"]),
    route(&["/v1/ocr"], &["model document"]),
    route(&["/v1/classifications", "/v1/classify"], &["model input", "model inputs"]),
    route(&["/images/generations", "/images/edits", "/images/variations"], &["prompt", "image"]),
    route(&["/audio/speech"], &["model input"]),
    route(&["/audio/transcriptions", "/audio/translations"], &["model file"]),
    route(&["/interactions"], &["model input", "agent input"]),
    route(&[":predict"], &["instances"]),
    Route {
        ends: &["/converse", "/converse-stream", "/invoke", "/invoke-with-response-stream"],
        holds: Some("/model/"),
        bodies: &["messages", "prompt", "inputText", "texts"],
    },
    Route { ends: &[""], holds: Some("/ai/run/"), bodies: &["messages", "prompt", "text", "input", "audio"] },
    // Vercel's gateway names the model in a header.
    Route {
        ends: &["-model"],
        holds: Some("/ai/"),
        bodies: &["prompt", "values", "text", "audio", "documents"],
    },
];

impl Route {
    fn has_path(&self, path: &str) -> bool {
        self.ends.iter().any(|end| path.ends_with(end)) && self.holds.is_none_or(|part| path.holds(part))
    }

    fn has_body(&self, fields: &[String]) -> bool {
        self.bodies.iter().any(|body| body.split(' ').all(|name| fields.iter().any(|field| field == name)))
    }
}

/// By the path alone.
pub fn is_inference_route(path: &str) -> bool {
    UNMISTAKABLE.iter().chain(OTHERS).any(|route| route.has_path(path))
}

/// `fields` are the body's own, or `None` if it has not been read.
pub fn is_inference(path: &str, fields: Option<&[String]>) -> bool {
    match fields {
        Some(fields) => {
            UNMISTAKABLE.iter().chain(OTHERS).any(|route| route.has_path(path) && route.has_body(fields))
        }
        None => UNMISTAKABLE.iter().any(|route| route.has_path(path)),
    }
}
