/* Launches kernels on an AMD GPU through the generated launcher, on a HIP stream.
 *
 *   kcc build ../kernels.k --target native --emit c
 *   cc -I. main.c kernels.c -L$ROCM_PATH/lib -lamdhip64
 */
#include <stdio.h>
#include <stdlib.h>

#include "kernels.h"

/* From hip/hip_runtime_api.h, so that this builds where only HIP's runtime is installed. */
int hipMalloc(void **address, size_t bytes);
int hipMemcpyHtoD(void *to, const void *from, size_t bytes);
int hipMemcpyDtoH(void *to, void *from, size_t bytes);
int hipStreamCreate(void **stream);

#define REQUIRE(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))
#define KCC(call) ((call) == KCC_OK ? (void)0 : fail(__LINE__, kernels_last_error()))

enum { COUNT = 1000 };

static void fail(int line, const char *what) {
    fprintf(stderr, "main.c:%d: %s\n", line, what);
    exit(1);
}

static void *upload(const void *data, size_t bytes) {
    void *address;
    REQUIRE(hipMalloc(&address, bytes) == 0 && hipMemcpyHtoD(address, data, bytes) == 0);
    return address;
}

int main(void) {
    void *stream;
    REQUIRE(hipStreamCreate(&stream) == 0);
    float host[COUNT];
    for (int i = 0; i < COUNT; i++) host[i] = (float)i;
    kcc_const_f32_1d x = kcc_const_f32_1d_of(upload(host, sizeof host), COUNT);
    kcc_f32_1d y = kcc_f32_1d_of(upload(host, sizeof host), COUNT);

    int32_t past_the_end = COUNT;
    kcc_const_i32_1d index = kcc_const_i32_1d_of(upload(&past_the_end, sizeof past_the_end), 1);
    KCC(kernels_gather(stream, kcc_shape_1d(1, 64), x, index, kcc_f32_1d_of(upload(host, sizeof *host), 1)));
    REQUIRE(kernels_synchronize(stream) == KCC_FAULT);
    printf("fault: %s\n", kernels_last_error());

    KCC(kernels_saxpy(stream, kcc_shape_1d(4, 256), 2.0f, x, y));
    KCC(kernels_synchronize(stream));
    REQUIRE(hipMemcpyDtoH(host, y.data, sizeof host) == 0);
    for (int i = 0; i < COUNT; i++) REQUIRE(host[i] == 3.0f * i);
    printf("saxpy: y[%d] = %g\n", COUNT - 1, host[COUNT - 1]);

    KCC(kernels_normalise(stream, x, y));
    KCC(kernels_synchronize(stream));
    REQUIRE(hipMemcpyDtoH(host, y.data, sizeof host) == 0);
    for (int i = 0; i < COUNT; i++) REQUIRE(host[i] == (float)i / (COUNT - 1));
    printf("normalise: y[%d] = %g\n", COUNT - 1, host[COUNT - 1]);
    KCC(kernels_unload());
    return 0;
}
