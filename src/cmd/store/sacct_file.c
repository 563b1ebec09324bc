#include "cmd/store/sacct_file.h"

#include <stdlib.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "base/hostlist.h"
#include "base/input_limits.h"
#include "base/names.h"
#include "base/text.h"
#include "base/units.h"
#include "model/job.h"
#include "proto/message.h"

/* A job, as its line is read. */
struct draft {
    Job job;
    Terms terms;
    Run run;
    Details details;
    ArrayPart array;
    Tres *tres;
    char *user;
    bool has_uid;
    bool has_gid;
};

/* May write in the text, and borrow it. It is never empty. */
typedef bool cell_reader(struct draft *draft, void *member, char *text, GError **error);

static bool text_read(struct draft *draft, void *member, char *text, GError **error)
{
    *(char **)member = text;
    return true;
}

static bool name_read(struct draft *draft, void *member, char *text, GError **error)
{
    for (char *at = text; *at; at++)
        *at = g_ascii_tolower(*at);
    return text_read(draft, member, text, error);
}

static bool count_read(struct draft *draft, void *member, char *text, GError **error)
{
    uint64_t count = 0;
    bool is_valid = count_parse(text, 0, UINT32_MAX - 1, &count, error);
    *(uint32_t *)member = (uint32_t)count;
    draft->has_uid |= member == &draft->job.uid;
    draft->has_gid |= member == &draft->job.gid;
    return is_valid;
}

static bool raw_id_read(struct draft *draft, void *member, char *text, GError **error)
{
    return count_parse(text, 1, UINT32_MAX, &draft->job.id, error);
}

/* "7", "7_3", "7_[4-9]" or "7+1". Only the first is the job's own id. */
static bool id_read(struct draft *draft, void *member, char *text, GError **error)
{
    const char *rest = text;
    uint64_t first, task;
    if (!digits_read(&rest, &first) || !first || first > UINT32_MAX ||
        (*rest && !strchr("_+", *rest)))
        return fault_set(error, FAULT__CODE__BAD_INPUT, "\"%.80s\" is not a job's id", text);
    bool is_task = *rest == '_';
    rest += is_task;
    if (is_task && digits_read(&rest, &task)) {
        draft->array.job_id = first;
        draft->array.task = (uint32_t)task;
        draft->job.array = &draft->array;
    } else if (!draft->job.id && *rest != '+') {
        draft->job.id = first;
    }
    return draft->job.id ||
           fault_set(error, FAULT__CODE__BAD_INPUT,
                     "%.80s is part of a job, so the file needs JobIDRaw too", text);
}

static bool state_read(struct draft *draft, void *member, char *text, GError **error)
{
    char *by = strstr(text, " by ");
    if (by) {
        *by = '\0';
        draft->job.cancelled_by = (uint32_t)strtoul(by + strlen(" by "), NULL, 10) + 1;
    }
    const ProtobufCEnumValue *state =
        protobuf_c_enum_descriptor_get_value_by_name(&job__state__descriptor, text);
    if (!state)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "\"%.80s\" is not a job's state", text);
    /* Slurm closes a job's record each time that it changes size. */
    draft->job.state =
        state->value == JOB__STATE__RESIZING ? JOB__STATE__REQUEUED : (Job__State)state->value;
    return true;
}

static bool exit_code_read(struct draft *draft, void *member, char *text, GError **error)
{
    const char *rest = text;
    uint64_t code, signal;
    if (!digits_read(&rest, &code) || *rest++ != ':' || !digits_read(&rest, &signal) || *rest)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "\"%.80s\" is not CODE:SIGNAL", text);
    *(uint32_t *)member = (uint32_t)W_EXITCODE(code & UINT8_MAX, signal & INT8_MAX);
    return true;
}

/* Other forms leave out the year, or may have the day before the month. */
static bool date_read(struct draft *draft, void *member, char *text, GError **error)
{
    if (names_contain("None,Unknown", text))
        return true;
    if (!text[strspn(text, G_CSET_DIGITS)])
        return count_parse(text, 0, UINT32_MAX, member, error);
    if (g_pattern_match_simple("???\?-?\?-??T??:??:??", text))
        return date_parse(text, 0, true, member, error);
    return fault_set(error, FAULT__CODE__BAD_INPUT,
                     "\"%.80s\" is not a time such as 2024-03-04T05:06:07: run sacct with "
                     "SLURM_TIME_FORMAT=%%s",
                     text);
}

static bool limit_read(struct draft *draft, void *member, char *text, GError **error)
{
    return names_contain("Partition_Limit,INVALID", text) || minutes_parse(text, member, error);
}

static bool seconds_read(struct draft *draft, void *member, char *text, GError **error)
{
    return !text[strspn(text, "0:-")] || seconds_parse(text, member, error);
}

static bool nodes_read(struct draft *draft, void *member, char *text, GError **error)
{
    if (g_str_has_prefix(text, "None assigned"))
        return true;
    g_autoptr(GPtrArray) names = hostlist_parse(text, error);
    return names && text_read(draft, member, text, error);
}

/* Energy and the like are consumed, not held. */
static bool tres_read(struct draft *draft, void *member, char *text, GError **error)
{
    for (char *item; (item = strsep(&text, ","));) {
        g_autofree char *name = g_strndup(item, strcspn(item, "="));
        if (tres_type(name) >= 0 && !tres_amend(draft->tres, item, error))
            return false;
    }
    return true;
}

#define AT(member) offsetof(struct draft, member)
static const struct column {
    const char *names;
    cell_reader *read;
    size_t offset;
} columns[] = {
    { "JobIDRaw", raw_id_read },
    { "JobID", id_read },
    { "JobName", text_read, AT(terms.name) },
    { "User", text_read, AT(user) },
    { "UID", count_read, AT(job.uid) },
    { "GID", count_read, AT(job.gid) },
    { "Account", name_read, AT(terms.account) },
    { "QOS", name_read, AT(terms.qos) },
    { "Partition", text_read, AT(job.partitions) },
    { "State", state_read },
    { "ExitCode", exit_code_read, AT(job.wait_status) },
    { "DerivedExitCode", exit_code_read, AT(run.derived_wait_status) },
    { "Submit", date_read, AT(job.submit_time) },
    { "Eligible", date_read, AT(job.eligible_time) },
    { "Start", date_read, AT(run.start_time) },
    { "End", date_read, AT(job.end_time) },
    { "Suspended", seconds_read, AT(run.suspended_seconds) },
    { "Timelimit", limit_read, AT(terms.time_limit) },
    { "AllocCPUS,NCPUS", count_read, AT(job.cpu_count) },
    { "AllocNodes,NNodes", count_read, AT(job.node_count) },
    { "AllocTRES", tres_read },
    { "NodeList", nodes_read, AT(run.nodes) },
    { "WorkDir", text_read, AT(details.work_dir) },
    { "WCKey", text_read, AT(details.wckey) },
    { "Comment", text_read, AT(details.comment) },
};
enum { RAW_ID_COLUMN, ID_COLUMN, NAME_COLUMN };

struct layout {
    guint width;
    bool only_name_has_bars;           /* It has JobName, and no other column of free text. */
    int places[G_N_ELEMENTS(columns)]; /* -1 for one that the file lacks. */
};

static bool header_has(char **header, const char *names)
{
    for (; *header; header++)
        if (**header && names_contain(names, *header))
            return true;
    return false;
}

static bool layout_parse(struct layout *layout, const char *line, GError **error)
{
    static const char *const needs[] = {
        "JobIDRaw,JobID", "User,UID", "State", "Start", "End", "AllocTRES,AllocCPUS,NCPUS"
    };
    if (strchr(line, '\r'))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "its lines end in CR alone: save it with LF");
    g_auto(GStrv) header = g_strsplit(line, "|", -1);
    for (size_t i = 0; i < G_N_ELEMENTS(needs); i++)
        if (!header_has(header, needs[i]))
            return fault_set(error, FAULT__CODE__BAD_INPUT,
                             "expected the header of sacct -P, with a column %.*s",
                             (int)strcspn(needs[i], ","), needs[i]);
    layout->width = g_strv_length(header);
    layout->only_name_has_bars =
        header_has(header, "JobName") &&
        !header_has(header,
                    "AdminComment,Comment,Constraints,Extra,SubmitLine,SystemComment,WorkDir");
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        layout->places[i] = -1;
        for (guint place = 0; place < layout->width; place++)
            if (*header[place] && names_contain(columns[i].names, header[place]))
                layout->places[i] = (int)place;
    }
    return true;
}

/* sacct does not escape a | in a job's name, so any that are too many are taken as the name's. */
static bool cells_split(const struct layout *layout, char *line, GPtrArray *cells, GError **error)
{
    guint count = 1;
    for (const char *at = line; (at = strchr(at, '|')); at++)
        count++;
    if (count < layout->width || (count > layout->width && !layout->only_name_has_bars))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "it has %u columns, and the header has %u%s", count, layout->width,
                         count > layout->width
                             ? ": export no free text but JobName, since sacct does not escape a |"
                             : "");
    for (guint place = 0; place < layout->width; place++) {
        char *end = strchrnul(line, '|');
        for (; (int)place == layout->places[NAME_COLUMN] && count > layout->width; count--)
            end = strchrnul(end + 1, '|');
        *end = '\0';
        g_ptr_array_add(cells, line);
        line = end + 1;
    }
    return true;
}

static void resources_resolve(struct draft *draft, GString *gres)
{
    Job *job = &draft->job;
    Tres *tres = draft->tres;
    job->requested_cpus = job->cpu_count = (uint32_t)tres_count(tres, "cpu") ?: job->cpu_count;
    job->requested_nodes = job->node_count = (uint32_t)tres_count(tres, "node") ?: job->node_count ?: 1;
    job->requested_memory_mib = draft->run.memory_mib = tres_count(tres, "mem");
    if (tres_find(tres, "billing"))
        job->requested_billing = draft->run.billing = (uint32_t)tres_count(tres, "billing") + 1;
    tres_set(tres, "cpu", job->cpu_count);
    tres_set(tres, "node", job->node_count);
    for (size_t i = 0; i < tres->n_items; i++)
        if (tres_type(tres->items[i]->name) == TRES_GRES)
            g_string_append_printf(gres, "%s%s=%" PRIu64, gres->len ? "," : "",
                                   tres->items[i]->name, tres->items[i]->count);
    job->requested_gres = draft->run.gres = gres->str;
}

static bool times_resolve(struct draft *draft, GError **error)
{
    Job *job = &draft->job;
    int64_t start = draft->run.start_time;
    if (!job->id)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "it has no job id");
    if (job_state_is_final(job->state) && (!job->end_time || job->end_time < start))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "the job is %s, but has no End after its Start",
                         job_state_name(job->state));
    job->submit_time = job->submit_time ?: start ?: job->end_time;
    job->eligible_time = job->eligible_time ?: job->submit_time;
    draft->run.partition = job->partitions;
    job->run = start && job->cpu_count ? &draft->run : NULL;
    return true;
}

static bool is_step(const struct layout *layout, const GPtrArray *cells)
{
    return strchr(cells->pdata[MAX(layout->places[RAW_ID_COLUMN], layout->places[ID_COLUMN])], '.');
}

static bool line_read(const struct layout *layout, char *line, past_job_taker *take, void *context,
                      GError **error)
{
    g_autoptr(GPtrArray) cells = g_ptr_array_sized_new(layout->width);
    if (!cells_split(layout, line, cells, error))
        return false;
    if (is_step(layout, cells))
        return true;
    AUTO_MESSAGE Tres *tres = message_new(&tres__descriptor);
    struct draft draft = { JOB__INIT,        TERMS__INIT, RUN__INIT, DETAILS__INIT,
                           ARRAY_PART__INIT, tres,        "" };
    draft.job.terms = &draft.terms;
    for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
        char *text = layout->places[i] < 0 ? "" : cells->pdata[layout->places[i]];
        if (*text && !columns[i].read(&draft, (char *)&draft + columns[i].offset, text, error)) {
            g_prefix_error(error, "%s: ", columns[i].names);
            return false;
        }
    }
    g_autoptr(GString) gres = g_string_new(NULL);
    resources_resolve(&draft, gres);
    const struct past_job past = { &draft.job,    &draft.details, draft.user,
                                   draft.has_uid, draft.has_gid,  tres };
    return times_resolve(&draft, error) && take(context, &past, error);
}

bool sacct_file_read(FILE *file, const char *name, past_job_taker *take, void *context,
                     GError **error)
{
    struct layout layout = { 0 };
    g_autoptr(GString) line = g_string_new(NULL);
    g_autofree char *header = NULL, *buffer = NULL;
    size_t room = 0;
    for (uint64_t number = 1; getline(&buffer, &room, file) >= 0; number++) {
        text_normalise(g_string_assign(line, buffer));
        char *text = g_strstrip(line->str);
        /* The output of several runs may have been joined. */
        if (!*text || g_strcmp0(text, header) == 0)
            continue;
        if (!(header ? line_read(&layout, text, take, context, error)
                     : layout_parse(&layout, header = g_strdup(text), error))) {
            g_prefix_error(error, "%s:%" PRIu64 ": ", name, number);
            return false;
        }
    }
    if (ferror(file))
        return fault_set_errno(error, "cannot read %s", name);
    return header || fault_set(error, FAULT__CODE__BAD_INPUT, "%s is empty", name);
}
