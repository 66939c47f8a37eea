// Mixes kcc kernels with the CUDA runtime and cuBLAS on one stream, then replays them all in a CUDA graph.
#include <cublas_v2.h>
#include <cuda_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <numeric>

#include "kernels.h"

namespace {

constexpr int count = 1000, replays = 5;
constexpr size_t bytes = count * sizeof(float);

void require(bool condition, const char* message) {
    if (condition) return;
    std::fprintf(stderr, "%s\n", message);
    std::exit(1);
}

void check(cudaError_t status) { require(status == cudaSuccess, cudaGetErrorString(status)); }
void check(cublasStatus_t status) { require(status == CUBLAS_STATUS_SUCCESS, cublasGetStatusString(status)); }
void check(int status) { require(status == KCC_OK, kernels_last_error()); }

// Queues y = 2 * (y + 3 * x) and z = y / max(y), and a copy of both to the host. z follows y in memory.
void step(cudaStream_t stream, cublasHandle_t blas, const float* x, float* y, float* host) {
    const float two = 2;
    check(kernels_saxpy(stream, kcc_shape_1d(4, 256), 3, kcc_const_f32_1d_of(x, count), kcc_f32_1d_of(y, count)));
    check(cublasSscal(blas, count, &two, y, 1));
    check(kernels_normalise(stream, kcc_const_f32_1d_of(y, count), kcc_f32_1d_of(y + count, count)));
    check(cudaMemcpyAsync(host, y, 2 * bytes, cudaMemcpyDeviceToHost, stream));
}

}  // namespace

int main() {
    cudaStream_t stream;
    cublasHandle_t blas;
    check(cudaStreamCreate(&stream));
    check(cublasCreate(&blas));
    check(cublasSetStream(blas, stream));

    float *x, *y, *host;
    check(cudaMalloc(&x, bytes));
    check(cudaMalloc(&y, 2 * bytes));
    check(cudaMallocHost(&host, 2 * bytes));
    std::iota(host, host + count, 0.0f);
    check(cudaMemcpyAsync(x, host, bytes, cudaMemcpyHostToDevice, stream));
    check(cudaMemsetAsync(y, 0, bytes, stream));

    // The kernel's first launch, which loads its code, may be a captured one.
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    step(stream, blas, x, y, host);
    check(cudaStreamEndCapture(stream, &graph));
    check(cudaGraphInstantiate(&replay, graph, 0));

    step(stream, blas, x, y, host);
    float factor = 6;
    for (int round = 0; round < replays; round++) {
        check(cudaGraphLaunch(replay, stream));
        factor = 2 * (factor + 3);
    }
    check(kernels_synchronize(stream));

    for (int i = 0; i < count; i++) {
        require(host[i] == factor * i, "y is wrong");
        require(host[count + i] == host[i] / host[count - 1], "z is wrong");
    }
    std::printf("one step and %d replays: y[%d] = %g\n", replays, count - 1, host[count - 1]);
}
