//! kcc's AMD back end.
