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

static void kcc_append_value(kcc_text *text, int64_t value, char kind, int size) {
    if (kind == 't') kcc_append(text, "%s", value & 1 ? "True" : "False");
    if (kind == 'i') kcc_append(text, "%lld", (long long)value);
    if (kind == 'u') kcc_append(text, "%llu", (unsigned long long)value);
    if (kind == 'p') kcc_append(text, "0x%llx", (unsigned long long)value);
    if (kind == 'f' || kind == 'b') kcc_append_float(text, (uint64_t)value, kind, size, "", ".0");
}

/* An f-string's format, as a message spells it. A type of 's' means none. */
typedef struct {
    char padding, sign, width[2], precision[2], type;
} kcc_style;

/* The most characters that one value takes: 1e308 with 99 places. */
enum { KCC_VALUE_ROOM = 416 };

static void kcc_append_digits(kcc_text *text, uint64_t value, char type) {
    const unsigned base = type == 'b' ? 2 : type == 'o' ? 8 : 16;
    if (value >= base) kcc_append_digits(text, value / base, type);
    kcc_append(text, type == 'X' ? "%X" : "%x", (unsigned)(value % base));
}

static void kcc_append_styled(kcc_text *text, int64_t value, char kind, int size, kcc_style style) {
    int width = 10 * (style.width[0] - '0') + style.width[1] - '0';
    int places = 10 * (style.precision[0] - '0') + style.precision[1] - '0';
    char bare[KCC_VALUE_ROOM] = "";
    kcc_text number = {bare, sizeof bare};
    double real;
    memcpy(&real, &value, sizeof real);
    if (strchr("feg", style.type) && real - real == 0) {
        kcc_append(&number, style.type == 'f' ? "%.*f" : style.type == 'e' ? "%.*e" : "%.*g", places, real);
    } else if (strchr("xXob", style.type)) {
        bool is_negative = kind == 'i' && value < 0;
        kcc_append(&number, "%s", is_negative ? "-" : "");
        kcc_append_digits(&number, is_negative ? 0 - (uint64_t)value : (uint64_t)value, style.type);
    } else {
        kcc_append_value(&number, value, kind, size);
    }
    const char *sign = *bare == '-' ? "-" : style.sign == '+' ? "+" : "", *digits = bare + (*bare == '-');
    int spare = width - (int)(strlen(sign) + strlen(digits));
    if (spare < 0) spare = 0;
    kcc_append(text, "%*s%s", style.padding == '>' ? spare : 0, "", sign);
    for (int zeros = style.padding == '0' ? spare : 0; zeros > 0; zeros--) kcc_append(text, "0");
    kcc_append(text, "%s%*s", digits, style.padding == '<' ? spare : 0, "");
}

/* In a message, % and two characters stand for a value: its kind and its size in bytes. A colon and a style may come
   before those two. */
static void kcc_render(kcc_text *text, const char *message, const int64_t *values) {
    for (; *message; message++) {
        if (*message != '%' || *++message == '%') {
            kcc_append(text, "%c", *message);
            continue;
        }
        kcc_style style = {'>', '-', {'0', '0'}, {'0', '0'}, 's'};
        if (*message == ':') {
            memcpy(&style, message + 1, sizeof style);
            message += 1 + sizeof style;
        }
        char kind = *message++;
        int size = *message - '0';
        int64_t value = kcc_wrap(*values++, 8 * size, kind == 'i');
        if (kind != 'c') {
            kcc_append_styled(text, value, kind, size, style);
            continue;
        }
        kcc_append(text, "(");
        kcc_append_float(text, (uint64_t)value, 'f', size, "", "");
        kcc_append_float(text, (uint64_t)*values++, 'f', size, "+", "");
        kcc_append(text, "j)");
    }
}
