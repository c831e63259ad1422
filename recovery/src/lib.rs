//! CCF's recovery decision protocol.
