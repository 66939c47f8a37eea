/* ---- What launchers and plans are made of ---- */

struct kcc_call {
    const char *kernel;
    void *stream;
    kcc_context *context;
    uint64_t temporaries[KCC_MAX_TEMPORARIES];
};

/* Arithmetic wraps, division rounds down and gives 0 for a divisor of 0, and shifts take any count. */
#define KCC_OPERATION(name, result) \
    KCC_HELPER int64_t kcc_##name(int64_t a, int64_t b) { return (int64_t)(result); }
KCC_OPERATION(add, (uint64_t)a + (uint64_t)b)
KCC_OPERATION(sub, (uint64_t)a - (uint64_t)b)
KCC_OPERATION(mul, (uint64_t)a * (uint64_t)b)
KCC_OPERATION(floordiv, b == 0 ? 0 : b == -1 ? kcc_sub(0, a) : a / b - (a % b != 0 && (a < 0) != (b < 0)))
KCC_OPERATION(mod, b == 0 ? 0 : kcc_sub(a, kcc_mul(kcc_floordiv(a, b), b)))
KCC_OPERATION(min, a < b ? a : b)
KCC_OPERATION(max, a > b ? a : b)
KCC_OPERATION(and, a & b)
KCC_OPERATION(or, a | b)
KCC_OPERATION(xor, a ^ b)
KCC_OPERATION(shl, (uint64_t)b < 64 ? (uint64_t)a << b : 0)
KCC_OPERATION(shr, a >> ((uint64_t)b < 64 ? b : 63))
KCC_OPERATION(eq, a == b)
KCC_OPERATION(ne, a != b)
KCC_OPERATION(lt, a < b)
KCC_OPERATION(le, a <= b)

KCC_HELPER int64_t kcc_bit_length(int64_t value) {
    return value == 0 ? 0 : 64 - __builtin_clzll((unsigned long long)value);
}

/* Python's range. */
typedef struct {
    int64_t next, stop, step;
} kcc_range;

KCC_HELPER bool kcc_next(kcc_range *range, int64_t *value) {
    if (range->step > 0 ? range->next >= range->stop : range->step == 0 || range->next <= range->stop) return false;
    *value = range->next;
    if (__builtin_add_overflow(range->next, range->step, &range->next)) range->next = range->stop;
    return true;
}

KCC_HELPER int64_t kcc_bits(const void *value, size_t offset, size_t size) {
    int64_t bits = 0;
    memcpy(&bits, (const char *)value + offset, size);
    return bits;
}

KCC_HELPER int64_t kcc_address(const void *pointer) {
    return (int64_t)(intptr_t)pointer;
}

/* Starts the message of a refusal. */
static kcc_text kcc_refusal(const kcc_call *call) {
    kcc_text text = kcc_new_error();
    kcc_append(&text, "cannot launch `%s`: ", call->kernel);
    return text;
}

__attribute__((format(printf, 2, 3), cold)) static int kcc_refuse(const kcc_call *call, const char *format, ...) {
    kcc_text text = kcc_refusal(call);
    va_list values;
    va_start(values, format);
    kcc_append_list(&text, format, values);
    va_end(values);
    return KCC_REFUSED;
}

__attribute__((cold, unused)) static int kcc_refuse_with(const kcc_call *call, const char *message, const int64_t *values) {
    kcc_text text = kcc_refusal(call);
    kcc_render(&text, message, values);
    return KCC_REFUSED;
}

KCC_HELPER int kcc_check_pointer(const kcc_call *call, const char *what, const void *data, int align) {
    if ((kcc_address(data) & (align - 1)) == 0) return KCC_OK;
    return kcc_refuse(call, "%s, but the argument's address %p is not aligned to %d bytes", what, data, align);
}

typedef enum { KCC_STRIDED, KCC_C_ORDER, KCC_F_ORDER } kcc_layout;

KCC_HELPER int kcc_check_array(const kcc_call *call, const char *what, const void *data, int align, int rank,
                               const int64_t *shape, const int64_t *strides, kcc_layout layout) {
    bool empty = false;
    KCC_TRY(kcc_check_pointer(call, what, data, align));
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] < 0)
            return kcc_refuse(call, "%s, but the argument has a negative extent, %lld", what, (long long)shape[axis]);
        empty = empty || shape[axis] == 0;
    }
    if (empty) return KCC_OK;
    if (!data) return kcc_refuse(call, "%s, but the argument's address is null", what);
    int64_t step = 1;
    for (int count = 0; count < rank && layout != KCC_STRIDED; count++) {
        int axis = layout == KCC_C_ORDER ? rank - 1 - count : count;
        if (shape[axis] != 1 && strides[axis] != step)
            return kcc_refuse(call, "%s, whose layout is contiguous in %s order, but the argument's stride along axis %d is %lld, not %lld",
                              what, layout == KCC_C_ORDER ? "C" : "Fortran", axis, (long long)strides[axis], (long long)step);
        step = kcc_mul(step, shape[axis]);
    }
    return KCC_OK;
}

static inline int kcc_check_limits(const kcc_call *call, const kcc_function *function, const kcc_shape *shape) {
    const long long most_blocks[] = {INT32_MAX, 65535, 65535}, most_threads[] = {1024, 1024, 64};
    long long threads = 1, most_shared = call->context->has.max_shared_bytes;
    for (int axis = 0; axis < 3; axis++) {
        long long grid = shape->grid[axis], block = shape->block[axis];
        if (grid > most_blocks[axis] || block < 1 || block > most_threads[axis])
            return kcc_refuse(call, "%lld blocks of %lld along %c are over the limits, %lld and %lld", grid, block,
                              'x' + axis, most_blocks[axis], most_threads[axis]);
        if (KCC_HIP && grid * block > UINT32_MAX)
            return kcc_refuse(call, "%lld blocks of %lld are over AMD's limit of %u threads an axis", grid, block, UINT32_MAX);
        threads *= block;
    }
    if (threads > function->max_threads)
        return kcc_refuse(call, "a block of %lld threads is over this device's limit of %d for the kernel; use a smaller "
                          "block, or give the kernel `max_threads=%lld`", threads, function->max_threads, threads);
    if (shape->shared_bytes < 0 || shape->shared_bytes > most_shared - function->shared_bytes)
        return kcc_refuse(call, "%lld bytes of dynamic shared memory and %d of fixed size are over this device's limit of %lld",
                          (long long)shape->shared_bytes, function->shared_bytes, most_shared);
    return KCC_OK;
}

static inline int kcc_dispatch(const kcc_entry *entry, const kcc_function *function, const kcc_shape *shape,
                               void *stream, void **parameters) {
    const unsigned gx = (unsigned)shape->grid[0], gy = (unsigned)shape->grid[1], gz = (unsigned)shape->grid[2];
    const unsigned bx = (unsigned)shape->block[0], by = (unsigned)shape->block[1], bz = (unsigned)shape->block[2];
    const unsigned shared = (unsigned)shape->shared_bytes;
#if !KCC_HIP
    if (function->starts_early) {
        static const uint64_t early[9] = {KCC_LAUNCH_EARLY, 1};
        const kcc_launch_config config = {{gx, gy, gz}, {bx, by, bz}, shared, stream, early, 1};
        return kcc_driver.launch_with(&config, function->handle, parameters, NULL);
    }
#endif
    if (entry->cooperative)
        return kcc_driver.launch_together(function->handle, gx, gy, gz, bx, by, bz, shared, stream, parameters);
    return kcc_driver.launch(function->handle, gx, gy, gz, bx, by, bz, shared, stream, parameters, NULL);
}

KCC_MAYBE_UNUSED static int kcc_launch(kcc_call *call, int index, const kcc_shape *shape, const int64_t *args) {
    kcc_context *context = call->context;
    const kcc_entry *entry = &context->has.program->entries[index];
    const kcc_function *function = &context->has.functions[index];
    if (shape->grid[0] <= 0 || shape->grid[1] <= 0 || shape->grid[2] <= 0) return KCC_OK;
    KCC_TRY(kcc_check_limits(call, function, shape));

    char buffer[KCC_MAX_BYTES] __attribute__((aligned(16)));
    void *parameters[KCC_MAX_SLOTS], **next = parameters;
    /* Offsets ascend, so each slot overwrites the spare bytes of the one before. */
    for (int slot = 0; slot < entry->slots; slot++) {
        char *place = buffer + entry->places[slot].offset;
        memcpy(place, &args[slot], sizeof *args);
        if (entry->places[slot].starts) *next++ = place;
    }
    *next = NULL;

    if (entry->prints) pthread_mutex_lock(&context->reporting);
    int code = kcc_dispatch(entry, function, shape, call->stream, parameters);
    if (entry->prints) pthread_mutex_unlock(&context->reporting);
    return kcc_check("launching a kernel", code);
}

KCC_HELPER void kcc_free_temporary(kcc_call *call, int number) {
    if (call->temporaries[number]) kcc_driver.give_back(call->temporaries[number], call->stream);
    call->temporaries[number] = 0;
}

KCC_HELPER int kcc_allocate(kcc_call *call, int number, int64_t bytes, bool zeroed, int64_t *address) {
    size_t size = (size_t)bytes;
    uint64_t start;
    /* In a loop, nothing can reach the last iteration's any more. */
    kcc_free_temporary(call, number);
    *address = 0;
    if (size == 0) return KCC_OK;
    KCC_TRY(kcc_check("allocating a temporary", kcc_driver.borrow(&start, size, call->context->has.pool, call->stream)));
    call->temporaries[number] = start;
    *address = (int64_t)start;
    return zeroed ? kcc_check("zeroing a temporary", kcc_driver.fill(start, 0, size, call->stream)) : (int)KCC_OK;
}

KCC_HELPER int kcc_read(kcc_call *call, int64_t address, int64_t *value) {
    int capturing;
    KCC_TRY(kcc_check("querying the stream", kcc_driver.capture_status(call->stream, &capturing)));
    if (capturing) return kcc_refuse(call, "it reads a value back from the device, which a graph cannot capture");
    KCC_TRY(kcc_check("running on the GPU", kcc_driver.wait(call->stream)));
    /* After a fault the value would mean nothing. */
    KCC_TRY(kcc_collect(call->context));
    return kcc_copy_out(&call->context->has, value, (uint64_t)address, sizeof *value);
}

/* So that a program which waits only through the vendor's functions hears of a fault too. */
__attribute__((cold)) static int kcc_report_earlier_fault(const kcc_call *call) {
    int capturing;
    KCC_TRY(kcc_check("querying the stream", kcc_driver.capture_status(call->stream, &capturing)));
    return capturing ? (int)KCC_OK : kcc_collect(call->context);
}

KCC_HELPER int kcc_run(kcc_call *call, int kernel, kcc_shape shape, const int64_t *slots) {
    KCC_TRY(kcc_enter(&call->context));
    if (kcc_has_fault(&call->context->has)) KCC_TRY(kcc_report_earlier_fault(call));
    int status = call->context->has.program->plans[kernel](call, &shape, slots);
    for (int number = 0; number < KCC_MAX_TEMPORARIES; number++) kcc_free_temporary(call, number);
    return status;
}
