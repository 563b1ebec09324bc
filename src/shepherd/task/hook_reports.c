#include "shepherd/task/hook_reports.h"

#include <stdbool.h>

#include "proto/message.h"

/* A job may have thousands of tasks. Each hook's failures are counted apart from its successes. */
enum { MAX_ALIKE_REPORTS = 4 };

static GPtrArray *reports; /* A shepherd has one job. */

static bool report_is_worth_keeping(const HookReport *report)
{
    unsigned alike = 0;
    for (guint i = 0; reports && i < reports->len; i++) {
        const HookReport *kept = reports->pdata[i];
        if (!g_str_equal(kept->name, report->name) || !*kept->failure != !*report->failure)
            continue;
        if (g_str_equal(kept->failure, report->failure) &&
            g_str_equal(kept->output, report->output))
            return false;
        alike++;
    }
    return (*report->failure || *report->output) && alike < MAX_ALIKE_REPORTS;
}

void hook_report_keep(HookReport *report)
{
    if (!report_is_worth_keeping(report)) {
        message_free(report);
        return;
    }
    reports = reports ?: g_ptr_array_new();
    g_ptr_array_add(reports, report);
}

void hook_reports_attach(Ending *ending)
{
    ending->hooks = reports ? (HookReport **)reports->pdata : NULL;
    ending->n_hooks = reports ? reports->len : 0;
}
