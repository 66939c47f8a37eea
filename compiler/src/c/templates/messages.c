/* ---- Errors, and values as text ---- */

static __thread char kcc_error_text[2048];
static __thread kcc_fault kcc_last_fault;

/* Text in a fixed buffer, cut short if need be. */
typedef struct {
    char *at;
    size_t room;
} kcc_text;

static void kcc_append_list(kcc_text *text, const char *format, va_list values) {
    size_t length = (size_t)vsnprintf(text->at, text->room, format, values);
    if (length >= text->room) length = text->room - 1;
    text->at += length;
    text->room -= length;
}

__attribute__((format(printf, 2, 3))) static void kcc_append(kcc_text *text, const char *format, ...) {
    va_list values;
    va_start(values, format);
    kcc_append_list(text, format, values);
    va_end(values);
}

/* Starts this thread's error message afresh. */
static kcc_text kcc_new_error(void) {
    kcc_text text = {kcc_error_text, sizeof kcc_error_text};
    kcc_last_fault.kernel = NULL;
    return text;
}

__attribute__((format(printf, 2, 3), cold)) static int kcc_fail(int status, const char *format, ...) {
    kcc_text text = kcc_new_error();
    va_list values;
    va_start(values, format);
    kcc_append_list(&text, format, values);
    va_end(values);
    return status;
}

/* The low bits, as a signed or unsigned integer of that width. */
static inline int64_t kcc_wrap(int64_t value, int bits, bool is_signed) {
    uint64_t high = (uint64_t)value << (64 - bits);
    return is_signed ? (int64_t)high >> (64 - bits) : (int64_t)(high >> (64 - bits));
}

/* The value of a float with no sign. `kind` is 'b' for bf16. */
static double kcc_magnitude(uint64_t bits, char kind, int size) {
    double wide;
    float narrow;
    uint32_t word = (uint32_t)(kind == 'b' ? bits << 16 : bits);
    if (kind == 'f' && size == 2) {
        if (word < 0x400) return word / 16777216.0;
        word = word << 13 | (word >= 0x7c00 ? 0x7f800000u : 0);
        if (word < 0x7f800000) word += (127 - 15) << 23;
    }
    memcpy(&wide, &bits, sizeof wide);
    memcpy(&narrow, &word, sizeof narrow);
    return size == 8 ? wide : (double)narrow;
}

/* Whether a number rounds to the finite float with these bits. */
static bool kcc_rounds_to(double number, uint64_t bits, char kind, int size) {
    double value = kcc_magnitude(bits, kind, size);
    if (size == 8 || bits == 0) return number == value;
    double below = value - kcc_magnitude(bits - 1, kind, size), above = kcc_magnitude(bits + 1, kind, size) - value;
    if (above > 2 * below) above = below; /* The next is infinity. */
    double low = value - below / 2, high = value + above / 2;
    return bits % 2 == 0 ? low <= number && number <= high : low < number && number < high;
}

/* The fewest digits that read back the same, laid out as Python's repr does. */
static void kcc_append_float(kcc_text *text, uint64_t bits, char kind, int size, const char *plus,
                             const char *whole) {
    uint64_t sign = (uint64_t)1 << (8 * size - 1), rest = bits & (sign - 1);
    double value = kcc_magnitude(rest, kind, size);
    char shortest[40], digits[40] = "";
    int count = 0;
    kcc_append(text, "%s", bits & sign && value == value ? "-" : plus);
    if (value - value != 0) {
        kcc_append(text, "%s", value == value ? "inf" : "nan");
        return;
    }
    for (int places = 0; places < 17; places++) {
        snprintf(shortest, sizeof shortest, "%.*e", places, value);
        if (kcc_rounds_to(strtod(shortest, NULL), rest, kind, size)) break;
    }
    const char *at = shortest;
    for (; *at != 'e'; at++)
        if ('0' <= *at && *at <= '9') digits[count++] = *at;
    int power = atoi(at + 1);
    if (power < -4 || power >= 16)
        kcc_append(text, "%c%s%se%+03d", digits[0], count > 1 ? "." : "", digits + 1, power);
    else if (power < 0)
        kcc_append(text, "0.%.*s%s", -power - 1, "000", digits);
    else if (count <= power + 1)
        kcc_append(text, "%s%.*s%s", digits, power + 1 - count, "000000000000000", whole);
    else
        kcc_append(text, "%.*s.%s", power + 1, digits, digits + power + 1);
}

/* In a message, % and two characters stand for a value: its kind and its size in bytes. */
static void kcc_render(kcc_text *text, const char *message, const int64_t *values) {
    for (; *message; message++) {
        if (*message != '%' || *++message == '%') {
            kcc_append(text, "%c", *message);
            continue;
        }
        char kind = *message++;
        int size = *message - '0';
        int64_t value = kcc_wrap(*values++, 8 * size, kind == 'i');
        if (kind == 't') kcc_append(text, "%s", value & 1 ? "True" : "False");
        if (kind == 'i') kcc_append(text, "%lld", (long long)value);
        if (kind == 'u') kcc_append(text, "%llu", (unsigned long long)value);
        if (kind == 'p') kcc_append(text, "0x%llx", (unsigned long long)value);
        if (kind == 'f' || kind == 'b') kcc_append_float(text, (uint64_t)value, kind, size, "", ".0");
        if (kind == 'c') {
            kcc_append(text, "(");
            kcc_append_float(text, (uint64_t)value, 'f', size, "", "");
            kcc_append_float(text, (uint64_t)*values++, 'f', size, "+", "");
            kcc_append(text, "j)");
        }
    }
}
