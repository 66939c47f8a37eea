"""Blurs a Dask array, a chunk at a time, in worker processes.

The kernel reaches the workers by pickle. They share the cache on disk, so a chunk's code is compiled once. With
several GPUs, start the workers with dask-cuda's `LocalCUDACluster`, which gives each its own.
"""

import dask.array as da
import numpy as np
from dask.distributed import Client

import kcc


@kcc.loops
def blur(x, out):
    for i in range(1, x.shape[0] - 1):
        for j in range(x.shape[1]):
            out[i, j] = (x[i - 1, j] + x[i, j] + x[i + 1, j]) / 3


def blur_chunk(chunk):
    out = np.zeros_like(chunk)
    blur(chunk, out)
    return out


if __name__ == "__main__":
    image = np.random.default_rng(0).random((256, 128))
    chunks = da.from_array(image, chunks=64)
    with Client(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ):
        blurred = chunks.map_overlap(
            blur_chunk, depth=(1, 0), boundary="periodic", meta=image[:0, :0]
        ).compute()
    np.testing.assert_allclose(
        blurred, (np.roll(image, 1, 0) + image + np.roll(image, -1, 0)) / 3
    )
    print("the result agrees with NumPy")
