#include "cmd/simulate/trace.h"

#include <stdio.h>

#include "base/fault.h"
#include "base/input_limits.h"
#include "base/order.h"
#include "base/text.h"
#include "base/units.h"
#include "format/sacct_reader.h"

#define MAX_SECONDS INT64_C(10000000000) /* Three centuries. */
enum { MAX_CPUS = 100000000, FIRST_UID = 1000 };

/* One job from the file. A figure that is not positive is unknown, bar a submit time of 0. */
struct entry {
    int64_t submit_time;
    int64_t run_seconds;
    int64_t limit_seconds; /* INT64_MAX for none. */
    int64_t cpus;
    int64_t nodes;
    const char *user;
    const char *partition;
};

static void entry_add(struct trace *trace, const struct entry *entry)
{
    if (entry->submit_time < 0 || entry->submit_time > MAX_SECONDS || entry->run_seconds <= 0 ||
        entry->run_seconds > MAX_SECONDS || entry->limit_seconds <= 0 || entry->cpus <= 0) {
        trace->incomplete++;
        return;
    }
    trace->cut_to_limit += entry->run_seconds > entry->limit_seconds;
    struct trace_job job = {
        .testbed_job.uid = FIRST_UID + g_quark_from_string(entry->user),
        .testbed_job.run_seconds = MIN(entry->run_seconds, entry->limit_seconds),
        .submit_time = entry->submit_time,
        .cpus = MIN(entry->cpus, MAX_CPUS),
        .nodes = CLAMP(entry->nodes, 0, MAX_CPUS),
        .minutes = entry->limit_seconds > MAX_SECONDS ? MINUTES_UNLIMITED
                                                      : (entry->limit_seconds + 59) / 60,
        .partition = g_intern_string(entry->partition),
    };
    g_array_append_val(trace->jobs, job);
}

/* The fields that are used, counted from 0. */
enum { SWF_SUBMIT = 1, SWF_RUN = 3, SWF_CPUS = 7, SWF_LIMIT = 8, SWF_USER = 11, SWF_FIELDS };

static void swf_header_read(struct trace *trace, const char *line)
{
    const char *value = strstr(line, "MaxProcs:");
    if (value)
        trace->cpus = MIN(g_ascii_strtoull(value + strlen("MaxProcs:"), NULL, 10), MAX_CPUS);
}

static bool swf_line_read(struct trace *trace, char *line, GError **error)
{
    int64_t fields[SWF_FIELDS];
    const char *user = "";
    char *rest = NULL;
    for (int i = 0; i < SWF_FIELDS; i++) {
        char *word = strtok_r(i ? NULL : line, " \t", &rest), *end = NULL;
        double number = word ? g_ascii_strtod(word, &end) : -1;
        if (word && *end)
            return fault_set(error, FAULT__CODE__BAD_INPUT,
                             "field %d is \"%.40s\", and in SWF it would be a number", i + 1, word);
        fields[i] = number >= 0 ? (int64_t)MIN(number, 2.0 * MAX_SECONDS) : -1;
        if (word && i == SWF_USER)
            user = word;
    }
    entry_add(trace, &(struct entry){ fields[SWF_SUBMIT], fields[SWF_RUN], fields[SWF_LIMIT],
                                      fields[SWF_CPUS], .user = user });
    return true;
}

/* A job's line from sacct. */
struct sacct_row {
    int64_t submit_time;
    uint32_t run_seconds;
    uint32_t limit_seconds;
    uint32_t cpus;
    uint32_t nodes;
    const char *user;
    const char *partition;
};

/* The partition's own limit then applies. */
static bool limit_read(void *row, void *member, char *text, GError **error)
{
    return seconds_parse(g_ascii_strcasecmp(text, "Partition_Limit") ? text : "UNLIMITED", member,
                         error);
}

/* The job can do without, so "1K" does not spoil its line. */
static bool nodes_read(void *row, void *member, char *text, GError **error)
{
    sacct_count_read(row, member, text, NULL);
    return true;
}

#define AT(member) offsetof(struct sacct_row, member)
static const struct sacct_column columns[] = {
    { "Submit", sacct_date_read, AT(submit_time) },
    { "ElapsedRaw", sacct_count_read, AT(run_seconds) },
    { "Elapsed", sacct_seconds_read, AT(run_seconds) },
    { "Timelimit,TimelimitRaw", limit_read, AT(limit_seconds) },
    { "ReqCPUS", sacct_count_read, AT(cpus) },
    { "NCPUS,AllocCPUS", sacct_count_read, AT(cpus) },
    { "ReqNodes", nodes_read, AT(nodes) },
    { "NNodes,AllocNodes", nodes_read, AT(nodes) },
    { "User,UID", sacct_text_read, AT(user) },
    { "Partition", sacct_text_read, AT(partition) },
    { 0 },
};

static bool sacct_header_read(const char *line, struct sacct_reader **reader, GError **error)
{
    static const char *const needs[] = { "Submit", "Elapsed,ElapsedRaw", "Timelimit,TimelimitRaw",
                                         "NCPUS,AllocCPUS,ReqCPUS", NULL };
    if (!(*reader = sacct_reader_new(line, columns, error)))
        return false;
    g_autofree char *missing = sacct_reader_missing(*reader, needs);
    return !missing || fault_set(error, FAULT__CODE__BAD_INPUT,
                                 "there is no column %s: export with sacct -aXP -o "
                                 "JobID,User,Partition,Submit,Elapsed,Timelimit,NCPUS,NNodes",
                                 missing);
}

static void sacct_job_add(struct trace *trace, const struct sacct_reader *reader, char *line)
{
    struct sacct_row row = { .submit_time = -1, .user = "", .partition = "" };
    enum sacct_line kind = sacct_line_read(reader, line, &row, NULL);
    trace->incomplete += kind == SACCT_LINE_BAD;
    int64_t limit = row.limit_seconds == INT32_MAX ? INT64_MAX : row.limit_seconds;
    if (kind == SACCT_LINE_JOB)
        entry_add(trace, &(struct entry){ row.submit_time, row.run_seconds, limit, row.cpus,
                                          row.nodes, row.user, row.partition });
}

static bool lines_read(struct trace *trace, char *text, const char *path, GError **error)
{
    g_autoptr(SacctReader) sacct = NULL;
    size_t number = 0;
    for (char *line; (line = strsep(&text, "\n"));) {
        bool good = true;
        number++;
        line = g_strstrip(line);
        if (!*line || *line == ';' || *line == '#')
            swf_header_read(trace, line);
        else if (sacct)
            sacct_job_add(trace, sacct, line);
        else if (strchr(line, '|'))
            good = sacct_header_read(line, &sacct, error);
        else
            good = swf_line_read(trace, line, error);
        if (!good) {
            g_prefix_error(error, "%s:%zu: ", path, number);
            return false;
        }
    }
    return true;
}

static int jobs_compare(const void *first, const void *second)
{
    const struct trace_job *a = first, *b = second;
    return ORDER_OF(a->submit_time, b->submit_time);
}

static void trace_finish(struct trace *trace)
{
    g_array_sort(trace->jobs, jobs_compare); /* It is stable. */
    int64_t origin = g_array_index(trace->jobs, struct trace_job, 0).submit_time;
    uint32_t largest = 0;
    for (guint i = 0; i < trace->jobs->len; i++) {
        struct trace_job *job = &g_array_index(trace->jobs, struct trace_job, i);
        job->submit_time += TESTBED_EPOCH - origin;
        largest = MAX(largest, job->cpus);
    }
    trace->cpus = trace->cpus ?: largest;
}

static bool text_check(const GString *text, const char *path, GError **error)
{
    if (g_str_has_prefix(text->str, "\x1f\x8b"))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "%s is compressed with gzip: unpack it first, or give <(zcat FILE)", path);
    return strlen(text->str) == text->len ||
           fault_set(error, FAULT__CODE__BAD_INPUT, "%s is not plain text", path);
}

struct trace *trace_read(const char *path, GError **error)
{
    g_autofree char *bytes = NULL;
    gsize size;
    if (!g_file_get_contents(path, &bytes, &size, error))
        return NULL;
    g_autoptr(GString) text = g_string_new_len(bytes, (gssize)size);
    if (!text_check(text, path, error))
        return NULL;
    text_normalise(text);
    g_autoptr(Trace) trace = g_new0(struct trace, 1);
    trace->jobs = g_array_new(false, false, sizeof(struct trace_job));
    if (!lines_read(trace, text->str, path, error))
        return NULL;
    if (trace->jobs->len == 0) {
        fault_set(error, FAULT__CODE__BAD_INPUT,
                  "%s has no job with a submit time, a run time, a time limit and a CPU count",
                  path);
        return NULL;
    }
    trace_finish(trace);
    return g_steal_pointer(&trace);
}

void trace_free(struct trace *trace)
{
    g_array_unref(trace->jobs);
    g_free(trace);
}
