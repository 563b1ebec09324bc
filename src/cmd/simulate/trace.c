#include "cmd/simulate/trace.h"

#include <stdio.h>

#include "base/fault.h"
#include "base/input_limits.h"
#include "base/text.h"
#include "base/units.h"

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

enum column { JOB_ID, SUBMIT, ELAPSED, LIMIT, CPUS, NODES, USER, PARTITION, COLUMN_COUNT };

static const struct {
    const char *names[4]; /* Any one will do. */
    bool is_required;
} columns[COLUMN_COUNT] = {
    [JOB_ID] = { { "JobID", "JobIDRaw" } },
    [SUBMIT] = { { "Submit" }, true },
    [ELAPSED] = { { "Elapsed", "ElapsedRaw" }, true },
    [LIMIT] = { { "Timelimit", "TimelimitRaw" }, true },
    [CPUS] = { { "NCPUS", "AllocCPUS", "ReqCPUS" }, true },
    [NODES] = { { "NNodes", "AllocNodes", "ReqNodes" } },
    [USER] = { { "User", "UID" } },
    [PARTITION] = { { "Partition" } },
};

/* Sets each column's place counted from 1, or leaves it 0. */
static bool sacct_header_read(const char *line, guint *places, GError **error)
{
    g_auto(GStrv) titles = g_strsplit(line, "|", -1);
    for (int column = 0; column < COLUMN_COUNT; column++) {
        for (const char *const *name = columns[column].names; *name; name++)
            for (guint i = 0; titles[i] && !places[column]; i++)
                if (g_ascii_strcasecmp(titles[i], *name) == 0)
                    places[column] = i + 1;
        if (!places[column] && columns[column].is_required)
            return fault_set(error, FAULT__CODE__BAD_INPUT,
                             "there is no column %s: export with sacct -aXP -o "
                             "JobID,User,Partition,Submit,Elapsed,Timelimit,NCPUS,NNodes",
                             columns[column].names[0]);
    }
    return true;
}

static int64_t number_read(const char *text)
{
    uint64_t number;
    return count_parse(text, 0, MAX_SECONDS, &number, NULL) ? (int64_t)number : -1;
}

/* "[DAYS-][HH:]MM:SS", or a bare number of `unit` seconds. */
static int64_t duration_read(const char *text, int64_t unit)
{
    if (!strchr(text, ':'))
        return number_read(text) * unit;
    uint64_t days = 0, seconds = 0;
    for (uint64_t part; digits_read(&text, &part) && part < UINT16_MAX; text++) {
        if (*text == '-')
            days = part;
        else
            seconds = 60 * seconds + part;
        if (!*text)
            return (int64_t)MIN(days * 24 * 3600 + seconds, MAX_SECONDS + 1);
    }
    return -1;
}

static void sacct_line_read(struct trace *trace, const char *line, const guint *places)
{
    g_auto(GStrv) cells = g_strsplit(line, "|", -1);
    guint count = g_strv_length(cells);
    const char *values[COLUMN_COUNT];
    for (int column = 0; column < COLUMN_COUNT; column++)
        values[column] = places[column] && places[column] <= count ? cells[places[column] - 1] : "";
    if (strchr(values[JOB_ID], '.'))
        return; /* A step. */
    bool is_unlimited = g_ascii_strcasecmp(values[LIMIT], "UNLIMITED") == 0 ||
                        g_ascii_strcasecmp(values[LIMIT], "Partition_Limit") == 0;
    struct entry entry = {
        .submit_time = number_read(values[SUBMIT]),
        .run_seconds = duration_read(values[ELAPSED], 1),
        .limit_seconds = is_unlimited ? INT64_MAX : duration_read(values[LIMIT], 60),
        .cpus = number_read(values[CPUS]),
        .nodes = number_read(values[NODES]),
        .user = values[USER],
        .partition = values[PARTITION],
    };
    if (entry.submit_time < 0 && !date_parse(values[SUBMIT], 0, true, &entry.submit_time, NULL))
        entry.submit_time = -1;
    entry_add(trace, &entry);
}

static bool lines_read(struct trace *trace, char *text, const char *path, GError **error)
{
    guint places[COLUMN_COUNT] = { 0 };
    size_t number = 0;
    for (char *line; (line = strsep(&text, "\n"));) {
        bool good = true;
        number++;
        line = g_strstrip(line);
        if (!*line || *line == ';' || *line == '#')
            swf_header_read(trace, line);
        else if (places[SUBMIT])
            sacct_line_read(trace, line, places);
        else if (strchr(line, '|'))
            good = sacct_header_read(line, places, error);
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
    return (a->submit_time > b->submit_time) - (a->submit_time < b->submit_time);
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
