"""Compares kcc's code for gfx942 with HIP C++'s, by running both on the emulator."""
