//! The lowering of kcc's IR to LLVM that every target shares.
