/* ---- What describes the device code ---- */

typedef struct kcc_call kcc_call;

#define KCC_PLAN(name)                                                                        \
    static int name(kcc_call *call KCC_MAYBE_UNUSED, const kcc_shape *shape KCC_MAYBE_UNUSED, \
                    const int64_t *slot KCC_MAYBE_UNUSED)
typedef int kcc_plan(kcc_call *call, const kcc_shape *shape, const int64_t *slot);

/* Where one value goes among an entry's parameters, and whether it starts one. */
typedef struct {
    uint32_t offset;
    bool starts;
} kcc_place;

typedef struct {
    const char *symbol;
    bool prints, cooperative, starts_early;
    int slots;
    const kcc_place *places;
} kcc_entry;

/* A place in the source that can fault or print. */
typedef struct {
    const char *kernel, *file;
    int32_t line, column;
    uint32_t arity;
    const char *message;
} kcc_site;

typedef struct {
    kcc_plan *const *plans;
    const kcc_entry *entries;
    const kcc_site *sites;
    uint32_t entry_count, site_count;
    bool prints, allocates;
} kcc_program;

typedef struct {
    const char *label;
    bool amd;
    const char *code;
    const kcc_program *program;
} kcc_image;

/* The list ends at an image with no code. */
static const kcc_image *kcc_first_image(void);
