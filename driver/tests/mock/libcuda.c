/* A stand-in for NVIDIA's driver library, with two GPUs that take only PTX and run nothing.
 *
 * It is compiled against the real cuda.h, logs each launch, and enforces the driver's rules about contexts,
 * dynamic shared memory, early launches and graph capture. Tests steer it through the mock_ functions. */
#define _GNU_SOURCE
#include <cuda.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { DEVICES = 2, MAX_SHARED = 227 * 1024, MAX_PARAMETERS = 512 };

struct CUctx_st {
    CUdevice device;
};

struct CUmod_st {
    CUcontext context;
    char *text;
    uint64_t *report;
    CUfunction functions;
};

struct CUfunc_st {
    CUfunction next;
    CUmodule module;
    char *name;
    int count, sizes[MAX_PARAMETERS], max_dynamic_shared, waits;
};

static struct CUctx_st contexts[DEVICES] = {{0}, {1}};
static __thread CUcontext current;
static __thread CUstreamCaptureMode capture_mode;
static _Atomic(CUstream) captured;
static atomic_long live, launches, early_launches;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static char log_text[1 << 16];
static size_t log_length;
static uint64_t next_fault[3], next_record[16], next_record_length;

/* ---- For tests ---- */

/* How many allocations, modules, streams, events and pools there are. */
long mock_live(void) { return live; }
long mock_launches(void) { return launches; }
long mock_early_launches(void) { return early_launches; }

/* A line for each launch since the last call: entry, device, stream, grid, block, shared bytes, parameters. */
const char *mock_take_log(void) {
    log_text[log_length] = 0;
    log_length = 0;
    return log_text;
}

/* Makes the next launch fault, or print, as device code would. */
void mock_fault(uint64_t site, uint64_t first, uint64_t second) {
    memcpy(next_fault, (uint64_t[]){site + 1, first, second}, sizeof next_fault);
}

void mock_print(const uint64_t *record, uint64_t length) {
    memcpy(next_record, record, 8 * (next_record_length = length));
}

/* ---- The driver ---- */

#define REQUIRE(condition, error) \
    if (!(condition)) return CUDA_ERROR_##error
#define IN_CONTEXT REQUIRE(current, INVALID_CONTEXT)
#define NOT_FOR_CAPTURE \
    IN_CONTEXT;         \
    REQUIRE(!captured || capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED, STREAM_CAPTURE_UNSUPPORTED)
#define DONE(effect) return (void)(effect), CUDA_SUCCESS

static CUresult make(void *handle, size_t bytes) {
    REQUIRE(bytes > 0, INVALID_VALUE);
    void *memory = bytes < 1ull << 32 ? aligned_alloc(256, (bytes + 255) & -256) : NULL;
    REQUIRE(memory, OUT_OF_MEMORY);
    *(void **)handle = memset(memory, 0xcd, bytes);
    DONE(live++);
}

static CUresult drop(void *memory) {
    IN_CONTEXT;
    free(memory);
    DONE(live--);
}

CUresult cuInit(unsigned flags) { DONE(0); }
CUresult cuGetErrorName(CUresult code, const char **name) { DONE(*name = "CUDA_ERROR_MOCK"); }
CUresult cuGetErrorString(CUresult code, const char **text) { DONE(*text = "the mock refused"); }
CUresult cuDeviceGetCount(int *count) { DONE(*count = DEVICES); }
CUresult cuDeviceGet(CUdevice *device, int ordinal) { REQUIRE(ordinal < DEVICES, INVALID_DEVICE); DONE(*device = ordinal); }
CUresult cuDeviceGetName(char *name, int length, CUdevice device) { DONE(snprintf(name, length, "Mock GPU")); }
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) { DONE(*bytes = 1ull << 32); }

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
    switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: DONE(*value = 9);
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: DONE(*value = 0);
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: DONE(*value = 32);
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: DONE(*value = 4);
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: DONE(*value = MAX_SHARED);
    default: return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { DONE(*context = &contexts[device]); }
CUresult cuDevicePrimaryCtxRelease(CUdevice device) { DONE(0); }
CUresult cuCtxGetCurrent(CUcontext *context) { DONE(*context = current); }
CUresult cuCtxSetCurrent(CUcontext context) { DONE(current = context); }
CUresult cuCtxGetDevice(CUdevice *device) { IN_CONTEXT; DONE(*device = current->device); }
CUresult cuCtxGetId(CUcontext context, unsigned long long *id) { IN_CONTEXT; DONE(*id = current->device + 1); }
CUresult cuCtxSynchronize(void) { IN_CONTEXT; REQUIRE(!captured, STREAM_CAPTURE_UNSUPPORTED); DONE(0); }

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) { NOT_FOR_CAPTURE; return make(address, bytes); }
CUresult cuMemGetInfo(size_t *left, size_t *total) { IN_CONTEXT; DONE((*left = 1ull << 31, *total = 1ull << 32)); }
CUresult cuMemFree(CUdeviceptr address) { NOT_FOR_CAPTURE; return drop((void *)address); }
CUresult cuMemHostAlloc(void **pointer, size_t bytes, unsigned flags) { NOT_FOR_CAPTURE; return make(pointer, bytes); }
CUresult cuMemHostGetDevicePointer(CUdeviceptr *address, void *pointer, unsigned flags) { DONE(*address = (CUdeviceptr)pointer); }
CUresult cuMemFreeHost(void *pointer) { NOT_FOR_CAPTURE; return drop(pointer); }
CUresult cuMemPoolDestroy(CUmemoryPool pool) { return drop(pool); }
CUresult cuMemAllocFromPoolAsync(CUdeviceptr *address, size_t bytes, CUmemoryPool pool, CUstream stream) { IN_CONTEXT; return make(address, bytes); }
CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) { return drop((void *)address); }
CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t bytes, CUstream stream) { IN_CONTEXT; DONE(memset((void *)to, value, bytes)); }
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) { IN_CONTEXT; DONE(memcpy((void *)to, from, bytes)); }
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) { IN_CONTEXT; DONE(memcpy(to, (void *)from, bytes)); }
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) { IN_CONTEXT; DONE(memcpy((void *)to, (void *)from, bytes)); }

/* All memory is the first GPU's. */
CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    REQUIRE(attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL && address, INVALID_VALUE);
    DONE(*(int *)value = 0);
}

CUresult cuMemPoolCreate(CUmemoryPool *pool, const CUmemPoolProps *properties) {
    NOT_FOR_CAPTURE;
    CUmemPoolProps wanted;
    memset(&wanted, 0, sizeof wanted);
    wanted.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    wanted.location = (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, current->device};
    REQUIRE(memcmp(properties, &wanted, sizeof wanted) == 0, INVALID_VALUE);
    return make(pool, 1);
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    REQUIRE(attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, INVALID_VALUE);
    DONE(0);
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) { IN_CONTEXT; return make(stream, 1); }
CUresult cuStreamDestroy(CUstream stream) { return drop(stream); }
CUresult cuStreamSynchronize(CUstream stream) { NOT_FOR_CAPTURE; REQUIRE(!stream || stream != captured, STREAM_CAPTURE_UNSUPPORTED); DONE(0); }
CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) { IN_CONTEXT; DONE(0); }
CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) { DONE(captured = stream); }
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) { DONE(captured = NULL); }
CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status) { DONE(*status = stream && stream == captured); }
CUresult cuEventCreate(CUevent *event, unsigned flags) { IN_CONTEXT; return make(event, 1); }
CUresult cuEventDestroy(CUevent event) { return drop(event); }
CUresult cuEventRecord(CUevent event, CUstream stream) { IN_CONTEXT; DONE(0); }
CUresult cuEventSynchronize(CUevent event) { DONE(0); }
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) { DONE(*milliseconds = 1); }

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode *mode) {
    CUstreamCaptureMode old = capture_mode;
    capture_mode = *mode;
    DONE(*mode = old);
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values) {
    NOT_FOR_CAPTURE;
    REQUIRE(count == 2 && options[0] == CU_JIT_ERROR_LOG_BUFFER && options[1] == CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, INVALID_VALUE);
    const char *target = strstr(image, ".target sm_");
    if (!target || atoi(target + strlen(".target sm_")) > 90) {
        snprintf(values[0], (size_t)values[1], "this is not PTX for sm_90");
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    }
    make(module, sizeof **module);
    DONE(**module = ((struct CUmod_st){current, strdup(image), NULL, NULL}));
}

CUresult cuModuleUnload(CUmodule module) {
    for (CUfunction function = module->functions, next; function; function = next) {
        next = function->next;
        free(function->name);
        free(function);
    }
    free(module->text);
    return drop(module);
}

CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *bytes, CUmodule module, const char *name) {
    REQUIRE(strcmp(name, "kcc_report") == 0 && strstr(module->text, name), NOT_FOUND);
    DONE(*address = (CUdeviceptr)&module->report);
}

/* The size of `.param .u64 .ptr name` or of `.param .align 4 .b8 name[12]`. */
static int parameter_size(const char *text) {
    int bits = 8, length = 1;
    if (sscanf(text, ".param .align %*d .b8 %*[^[][%d]", &length) != 1) sscanf(text, ".param .%*c%d", &bits);
    return length * bits / 8;
}

CUresult cuModuleGetFunction(CUfunction *found, CUmodule module, const char *name) {
    char head[1024];
    snprintf(head, sizeof head, ".entry %s(", name);
    const char *at = strstr(module->text, head);
    REQUIRE(at, NOT_FOUND);
    CUfunction function = calloc(1, sizeof *function);
    *function = (struct CUfunc_st){module->functions, module, strdup(name), .max_dynamic_shared = 48 * 1024};
    const char *wait = strstr(at, "griddepcontrol.wait"), *next = strstr(at + 1, ".entry");
    function->waits = wait && (!next || wait < next);
    for (const char *end = strchr(at, ')'); (at = strstr(at + 1, ".param")) && at < end;)
        function->sizes[function->count++] = parameter_size(at);
    DONE(*found = module->functions = function);
}

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
    if (attribute == CU_FUNC_ATTRIBUTE_PTX_VERSION) DONE(*value = atoi(strstr(function->module->text, ".target sm_") + 11));
    REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK || attribute == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, INVALID_VALUE);
    DONE(*value = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0);
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute, int value) {
    REQUIRE(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES && value <= MAX_SHARED, INVALID_VALUE);
    DONE(function->max_dynamic_shared = value);
}

/* The header's words are: claimed, the fault record's address, used, capacity. */
static void report(uint64_t *header) {
    if (next_fault[0] && !header[0]++) memcpy((void *)header[1], next_fault, sizeof next_fault);
    if (next_record_length) memcpy(header + 4 + header[2], next_record, 8 * next_record_length);
    header[2] += next_record_length;
    next_fault[0] = next_record_length = 0;
}

#define LOG(...) (log_length += (size_t)sprintf(log_text + log_length, __VA_ARGS__))

CUresult cuLaunchKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                        unsigned bz, unsigned shared, CUstream stream, void **parameters, void **extra) {
    REQUIRE(current == function->module->context, INVALID_HANDLE);
    REQUIRE(gx && gy && gz && bx * by * bz - 1 < 1024 && shared <= (unsigned)function->max_dynamic_shared, INVALID_VALUE);
    pthread_mutex_lock(&lock);
    if (log_length < sizeof log_text / 2) {
        LOG("%s %d %lu %u,%u,%u %u,%u,%u %u", function->name, current->device, (unsigned long)stream, gx, gy, gz, bx, by, bz, shared);
        for (int at = 0; at < function->count; at++)
            for (int byte = 0; byte < function->sizes[at]; byte++)
                LOG(byte ? "%02x" : " %02x", ((unsigned char *)parameters[at])[byte]);
        LOG("\n");
    }
    if (function->module->report) report(function->module->report);
    pthread_mutex_unlock(&lock);
    DONE(launches++);
}

CUresult cuDriverGetVersion(int *version) { DONE(*version = 13000); }

CUresult cuLaunchKernelEx(const CUlaunchConfig *to, CUfunction function, void **parameters, void **extra) {
    REQUIRE(to->numAttrs == 1 && to->attrs->id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION, INVALID_VALUE);
    REQUIRE(to->attrs->value.programmaticStreamSerializationAllowed == 1 && function->waits, INVALID_VALUE);
    early_launches++;
    return cuLaunchKernel(function, to->gridDimX, to->gridDimY, to->gridDimZ, to->blockDimX, to->blockDimY, to->blockDimZ,
                          to->sharedMemBytes, to->hStream, parameters, extra);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
                                   unsigned bz, unsigned shared, CUstream stream, void **params) {
    REQUIRE(gx * gy * gz <= 1000, COOPERATIVE_LAUNCH_TOO_LARGE);
    return cuLaunchKernel(function, gx, gy, gz, bx, by, bz, shared, stream, params, NULL);
}
