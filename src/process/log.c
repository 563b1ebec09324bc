#include "process/log.h"

#include <stdio.h>

#include "base/text.h"
#include "base/units.h"

static void log_write(const char *domain, GLogLevelFlags level, const char *message, void *unused)
{
    if (level & G_LOG_LEVEL_DEBUG && !g_getenv("DROVER_DEBUG"))
        return;
    g_autoptr(GString) line = g_string_new(NULL);
    date_format(line, time(NULL));
    g_string_append(line, (level & G_LOG_LEVEL_MASK) <= G_LOG_LEVEL_WARNING ? " error: " : " ");
    text_append_safe(line, message);
    fprintf(stderr, "%s\n", line->str);
}

void log_setup(void)
{
    g_log_set_default_handler(log_write, NULL);
}
