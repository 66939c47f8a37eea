/* ---- What is loaded in each context ---- */

/* In device memory, followed by `capacity` words for printed records. The code's `kcc_report` points at it. */
typedef struct {
    uint64_t claimed, fault, used, capacity;
} kcc_header;

/* In host memory that the device writes. `site` counts from 1, and is written last. */
typedef struct {
    uint64_t site;
    int64_t values[2];
} kcc_fault_record;

typedef struct {
    void *handle;
    int max_threads, shared_bytes;
    bool starts_early;
} kcc_function;

typedef struct {
    const kcc_program *program;
    void *module;
    kcc_function *functions;
    int max_shared_bytes;
    void *copies; /* A stream of our own, so that a copy neither waits for launches nor disturbs a capture. */
    void *pool;
    uint64_t header;
    kcc_fault_record *fault;
} kcc_resources;

/* The list only grows, so launches read it without a lock. */
typedef struct kcc_context {
    struct kcc_context *next;
    unsigned long long id;
    pthread_mutex_t reporting; /* Held to fetch reports, and to queue a launch that prints. */
    kcc_resources has;
} kcc_context;

#define KCC_VACANT (~0ull)
enum { KCC_PRINT_WORDS = 1 << 20 };

static kcc_context *kcc_contexts;

static int kcc_copy_in(const kcc_resources *has, uint64_t to, const void *from, size_t bytes) {
    KCC_TRY(kcc_check("copying to the device", kcc_driver.write(to, from, bytes, has->copies)));
    return kcc_check("copying to the device", kcc_driver.wait(has->copies));
}

static int kcc_copy_out(const kcc_resources *has, void *to, uint64_t from, size_t bytes) {
    KCC_TRY(kcc_check("copying from the device", kcc_driver.read(to, from, bytes, has->copies)));
    return kcc_check("copying from the device", kcc_driver.wait(has->copies));
}

/* Takes the first image that the driver accepts for this GPU. */
static int kcc_load_module(kcc_resources *has) {
    char reasons[sizeof kcc_error_text] = "";
    kcc_text text = {reasons, sizeof reasons};
    for (const kcc_image *image = kcc_first_image(); image->code; image++) {
        if (image->amd != KCC_HIP) continue;
        char log[512] = "";
        int options[] = {KCC_JIT_LOG, KCC_JIT_LOG_SIZE};
        void *module, *values[] = {log, (void *)(sizeof log - 1)};
        int status = kcc_check(image->label, kcc_driver.load(&module, image->code, 2, options, values));
        if (status == KCC_OK) {
            has->module = module;
            has->program = image->program;
        }
        if (status != KCC_DRIVER_ERROR) return status;
        kcc_append(&text, "\n  %s %s", kcc_error_text, log);
#if KCC_HIP
        kcc_driver.clear_error();
#endif
    }
    return kcc_fail(KCC_NO_DEVICE, "no code here loads on this GPU; add its target to `--target`%s", reasons);
}

static int kcc_load_functions(kcc_resources *has) {
    has->functions = (kcc_function *)calloc(has->program->entry_count + 1, sizeof(kcc_function));
    if (!has->functions) return kcc_fail(KCC_OUT_OF_MEMORY, "out of host memory");
    for (uint32_t index = 0; index < has->program->entry_count; index++) {
        kcc_function *it = &has->functions[index];
        const char *symbol = has->program->entries[index].symbol, *action = "loading a kernel";
        KCC_TRY(kcc_check(action, kcc_driver.function(&it->handle, has->module, symbol)));
        KCC_TRY(kcc_check(action, kcc_driver.function_attribute(&it->max_threads, KCC_FUNCTION_MAX_THREADS, it->handle)));
        KCC_TRY(kcc_check(action, kcc_driver.function_attribute(&it->shared_bytes, KCC_FUNCTION_SHARED, it->handle)));
#if !KCC_HIP
        /* Only a ceiling: without it a launch cannot ask for more than 48 KB. */
        int room = has->max_shared_bytes - it->shared_bytes;
        KCC_TRY(kcc_check(action, kcc_driver.set_function_attribute(it->handle, KCC_FUNCTION_MAX_DYNAMIC_SHARED, room)));
        /* Only code for sm_90 and later waits, and only from CUDA 12.3 on can a graph capture such a launch. */
        int target, driver;
        KCC_TRY(kcc_check(action, kcc_driver.function_attribute(&target, KCC_FUNCTION_TARGET, it->handle)));
        KCC_TRY(kcc_check(action, kcc_driver.version(&driver)));
        it->starts_early = has->program->entries[index].starts_early && target >= 90 && driver >= 12030;
#endif
    }
    return KCC_OK;
}

static int kcc_connect_reports(kcc_resources *has) {
    const char *action = "making room for reports";
    kcc_header header = {0, 0, 0, has->program->prints ? (uint64_t)KCC_PRINT_WORDS : 0};
    uint64_t global;
    size_t size;
    void *fault;
    KCC_TRY(kcc_check(action, kcc_driver.allocate_host(&fault, sizeof(kcc_fault_record), KCC_HOST_MAPPED)));
    has->fault = (kcc_fault_record *)memset(fault, 0, sizeof(kcc_fault_record));
    KCC_TRY(kcc_check(action, kcc_driver.map_host(&header.fault, fault, 0)));
    KCC_TRY(kcc_check(action, kcc_driver.allocate(&has->header, sizeof header + 8 * header.capacity)));
    KCC_TRY(kcc_copy_in(has, has->header, &header, sizeof header));
    KCC_TRY(kcc_check(action, kcc_driver.global(&global, &size, has->module, "kcc_report")));
    return kcc_copy_in(has, global, &has->header, sizeof has->header);
}

/* Unlike the default pool, this one keeps its memory across synchronisations. */
static int kcc_create_pool(kcc_resources *has, int device) {
    kcc_pool_properties properties = {KCC_POOL_PINNED, 0, KCC_POOL_ON_DEVICE, device, NULL, {0}};
    uint64_t keep = UINT64_MAX;
    KCC_TRY(kcc_check("creating a memory pool", kcc_driver.create_pool(&has->pool, &properties)));
    return kcc_check("creating a memory pool", kcc_driver.set_pool(has->pool, KCC_POOL_RELEASE_THRESHOLD, &keep));
}

static int kcc_acquire(kcc_resources *has) {
    const char *action = "querying the GPU";
    int device;
    KCC_TRY(kcc_check(action, kcc_driver.current_device(&device)));
    KCC_TRY(kcc_check(action, kcc_driver.device_attribute(&has->max_shared_bytes, KCC_DEVICE_MAX_SHARED, device)));
    KCC_TRY(kcc_check("creating a stream", kcc_driver.create_stream(&has->copies, KCC_NON_BLOCKING)));
    KCC_TRY(kcc_load_module(has));
    KCC_TRY(kcc_load_functions(has));
    KCC_TRY(kcc_connect_reports(has));
    return has->program->allocates ? kcc_create_pool(has, device) : (int)KCC_OK;
}

static void kcc_release(kcc_resources *has) {
    if (has->pool) kcc_driver.destroy_pool(has->pool);
    if (has->header) kcc_driver.release(has->header);
    if (has->fault) kcc_driver.release_host(has->fault);
    if (has->module) kcc_driver.unload(has->module);
    if (has->copies) kcc_driver.destroy_stream(has->copies);
    free(has->functions);
    memset(has, 0, sizeof *has);
}

static inline kcc_context *kcc_context_with(unsigned long long id) {
    kcc_context *context = __atomic_load_n(&kcc_contexts, __ATOMIC_ACQUIRE);
    while (context && __atomic_load_n(&context->id, __ATOMIC_ACQUIRE) != id) context = context->next;
    return context;
}

/* The caller holds `kcc_lock`. */
static int kcc_add_context(unsigned long long id) {
    kcc_context *context = kcc_context_with(KCC_VACANT);
    if (!context) {
        context = (kcc_context *)calloc(1, sizeof *context);
        if (!context) return kcc_fail(KCC_OUT_OF_MEMORY, "out of host memory");
        context->next = kcc_contexts;
        context->id = KCC_VACANT;
        pthread_mutex_init(&context->reporting, NULL);
        __atomic_store_n(&kcc_contexts, context, __ATOMIC_RELEASE);
    }
    /* Allocating would otherwise break a graph capture that is under way. */
    int mode = KCC_CAPTURE_RELAXED;
    KCC_TRY(kcc_check("preparing to load", kcc_driver.capture_mode(&mode)));
    int status = kcc_acquire(&context->has);
    if (status == KCC_OK)
        __atomic_store_n(&context->id, id, __ATOMIC_RELEASE);
    else
        kcc_release(&context->has);
    kcc_driver.capture_mode(&mode);
    return status;
}

static void kcc_retire(kcc_context *context) {
    pthread_mutex_lock(&kcc_lock);
    __atomic_store_n(&context->id, KCC_VACANT, __ATOMIC_RELEASE);
    kcc_release(&context->has);
    pthread_mutex_unlock(&kcc_lock);
}

/* The current context's record, or NULL if nothing is loaded there. */
static inline int kcc_find_context(kcc_context **context) {
    unsigned long long id = 0;
    *context = NULL;
    KCC_TRY(kcc_start_driver());
    KCC_TRY(kcc_context_id(&id));
    *context = kcc_context_with(id);
    return KCC_OK;
}

/* The current context's record, loading the code if need be. */
static inline int kcc_enter(kcc_context **context) {
    KCC_TRY(kcc_find_context(context));
    if (*context) return KCC_OK;
    unsigned long long id = 0;
    KCC_TRY(kcc_context_id(&id));
    pthread_mutex_lock(&kcc_lock);
    int status = kcc_context_with(id) ? (int)KCC_OK : kcc_add_context(id);
    *context = kcc_context_with(id);
    pthread_mutex_unlock(&kcc_lock);
    return status;
}
