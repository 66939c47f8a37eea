//! kcc's NVIDIA back end.
