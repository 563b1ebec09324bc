#include "model/license.h"

#include <string.h>

#include "base/fault.h"
#include "base/names.h"
#include "base/units.h"

enum { MAX_LIST_BYTES = 8192 };

/* Reads one mention, and moves past it. */
static bool mention_read(struct license *license)
{
    size_t length = license->rest ? strcspn(license->rest, ":*=,;") : 0;
    if (length == 0 || length > MAX_LICENSE_NAME_BYTES)
        return false;
    memcpy(license->name, license->rest, length);
    license->name[length] = '\0';
    const char *at = license->rest + length;
    license->count = 1;
    if (*at && strchr(":*=", *at)) {
        at++;
        if (!digits_read(&at, &license->count) || license->count > INT32_MAX)
            return false;
    }
    if (*at && *at != ',' && *at != ';')
        return false;
    license->rest = at + (*at != '\0');
    return true;
}

bool licenses_check(const char *list, GError **error)
{
    if (strlen(list) > MAX_LIST_BYTES)
        return fault_set(error, FAULT__CODE__INVALID_LICENSE,
                         "a list of licences may have %d bytes", MAX_LIST_BYTES);
    if (strchr(list, '|'))
        return fault_set(error, FAULT__CODE__INVALID_LICENSE,
                         "a choice of licences with \"|\" is not supported");
    for (struct license each = { .rest = list }; *each.rest;)
        if (!mention_read(&each) || !name_is_plain(each.name, "+"))
            return fault_set(error, FAULT__CODE__INVALID_LICENSE,
                             "\"%.80s\" is not a list of licences, such as matlab:2,ansys", list);
    return true;
}

/* Sums the mentions of a name, and returns what follows the first, or NULL. */
static const char *mentions_sum(const char *list, const char *name, uint64_t *count)
{
    const char *first = NULL;
    *count = 0;
    for (struct license each = { .rest = list }; mention_read(&each);)
        if (g_str_equal(each.name, name)) {
            first = first ?: each.rest;
            *count += each.count;
        }
    return first;
}

uint64_t licenses_count(const char *list, const char *name)
{
    uint64_t count;
    mentions_sum(list, name, &count);
    return count;
}

bool licenses_contain(const char *list, const char *name)
{
    uint64_t count;
    return mentions_sum(list, name, &count) != NULL;
}

bool license_next(const char *list, struct license *license)
{
    while (mention_read(license))
        if (mentions_sum(list, license->name, &license->count) == license->rest)
            return true;
    return false;
}
