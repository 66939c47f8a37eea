/* ---- The vendor's library, opened on first use so that the program starts without it ---- */

typedef struct {
    int type, handle_types, location_type, device;
    void *security;
    char reserved[64];
} kcc_pool_properties;

/* A field, its function under CUDA and under HIP, and the parameters that they share. */
#define KCC_FUNCTIONS(X)                                                                                    \
    X(init, cuInit, hipInit, (unsigned))                                                                    \
    X(error_text, cuGetErrorString, hipDrvGetErrorString, (int, const char **))                             \
    X(current_device, cuCtxGetDevice, hipGetDevice, (int *))                                                \
    X(device_attribute, cuDeviceGetAttribute, hipDeviceGetAttribute, (int *, int, int))                     \
    X(wait_for_all, cuCtxSynchronize, hipDeviceSynchronize, (void))                                         \
    X(capture_mode, cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode, (int *))         \
    X(capture_status, cuStreamIsCapturing, hipStreamIsCapturing, (void *, int *))                           \
    X(create_stream, cuStreamCreate, hipStreamCreateWithFlags, (void **, unsigned))                         \
    X(destroy_stream, cuStreamDestroy_v2, hipStreamDestroy, (void *))                                       \
    X(wait, cuStreamSynchronize, hipStreamSynchronize, (void *))                                            \
    X(load, cuModuleLoadDataEx, hipModuleLoadDataEx, (void **, const void *, unsigned, int *, void **))     \
    X(unload, cuModuleUnload, hipModuleUnload, (void *))                                                    \
    X(function, cuModuleGetFunction, hipModuleGetFunction, (void **, void *, const char *))                 \
    X(global, cuModuleGetGlobal_v2, hipModuleGetGlobal, (uint64_t *, size_t *, void *, const char *))       \
    X(function_attribute, cuFuncGetAttribute, hipFuncGetAttribute, (int *, int, void *))                    \
    X(allocate, cuMemAlloc_v2, hipMalloc, (uint64_t *, size_t))                                             \
    X(release, cuMemFree_v2, hipFree, (uint64_t))                                                           \
    X(allocate_host, cuMemHostAlloc, hipHostMalloc, (void **, size_t, unsigned))                            \
    X(map_host, cuMemHostGetDevicePointer_v2, hipHostGetDevicePointer, (uint64_t *, void *, unsigned))      \
    X(release_host, cuMemFreeHost, hipHostFree, (void *))                                                   \
    X(write, cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, (uint64_t, const void *, size_t, void *))            \
    X(read, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, (void *, uint64_t, size_t, void *))                   \
    X(fill, cuMemsetD8Async, hipMemsetD8Async, (uint64_t, unsigned char, size_t, void *))                   \
    X(create_pool, cuMemPoolCreate, hipMemPoolCreate, (void **, const kcc_pool_properties *))               \
    X(set_pool, cuMemPoolSetAttribute, hipMemPoolSetAttribute, (void *, int, void *))                       \
    X(destroy_pool, cuMemPoolDestroy, hipMemPoolDestroy, (void *))                                          \
    X(borrow, cuMemAllocFromPoolAsync, hipMallocFromPoolAsync, (uint64_t *, size_t, void *, void *))        \
    X(give_back, cuMemFreeAsync, hipFreeAsync, (uint64_t, void *))                                          \
    X(launch, cuLaunchKernel, hipModuleLaunchKernel,                                                        \
      (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **, void **)) \
    X(launch_together, cuLaunchCooperativeKernel, hipModuleLaunchCooperativeKernel,                         \
      (void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, void *, void **))      \
    KCC_OWN_FUNCTIONS(X)

/* The values of the vendors' constants. */
enum {
    KCC_VENDOR_OUT_OF_MEMORY = 2,
    KCC_NON_BLOCKING = 1,
    KCC_CAPTURE_RELAXED = 2,
    KCC_HOST_MAPPED = KCC_HIP ? 0x40000002 : 2,
    KCC_DEVICE_MAX_SHARED = KCC_HIP ? 74 : 97,
    KCC_FUNCTION_MAX_THREADS = 0,
    KCC_FUNCTION_SHARED = 1,
    KCC_FUNCTION_TARGET = 5,
    KCC_FUNCTION_MAX_DYNAMIC_SHARED = 8,
    KCC_LAUNCH_EARLY = 6,
    KCC_JIT_LOG = 5,
    KCC_JIT_LOG_SIZE = 6,
    KCC_POOL_PINNED = 1,
    KCC_POOL_ON_DEVICE = 1,
    KCC_POOL_RELEASE_THRESHOLD = 4
};

#if KCC_HIP
static const char *const kcc_libraries[] = {"libamdhip64.so.7", "libamdhip64.so.6", NULL};
#define KCC_SYMBOL(cuda, hip) #hip
#define KCC_OWN_FUNCTIONS(X) X(clear_error, , hipGetLastError, (void))
#else
static const char *const kcc_libraries[] = {"libcuda.so.1", NULL};
#define KCC_SYMBOL(cuda, hip) #cuda

/* CUlaunchConfig. An attribute is nine words: its number, then its value. */
typedef struct {
    unsigned grid[3], block[3], shared_bytes;
    void *stream;
    const uint64_t *attributes;
    unsigned attribute_count;
} kcc_launch_config;

#define KCC_OWN_FUNCTIONS(X)                                          \
    X(version, cuDriverGetVersion, , (int *))                         \
    X(launch_with, cuLaunchKernelEx, , (const kcc_launch_config *, void *, void **, void **)) \
    X(device, cuDeviceGet, , (int *, int))                            \
    X(primary_context, cuDevicePrimaryCtxRetain, , (void **, int))    \
    X(get_context, cuCtxGetCurrent, , (void **))                      \
    X(set_context, cuCtxSetCurrent, , (void *))                       \
    X(context_id, cuCtxGetId, , (void *, unsigned long long *))       \
    X(set_function_attribute, cuFuncSetAttribute, , (void *, int, int))
#endif

static struct {
#define KCC_FIELD(field, cuda, hip, parameters) int(*field) parameters;
    KCC_FUNCTIONS(KCC_FIELD)
} kcc_driver;

/* Guards loading, the list of contexts and the printer. */
static pthread_mutex_t kcc_lock = PTHREAD_MUTEX_INITIALIZER;
static bool kcc_driver_ready;

__attribute__((cold)) static int kcc_fail_in_driver(int status, const char *action, int code) {
    const char *text = NULL;
    kcc_driver.error_text(code, &text);
    return kcc_fail(status, "%s failed: %s (error %d)", action, text ? text : "unknown error", code);
}

static inline int kcc_check(const char *action, int code) {
    if (code == 0) return KCC_OK;
    return kcc_fail_in_driver(code == KCC_VENDOR_OUT_OF_MEMORY ? KCC_OUT_OF_MEMORY : KCC_DRIVER_ERROR, action, code);
}

static int kcc_resolve(void *library, const char *name, void *field) {
    void *function = dlsym(library, name);
    if (!function) return kcc_fail(KCC_NO_DEVICE, "the GPU driver is too old: it has no %s", name);
    memcpy(field, &function, sizeof function);
    return KCC_OK;
}

static int kcc_open_driver(void) {
    void *library = NULL;
    /* The version that the program already uses comes first, since its streams are that one's. */
    for (int fresh = 0; fresh < 2; fresh++)
        for (const char *const *name = kcc_libraries; *name && !library; name++)
            library = dlopen(*name, fresh ? RTLD_NOW : RTLD_NOW | RTLD_NOLOAD);
    if (!library) return kcc_fail(KCC_NO_DEVICE, "the GPU driver could not be loaded (%s)", dlerror());
#define KCC_RESOLVE(field, cuda, hip, parameters) \
    KCC_TRY(kcc_resolve(library, KCC_SYMBOL(cuda, hip), &kcc_driver.field));
    KCC_FUNCTIONS(KCC_RESOLVE)
    int code = kcc_driver.init(0);
    if (code != 0) return kcc_fail_in_driver(KCC_NO_DEVICE, "starting the GPU driver", code);
    __atomic_store_n(&kcc_driver_ready, true, __ATOMIC_RELEASE);
    return KCC_OK;
}

static inline int kcc_start_driver(void) {
    if (__atomic_load_n(&kcc_driver_ready, __ATOMIC_ACQUIRE)) return KCC_OK;
    pthread_mutex_lock(&kcc_lock);
    int status = kcc_driver_ready ? (int)KCC_OK : kcc_open_driver();
    pthread_mutex_unlock(&kcc_lock);
    return status;
}

#if KCC_HIP
/* HIP has one context for each device. */
static inline int kcc_context_id(unsigned long long *id) {
    int device = 0;
    KCC_TRY(kcc_check("finding the current device", kcc_driver.current_device(&device)));
    *id = (unsigned long long)device;
    return KCC_OK;
}
#else
static int kcc_enter_primary_context(void) {
    void *context;
    int device;
    KCC_TRY(kcc_check("finding the CUDA context", kcc_driver.get_context(&context)));
    if (context) return KCC_OK;
    KCC_TRY(kcc_check("finding a GPU", kcc_driver.device(&device, 0)));
    KCC_TRY(kcc_check("creating a CUDA context", kcc_driver.primary_context(&context, device)));
    return kcc_check("entering the CUDA context", kcc_driver.set_context(context));
}

/* Unlike a context's handle, its id is never used again. */
static inline int kcc_context_id(unsigned long long *id) {
    if (kcc_driver.context_id(NULL, id) == 0) return KCC_OK;
    KCC_TRY(kcc_enter_primary_context());
    return kcc_check("finding the CUDA context", kcc_driver.context_id(NULL, id));
}
#endif
