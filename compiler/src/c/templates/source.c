@header@

#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

@vendor@

#if defined __clang__ || !defined __cplusplus
#pragma GCC diagnostic ignored "-Woverlength-strings"
#endif

#define KCC_MAYBE_UNUSED __attribute__((unused))
#define KCC_TRY(call)                                \
    do {                                             \
        int kcc_status = (call);                     \
        if (kcc_status != KCC_OK) return kcc_status; \
    } while (0)

@limits@

@tables@

@messages@

@driver@

@contexts@

@reports@

@calls@

/* ---- Launch plans ---- */

@programs@

/* ---- The public functions ---- */

@launchers@

int @prefix@_synchronize(void *stream) {
    kcc_context *context;
    KCC_TRY(kcc_find_context(&context));
    KCC_TRY(kcc_check("running on the GPU", kcc_driver.wait(stream)));
    return context ? kcc_collect(context) : (int)KCC_OK;
}

const char *@prefix@_last_error(void) {
    return kcc_error_text;
}

const kcc_fault *@prefix@_last_fault(void) {
    return kcc_last_fault.kernel ? &kcc_last_fault : NULL;
}

void @prefix@_set_printer(kcc_printer *printer, void *data) {
    pthread_mutex_lock(&kcc_lock);
    kcc_print = printer;
    kcc_print_data = data;
    pthread_mutex_unlock(&kcc_lock);
}

int @prefix@_load(void) {
    kcc_context *context;
    return kcc_enter(&context);
}

int @prefix@_unload(void) {
    kcc_context *context;
    KCC_TRY(kcc_find_context(&context));
    if (!context) return KCC_OK;
    int status = kcc_check("running on the GPU", kcc_driver.wait_for_all());
    if (status == KCC_OK) status = kcc_collect(context);
    kcc_retire(context);
    return status;
}

/* ---- Device code, in the order in which it is offered to the driver ---- */

@images@

static const kcc_image *kcc_first_image(void) {
    return kcc_images;
}
