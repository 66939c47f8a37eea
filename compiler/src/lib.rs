//! A compiler for a Python-like GPU kernel language.
