/* Launches kernels through the generated launcher: a plain call, a fault, and eight threads at once.
 *
 *   kcc build ../kernels.k --target native --emit c
 *   cc -I. -I$CUDA_HOME/include main.c kernels.c -lcuda -pthread
 */
#include <cuda.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernels.h"

#define REQUIRE(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))
#define CUDA(call) REQUIRE((call) == CUDA_SUCCESS)
#define KCC(call) ((call) == KCC_OK ? (void)0 : fail(__LINE__, kernels_last_error()))

enum { COUNT = 1000, THREADS = 8, LAUNCHES = 100000 };

static void fail(int line, const char *what) {
    fprintf(stderr, "main.c:%d: %s\n", line, what);
    exit(1);
}

static void *upload(const void *data, size_t bytes) {
    CUdeviceptr address;
    CUDA(cuMemAlloc(&address, bytes));
    CUDA(cuMemcpyHtoD(address, data, bytes));
    return (void *)address;
}

static void add_vectors(void) {
    float host[COUNT];
    for (int i = 0; i < COUNT; i++) host[i] = (float)i;
    const float *x = upload(host, sizeof host);
    float *y = upload(host, sizeof host);

    KCC(kernels_saxpy(NULL, kcc_shape_1d(4, 256), 2.0f, kcc_const_f32_1d_of(x, COUNT), kcc_f32_1d_of(y, COUNT)));
    KCC(kernels_synchronize(NULL));

    CUDA(cuMemcpyDtoH(host, (CUdeviceptr)y, sizeof host));
    for (int i = 0; i < COUNT; i++) REQUIRE(host[i] == 3.0f * i);
    printf("saxpy: y[%d] = %g\n", COUNT - 1, host[COUNT - 1]);

    /* A loop kernel takes no shape. */
    KCC(kernels_normalise(NULL, kcc_const_f32_1d_of(x, COUNT), kcc_f32_1d_of(y, COUNT)));
    CUDA(cuMemcpyDtoH(host, (CUdeviceptr)y, sizeof host));
    for (int i = 0; i < COUNT; i++) REQUIRE(host[i] == (float)i / (COUNT - 1));
    printf("normalise: y[%d] = %g\n", COUNT - 1, host[COUNT - 1]);
}

static void survive_a_fault(void) {
    float values[] = {10, 20, 30}, found[] = {0, 0};
    int32_t bad[] = {1, 7}, good[] = {2, 0};
    kcc_const_f32_1d table = kcc_const_f32_1d_of(upload(values, sizeof values), 3);
    kcc_f32_1d out = kcc_f32_1d_of(upload(found, sizeof found), 2);

    KCC(kernels_gather(NULL, kcc_shape_1d(1, 32), table, kcc_const_i32_1d_of(upload(bad, sizeof bad), 2), out));
    REQUIRE(kernels_synchronize(NULL) == KCC_FAULT);
    const kcc_fault *fault = kernels_last_fault();
    REQUIRE(fault->line == 17 && fault->values[0] == 7 && fault->values[1] == 3);
    printf("fault: %s\n", kernels_last_error());

    KCC(kernels_gather(NULL, kcc_shape_1d(1, 32), table, kcc_const_i32_1d_of(upload(good, sizeof good), 2), out));
    KCC(kernels_synchronize(NULL));
    CUDA(cuMemcpyDtoH(found, (CUdeviceptr)out.data, sizeof found));
    REQUIRE(found[0] == 30 && found[1] == 10);
    printf("next launch: %g %g\n", found[0], found[1]);
}

typedef struct {
    pthread_t thread;
    CUstream stream;
    kcc_u64_1d counts;
    int64_t which, launches;
} worker;

/* A new thread has no current context, so the launcher gives it the primary one. */
static void *work(void *data) {
    const worker *self = data;
    for (int64_t i = 0; i < self->launches; i++)
        KCC(kernels_tally(self->stream, kcc_shape_1d(1, 1), self->counts, self->which));
    KCC(kernels_synchronize(self->stream));
    return NULL;
}

static void run_workers(worker *workers, int64_t launches) {
    for (worker *each = workers; each < workers + THREADS; each++) {
        each->launches = launches;
        REQUIRE(pthread_create(&each->thread, NULL, work, each) == 0);
    }
    for (worker *each = workers; each < workers + THREADS; each++) pthread_join(each->thread, NULL);
}

static long device_bytes_used(void) {
    size_t spare, total;
    CUDA(cuMemGetInfo(&spare, &total));
    return (long)(total - spare);
}

static long heap_bytes_used(void) {
    return (long)(mallinfo2().uordblks + mallinfo2().hblkhd);
}

static void launch_from_threads(void) {
    uint64_t totals[THREADS] = {0};
    kcc_u64_1d counts = kcc_u64_1d_of(upload(totals, sizeof totals), THREADS);
    worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){.counts = counts, .which = i};
        CUDA(cuStreamCreate(&workers[i].stream, CU_STREAM_DEFAULT));
    }

    /* The first round lets the driver grow its own queues. */
    run_workers(workers, LAUNCHES / 10);
    long device = device_bytes_used(), heap = heap_bytes_used();
    run_workers(workers, LAUNCHES);
    device = device_bytes_used() - device;
    heap = heap_bytes_used() - heap;

    CUDA(cuMemcpyDtoH(totals, (CUdeviceptr)counts.data, sizeof totals));
    for (int i = 0; i < THREADS; i++) REQUIRE(totals[i] == LAUNCHES + LAUNCHES / 10);
    printf("%d threads x %d launches: none lost; the device grew by %ld bytes and the heap by %ld\n", THREADS,
           LAUNCHES, device, heap);
    REQUIRE(device <= 0 && heap < THREADS * LAUNCHES);
}

int main(void) {
    /* This also starts the driver and makes the first GPU's primary context current. */
    KCC(kernels_load());
    add_vectors();
    survive_a_fault();
    launch_from_threads();
    KCC(kernels_unload());
    return 0;
}
