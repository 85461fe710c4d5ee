//! The decisions behind `resumable`. One request's [`producer`] runs the handler and writes its events to the ledger in
//! batches. Every other request is a [`visit`], which reads them from there. They meet only in a [`record`].

pub mod log;
pub mod producer;
pub mod record;
pub mod settings;
pub mod transcript;
pub mod visit;
pub mod wire;
