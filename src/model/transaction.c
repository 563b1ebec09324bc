#include "model/transaction.h"

#include <string.h>

static const char *value_shown(const char *value)
{
    return value && *value ? value : "(none)";
}

void transaction_info_append(GString *info, const char *key, const char *before, const char *after)
{
    if (strcmp(before ?: "", after ?: "") != 0)
        g_string_append_printf(info, "%s%s=%s->%s", info->len ? ", " : "", key, value_shown(before),
                               value_shown(after));
}
