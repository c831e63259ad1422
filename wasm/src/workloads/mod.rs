//! What clients ask of a program, and what is judged.

mod answers;
mod broadcast;
mod echo;
mod lin_kv;
pub(crate) mod membership;
pub(crate) mod server;
