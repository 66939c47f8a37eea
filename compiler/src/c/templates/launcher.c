@prototype@ {
    const int64_t kcc_slots[] = {
        @slots@};
    kcc_call kcc_this = {@name@, stream, NULL, {0}};@checks@
    return kcc_run(&kcc_this, @index@, @shape@, kcc_slots);
}
