@plans@

static kcc_plan *const kcc_plans_@n@[] = {@plan_names@ NULL};

@places@

static const kcc_entry kcc_entries_@n@[] = {@entries@
    {NULL, false, false, false, 0, NULL},
};

static const kcc_site kcc_sites_@n@[] = {@sites@
    {NULL, NULL, 0, 0, 0, NULL},
};

static const kcc_program kcc_program_@n@ = {
    kcc_plans_@n@, kcc_entries_@n@, kcc_sites_@n@, @counts@, @prints@, @allocates@};

