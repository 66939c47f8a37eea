//! Executes kcc's IR with GPU semantics and finds races.
