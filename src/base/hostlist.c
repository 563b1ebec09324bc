#include "base/hostlist.h"

#include "base/fault.h"
#include "base/input_limits.h"
#include "base/units.h"

#define SEPARATORS ", \t\r\n"

/* More digits than this are a part of the name, not a number. */
enum { MAX_DIGITS = 18 };
enum { MAX_EXPANDED_HOSTS = 30000 }; /* A longer list is searched as it is written. */

struct host_set {
    const char *text;
    GHashTable *names; /* NULL if the list is long, or empty. */
};

struct range {
    uint64_t first;
    uint64_t last;
    int width;
};

/* A name, split before its trailing digits. */
struct host {
    const char *name;
    size_t prefix_length;
    size_t width;
    uint64_t number;
};

/* Reads "7" or "01-16", and stops at the comma or bracket after it. */
static bool range_read(const char **text, struct range *range)
{
    const char *start = *text;
    if (!digits_read(text, &range->first))
        return false;
    range->width = (int)MIN(*text - start, MAX_DIGITS + 1);
    range->last = range->first;
    if (**text == '-') {
        ++*text;
        if (!digits_read(text, &range->last))
            return false;
    }
    return range->width <= MAX_DIGITS && range->first <= range->last &&
           range->last < UINT64_C(1000000000000000000) && (**text == ',' || **text == ']');
}

/* Checks the term at *text and moves past it. Any count past MAX_HOSTS stands for all larger. */
static bool term_measure(const char **text, uint64_t *count, GError **error)
{
    const char *term = *text;
    size_t longest = 0;
    for (*count = 1; !strchr(SEPARATORS, **text); ++*text, longest++) {
        uint64_t choices = 0;
        bool valid = **text != ']';
        for (bool open = **text == '['; open && valid; open = **text == ',') {
            struct range range = { 0 };
            ++*text;
            valid = range_read(text, &range);
            choices = MIN(choices + (range.last - range.first + 1), MAX_HOSTS + 1);
        }
        if (!valid)
            return fault_set(error, FAULT__CODE__BAD_INPUT,
                             "\"%.80s\" is not a host list: brackets hold rising ranges, as in "
                             "n[1-4,7]",
                             term);
        *count = MIN(*count * MAX(choices, 1), MAX_HOSTS + 1);
    }
    if (longest > MAX_HOST_NAME_BYTES)
        return fault_set(error, FAULT__CODE__TOO_LARGE,
                         "the host name \"%.40s...\" is over the limit of %u bytes", term,
                         MAX_HOST_NAME_BYTES);
    return true;
}

static void number_append(GString *name, uint64_t number, int width)
{
    size_t start = name->len;
    count_format(name, number);
    while (name->len - start < (size_t)width)
        g_string_insert_c(name, (gssize)start, '0');
}

/* Visits each name that begins with `name` and goes on as the checked term does. */
static bool term_expand(const char *term, GString *name, host_visitor *visit, void *context)
{
    size_t plain = strcspn(term, SEPARATORS "[");
    g_string_append_len(name, term, (gssize)plain);
    term += plain;
    if (*term != '[')
        return visit(name->str, context);
    const char *rest = strchr(term, ']') + 1;
    size_t prefix_length = name->len;
    while (++term < rest) {
        struct range range = { 0 };
        range_read(&term, &range);
        for (uint64_t number = range.first; number <= range.last; number++) {
            number_append(g_string_truncate(name, prefix_length), number, range.width);
            if (!term_expand(rest, name, visit, context))
                return false;
        }
    }
    return true;
}

/* Whether the checked term expands to the name, among others. */
static bool term_holds(const char *term, const char *name)
{
    size_t plain = strcspn(term, SEPARATORS "[");
    if (strncmp(term, name, plain) != 0)
        return false;
    term += plain;
    name += plain;
    if (*term != '[')
        return !*name;
    const char *rest = strchr(term, ']') + 1;
    while (++term < rest) {
        struct range range = { 0 };
        range_read(&term, &range);
        uint64_t number = 0;
        for (int width = 1; width <= MAX_DIGITS && g_ascii_isdigit(name[width - 1]); width++) {
            number = number * 10 + (uint64_t)g_ascii_digit_value(name[width - 1]);
            bool is_so_written = width == range.width || (width > range.width && *name != '0');
            if (is_so_written && number >= range.first && number <= range.last &&
                term_holds(rest, name + width))
                return true;
        }
    }
    return false;
}

static bool separators_skip(const char **text)
{
    *text += strspn(*text, SEPARATORS);
    return **text;
}

static bool hostlist_count(const char *text, uint64_t *total, GError **error)
{
    *total = 0;
    uint64_t count;
    for (const char *rest = text; separators_skip(&rest); *total += count)
        if (!term_measure(&rest, &count, error))
            return false;
    return *total <= MAX_HOSTS ||
           fault_set(error, FAULT__CODE__TOO_LARGE,
                     "the host list \"%.80s\" is over the limit of %u names", text, MAX_HOSTS);
}

bool hostlist_visit(const char *text, host_visitor *visit, void *context, GError **error)
{
    uint64_t count;
    if (!hostlist_count(text, &count, error))
        return false;
    g_autoptr(GString) name = g_string_new(NULL);
    while (separators_skip(&text) && term_expand(text, g_string_truncate(name, 0), visit, context))
        term_measure(&text, &count, NULL);
    return true;
}

static bool name_insert(const char *name, void *names)
{
    g_hash_table_add(names, g_strdup(name));
    return true;
}

struct host_set *host_set_new(const char *text, GError **error)
{
    uint64_t count;
    if (!hostlist_count(text, &count, error))
        return NULL;
    struct host_set *set = g_new(struct host_set, 1);
    *set = (struct host_set){ text };
    if (count && count <= MAX_EXPANDED_HOSTS) {
        set->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
        hostlist_visit(text, name_insert, set->names, NULL);
    }
    return set;
}

bool host_set_contains(const struct host_set *set, const char *name)
{
    if (set->names)
        return g_hash_table_contains(set->names, name);
    uint64_t count;
    for (const char *text = set->text; separators_skip(&text); term_measure(&text, &count, NULL))
        if (term_holds(text, name))
            return true;
    return false;
}

void host_set_free(struct host_set *set)
{
    if (set && set->names)
        g_hash_table_unref(set->names);
    g_free(set);
}

static bool name_add(const char *name, void *names)
{
    g_ptr_array_add(names, g_strdup(name));
    return true;
}

GPtrArray *hostlist_parse(const char *text, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    return hostlist_visit(text, name_add, names, error) ? g_steal_pointer(&names) : NULL;
}

static bool name_keep(const char *name, void *kept)
{
    *(char **)kept = g_strdup(name);
    return false;
}

char *hostlist_first(const char *text)
{
    char *first = NULL;
    hostlist_visit(text, name_keep, &first, NULL);
    return first ?: g_strdup("");
}

static struct host host_split(const char *name)
{
    size_t length = strlen(name);
    struct host host = { .name = name };
    while (host.width < MIN(length, MAX_DIGITS) && g_ascii_isdigit(name[length - host.width - 1]))
        host.width++;
    host.prefix_length = length - host.width;
    digits_read(&(const char *){ name + host.prefix_length }, &host.number);
    return host;
}

static bool hosts_share_prefix(const struct host *first, const struct host *second)
{
    return first->width && second->width && first->prefix_length == second->prefix_length &&
           memcmp(first->name, second->name, first->prefix_length) == 0;
}

/* True when a range that starts at `start` and has reached `last` would next give `host`. */
static bool host_continues(const struct host *start, const struct host *last,
                           const struct host *host)
{
    bool padded = host->name[host->prefix_length] == '0';
    return hosts_share_prefix(start, host) && host->number == last->number + 1 &&
           (host->width == start->width || (host->width > start->width && !padded));
}

/* Appends the range that starts at names[i], and returns the index after it. */
static size_t range_format(GString *out, const char *const *names, size_t i, size_t count)
{
    struct host start = host_split(names[i]);
    struct host last = start;
    for (i++; i < count; i++) {
        struct host host = host_split(names[i]);
        if (!host_continues(&start, &last, &host))
            break;
        last = host;
    }
    g_string_append(out, start.name + start.prefix_length);
    if (last.number > start.number)
        g_string_append(g_string_append_c(out, '-'), last.name + last.prefix_length);
    return i;
}

static bool name_joins(const struct host *first, const char *const *names, size_t i, size_t count)
{
    if (i == count)
        return false;
    struct host host = host_split(names[i]);
    return hosts_share_prefix(first, &host);
}

void hostlist_format(GString *out, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count;) {
        if (i > 0)
            g_string_append_c(out, ',');
        struct host first = host_split(names[i]);
        if (!name_joins(&first, names, i + 1, count)) {
            g_string_append(out, names[i++]);
            continue;
        }
        g_string_append_len(out, first.name, (gssize)first.prefix_length);
        for (char separator = '['; name_joins(&first, names, i, count); separator = ',')
            i = range_format(g_string_append_c(out, separator), names, i, count);
        g_string_append_c(out, ']');
    }
}

char *hostlist_text(const GPtrArray *names)
{
    GString *text = g_string_new(NULL);
    hostlist_format(text, (const char *const *)names->pdata, names->len);
    return g_string_free(text, false);
}

/* Compares runs of digits by length and then by value, and all else byte by byte. */
int host_compare(const char *first, const char *second)
{
    while (*first && *second) {
        size_t first_digits = strspn(first, "0123456789");
        size_t second_digits = strspn(second, "0123456789");
        if (first_digits && second_digits && first_digits != second_digits)
            return first_digits < second_digits ? -1 : 1;
        size_t length = MAX(MIN(first_digits, second_digits), 1);
        int order = memcmp(first, second, length);
        if (order)
            return order;
        first += length;
        second += length;
    }
    return (*first != '\0') - (*second != '\0');
}

static int host_pointer_compare(const void *first, const void *second)
{
    return host_compare(*(const char *const *)first, *(const char *const *)second);
}

void hostlist_sort(GPtrArray *names)
{
    g_ptr_array_sort(names, host_pointer_compare);
}
