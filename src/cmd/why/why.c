/* drover why: explains why a job is pending or has ended, and why a node is out of service. */
#include "cmd/why/why.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "cli/tool.h"
#include "client/job_call.h"
#include "cmd/commands.h"
#include "model/job.h"

static const struct option_table table = {
    .command = "drover why",
    .synopsis = "JOB|NODE...\n\nSays why a job waits or how it ended, or why a node is out of "
                "service, with a timeline.\nA job is 7 or 7_3, and nodes are n1 or n[1-4].",
    .usage_status = 2,
    .has_short_help = true,
};

static const struct why_listener *chosen_listener;

void why_listener_set(const struct why_listener *listener)
{
    chosen_listener = listener;
}

const struct why_listener *why_listener(void)
{
    return chosen_listener;
}

static const char *text_keep(char *text)
{
    g_autofree char *taken = text;
    return g_intern_string(taken);
}

void why_line(const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (chosen_listener) {
        chosen_listener->line(chosen_listener->context, label, text);
        return;
    }
    g_autoptr(GString) line = g_string_new(NULL);
    if (label)
        g_string_printf(line, "  %-9s ", *label ? why_text("%s:", label) : "");
    text_append_safe(line, text);
    puts(line->str);
}

const char *why_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return text_keep(text);
}

const char *why_date(int64_t date)
{
    GString *text = g_string_new(NULL);
    date_format(text, date);
    return text_keep(g_string_free(text, false));
}

const char *why_minutes(uint32_t minutes)
{
    GString *text = g_string_new(NULL);
    minutes_format(text, minutes, DURATION_FULL);
    return text_keep(g_string_free(text, false));
}

const char *why_count(uint64_t count, const char *noun)
{
    return why_text("%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

const char *why_job_id(const Job *job)
{
    GString *text = g_string_new(NULL);
    job_id_format(text, job);
    return text_keep(g_string_free(text, false));
}

static bool queue_visit(JobFilter *filter, bool unfinished_only, unsigned needs,
                        job_row_handler *each, void *context, GError **error)
{
    QueueQuery queue = QUEUE_QUERY__INIT;
    queue.filter = filter;
    queue.unfinished_only = unfinished_only;
    queue.hidden_partitions = queue.explains = filter->n_jobs || filter->n_names;
    return job_queue_list(tool_client(), &queue,
                          &(struct job_listing){ needs, NULL, each, context }, error);
}

bool why_queue_visit(JobFilter *filter, unsigned needs, job_row_handler *each, void *context,
                     GError **error)
{
    return queue_visit(filter, true, needs, each, context, error);
}

void why_queue_visit_all(JobFilter *filter, job_row_handler *each, void *context)
{
    queue_visit(filter, false, 0, each, context, NULL);
}

static bool subject_explain(const char *subject, GError **error)
{
    g_autoptr(GPtrArray) refs = messages_new();
    if (!job_refs_parse(subject, refs, NULL) || refs->len == 0)
        return why_nodes(subject, error);
    for (guint i = 0; i < refs->len; i++) {
        if (i > 0)
            putchar('\n');
        if (!why_job(refs->pdata[i], error))
            return false;
    }
    return true;
}

int why_main(int argc, char **argv)
{
    int first = options_parse(&table, argc, argv, NULL);
    if (first == argc) {
        tool_error("name a job or a node");
        return table.usage_status;
    }
    bool all_ok = true;
    for (int i = first; i < argc; i++) {
        if (i > first)
            putchar('\n');
        GError *error = NULL;
        all_ok &= subject_explain(argv[i], &error) || tool_failure(error);
    }
    return all_ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
