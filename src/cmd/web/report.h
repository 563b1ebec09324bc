/*
 * What `drover web` serves, besides its pages. Each report asks the controller as any command
 * would, so the controller alone decides what may be seen.
 */
#pragma once

#include <stdio.h>

#include "cmd/web/job_summary.h"

/* `argument` is the user's text, or "". Each writes its whole answer to `out`, or nothing. */
typedef bool report_writer(const char *argument, FILE *out, GError **error);

report_writer cluster_report; /* The nodes, the partitions and their sums. */
report_writer queue_report;   /* The first jobs that match each word of the argument. */
report_writer usage_report;   /* What was held and what waited, over this many seconds. */
report_writer job_report;     /* One job, with what `drover why` says of it. */
report_writer metrics_report; /* For Prometheus. */

/* Closes the object that `report` has opened, and writes it. */
static inline bool report_finish(GString *report, FILE *out)
{
    json_close(report, '}');
    fwrite(report->str, 1, report->len, out);
    return true;
}
