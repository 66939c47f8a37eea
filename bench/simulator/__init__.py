"""Times kcc's cpu device, with every check on, against Numba's CUDA simulator."""
