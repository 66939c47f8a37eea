/* Launches a kernel with the driver API alone, by the raw ABI.
 *
 *   kcc build ../kernels.k --target native --emit cubin
 *   cc -I$CUDA_HOME/include main.c -lcuda && ./a.out kernels.cubin
 */
#include <cuda.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { COUNT = 1000 };

static void check(CUresult result) {
    const char *text = "unknown error";
    if (result == CUDA_SUCCESS) return;
    cuGetErrorString(result, &text);
    fprintf(stderr, "%s\n", text);
    exit(1);
}

int main(int argc, char **argv) {
    CUdevice device;
    CUcontext context;
    CUmodule module;
    CUfunction saxpy;
    check(cuInit(0));
    check(cuDeviceGet(&device, 0));
    check(cuDevicePrimaryCtxRetain(&context, device));
    check(cuCtxSetCurrent(context));
    check(cuModuleLoad(&module, argc > 1 ? argv[1] : "kernels.cubin"));
    check(cuModuleGetFunction(&saxpy, module, "saxpy"));

    float host[COUNT];
    for (int i = 0; i < COUNT; i++) host[i] = (float)i;
    CUdeviceptr x, y;
    check(cuMemAlloc(&x, sizeof host));
    check(cuMemAlloc(&y, sizeof host));
    check(cuMemcpyHtoD(x, host, sizeof host));
    check(cuMemcpyHtoD(y, host, sizeof host));

    /* saxpy(a: f32, x: f32[n], y: f32[n]). Each array is its pointer, its extent and its stride. */
    float a = 2;
    int64_t extent = COUNT, stride = 1;
    void *parameters[] = {&a, &x, &extent, &stride, &y, &extent, &stride};
    check(cuLaunchKernel(saxpy, 4, 1, 1, 256, 1, 1, 0, NULL, parameters, NULL));

    check(cuMemcpyDtoH(host, y, sizeof host));
    int wrong = 0;
    for (int i = 0; i < COUNT; i++) wrong += host[i] != 3.0f * i;
    printf("saxpy: y[%d] = %g, %d wrong\n", COUNT - 1, host[COUNT - 1], wrong);
    return wrong != 0;
}
