"""What kernels use of `cupyx`."""

from kcc import rsqrt
