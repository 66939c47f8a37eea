/* Uses the launchers of kernels.k on the stand-in driver. The first argument names what to try. */
#include <cuda.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kernels.h"

long mock_live(void), mock_launches(void);
const char *mock_take_log(void);
void mock_fault(uint64_t site, uint64_t first, uint64_t second);
void mock_print(const uint64_t *record, uint64_t length);

static float *const low = (float *)0x10000, *const high = (float *)0x20000;

static void show(int status) {
    const char *text = status ? kernels_last_error() : mock_take_log();
    printf("%d %.*s\n", status, (int)strcspn(text, "\n"), text);
}

static int scale(void *stream, kcc_shape shape, int64_t stride) {
    kcc_const_f32_1d x = {low, {8}, {stride}};
    return kernels_scale(stream, shape, x, kcc_f32_1d_of(high, 8));
}

static int scale_once(void *stream) {
    return scale(stream, kcc_shape_1d(1, 32), 1);
}

static void values(void) {
    kernels_Body body = {true, 1.0, {{0, 0, 2}}};
    kcc_c64 z = {1, -2};
    show(kernels_mixed(NULL, kcc_shape_2d(2, 3, 4, 5), true, -3, z, body, low, kcc_f32_2d_of(high, 2, 3)));
}

static void variants(void) {
    show(scale(NULL, kcc_shape_1d(1, 256), 1));
    show(scale(NULL, kcc_shape_1d(1, 256), -2));
    show(scale(NULL, kcc_shape_1d(0, 256), 1));
}

static void refusals(void) {
    kcc_shape one = kcc_shape_1d(1, 1), greedy = {{1, 1, 1}, {1, 1, 1}, 1 << 20};
    kcc_f32_1d out = kcc_f32_1d_of(high, 8);
    kcc_f32_2d transposed = {high, {3, 2}, {1, 3}};
    kernels_Body body = {0};
    kcc_c64 z = {0, 0};
    show(scale(NULL, kcc_shape_1d(1, 2048), 1));
    show(scale(NULL, greedy, 1));
    show(kernels_scale(NULL, one, kcc_const_f32_1d_of(low, 9), out));
    show(kernels_scale(NULL, one, kcc_const_f32_1d_of(low, -1), out));
    show(kernels_scale(NULL, one, kcc_const_f32_1d_of(NULL, 8), out));
    show(kernels_scale(NULL, one, kcc_const_f32_1d_of((float *)0x10001, 8), out));
    show(kernels_mixed(NULL, one, true, 0, z, body, low, transposed));
}

/* The arguments are a site, and the words of a printed record. */
static void reports(char **words) {
    uint64_t site = strtoull(*words++, NULL, 0), record[16], length = 0;
    while (*words) record[length++] = strtoull(*words++, NULL, 0);
    for (int round = 0; round < 2; round++) {
        mock_fault(site, 7 + round, 3);
        mock_print(record, length);
        scale_once(NULL);
        int status = kernels_synchronize(NULL);
        const kcc_fault *fault = kernels_last_fault();
        printf("%d %s %d %d %d\n", status, fault->file, fault->line, (int)fault->values[0], (int)fault->values[1]);
        printf("%d\n", kernels_synchronize(NULL));
    }
}

static void unheard(uint64_t site) {
    mock_fault(site, 7, 3);
    for (int round = 0; round < 3; round++) show(scale_once(NULL));
}

static void contexts(void) {
    for (int device = 0; device < 4; device++) {
        CUcontext context;
        cuDevicePrimaryCtxRetain(&context, device % 2);
        cuCtxSetCurrent(context);
        show(scale_once(NULL));
        if (device >= 2) kernels_unload();
    }
    printf("%ld live\n", mock_live());
}

static void capture(void) {
    CUcontext context;
    CUstream stream;
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    cuStreamCreate(&stream, 0);
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    show(scale_once(stream));
    CUdeviceptr address;
    printf("%s\n", cuMemAlloc(&address, 1) ? "the capture mode is restored" : "the capture mode is lost");
}

static void *work(void *unused) {
    for (int i = 0; i < 100000; i++) scale_once(NULL);
    return unused;
}

static void threads(void) {
    pthread_t all[8];
    for (int i = 0; i < 8; i++) pthread_create(&all[i], NULL, work, NULL);
    for (int i = 0; i < 8; i++) pthread_join(all[i], NULL);
    kernels_unload();
    printf("%ld launches, %ld live\n", mock_launches(), mock_live());
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    if (!strcmp(argv[1], "values")) values();
    if (!strcmp(argv[1], "variants")) variants();
    if (!strcmp(argv[1], "refusals")) refusals();
    if (!strcmp(argv[1], "reports")) reports(argv + 2);
    if (!strcmp(argv[1], "unheard")) unheard(strtoull(argv[2], NULL, 0));
    if (!strcmp(argv[1], "contexts")) contexts();
    if (!strcmp(argv[1], "capture")) capture();
    if (!strcmp(argv[1], "threads")) threads();
    return 0;
}
