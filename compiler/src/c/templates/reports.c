/* ---- Faults and printed lines ---- */

static kcc_printer *kcc_print;
static void *kcc_print_data;

static int kcc_print_record(const kcc_site *site, const int64_t *values) {
    size_t room = strlen(site->message) + KCC_VALUE_ROOM * (size_t)site->arity + 1;
    char *line = (char *)calloc(room, 1);
    if (!line) return kcc_fail(KCC_OUT_OF_MEMORY, "out of host memory");
    kcc_text text = {line, room};
    kcc_render(&text, site->message, values);
    pthread_mutex_lock(&kcc_lock);
    if (kcc_print)
        kcc_print(line, kcc_print_data);
    else
        puts(line);
    pthread_mutex_unlock(&kcc_lock);
    free(line);
    return KCC_OK;
}

/* A record is a site's index, then its values. Anything else marks where room ran out. */
static int kcc_print_records(const kcc_program *program, const int64_t *words, size_t count) {
    for (size_t at = 0; at < count && (uint64_t)words[at] < program->site_count;) {
        const kcc_site *site = &program->sites[words[at++]];
        if (site->arity > count - at) break;
        KCC_TRY(kcc_print_record(site, words + at));
        at += site->arity;
    }
    return KCC_OK;
}

static int kcc_collect_lines(const kcc_resources *has) {
    const uint64_t counter = has->header + offsetof(kcc_header, used), zero = 0;
    uint64_t used;
    KCC_TRY(kcc_copy_out(has, &used, counter, sizeof used));
    if (used == 0) return KCC_OK;
    /* Other streams may still be printing. */
    KCC_TRY(kcc_check("running on the GPU", kcc_driver.wait_for_all()));
    KCC_TRY(kcc_copy_out(has, &used, counter, sizeof used));

    size_t count = used < KCC_PRINT_WORDS ? used : (size_t)KCC_PRINT_WORDS;
    int64_t *words = (int64_t *)malloc(8 * count);
    if (!words) return kcc_fail(KCC_OUT_OF_MEMORY, "out of host memory");
    int status = kcc_copy_out(has, words, has->header + sizeof(kcc_header), 8 * count);
    if (status == KCC_OK) status = kcc_copy_in(has, counter, &zero, sizeof zero);
    if (status == KCC_OK) status = kcc_print_records(has->program, words, count);
    free(words);
    if (used > count) fputs("warning: some printed lines were lost; print less between synchronisations\n", stderr);
    return status;
}

static inline bool kcc_has_fault(const kcc_resources *has) {
    return __atomic_load_n(&has->fault->site, __ATOMIC_ACQUIRE) != 0;
}

static int kcc_collect_fault(const kcc_resources *has) {
    const uint64_t zero = 0;
    if (!kcc_has_fault(has)) return KCC_OK;
    /* Otherwise the launch's other threads could claim the record again. */
    KCC_TRY(kcc_check("running on the GPU", kcc_driver.wait_for_all()));
    const kcc_fault_record record = *has->fault;
    __atomic_store_n(&has->fault->site, 0, __ATOMIC_SEQ_CST);
    KCC_TRY(kcc_copy_in(has, has->header + offsetof(kcc_header, claimed), &zero, sizeof zero));
    if (record.site > has->program->site_count) return kcc_fail(KCC_DRIVER_ERROR, "a fault's record is damaged");

    const kcc_site *site = &has->program->sites[record.site - 1];
    const kcc_fault fault = {site->kernel, site->file, site->line, site->column, {record.values[0], record.values[1]}};
    kcc_text text = kcc_new_error();
    kcc_append(&text, "%s:%d:%d: fault in kernel `%s`: ", site->file, site->line, site->column, site->kernel);
    kcc_render(&text, site->message, record.values);
    kcc_last_fault = fault;
    return KCC_FAULT;
}

static int kcc_collect(kcc_context *context) {
    pthread_mutex_lock(&context->reporting);
    int status = context->has.program->prints ? kcc_collect_lines(&context->has) : (int)KCC_OK;
    if (status == KCC_OK) status = kcc_collect_fault(&context->has);
    pthread_mutex_unlock(&context->reporting);
    return status;
}
