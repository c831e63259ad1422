//! Snapshot tests of what Stepwell prints. They are in `tests/`.
