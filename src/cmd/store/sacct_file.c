#include "cmd/store/sacct_file.h"

#include <stdlib.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "base/hostlist.h"
#include "base/names.h"
#include "base/text.h"
#include "base/units.h"
#include "format/sacct_reader.h"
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

static bool name_read(void *row, void *member, char *text, GError **error)
{
    for (char *at = text; *at; at++)
        *at = g_ascii_tolower(*at);
    return sacct_text_read(row, member, text, error);
}

static bool owner_id_read(void *row, void *member, char *text, GError **error)
{
    struct draft *draft = row;
    draft->has_uid |= member == &draft->job.uid;
    draft->has_gid |= member == &draft->job.gid;
    return sacct_count_read(row, member, text, error);
}

static bool raw_id_read(void *row, void *member, char *text, GError **error)
{
    return count_parse(text, 1, UINT32_MAX, member, error);
}

/* "7", "7_3", "7_[4-9]" or "7+1". Only the first is the job's own id. */
static bool id_read(void *row, void *member, char *text, GError **error)
{
    struct draft *draft = row;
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

static bool state_read(void *row, void *member, char *text, GError **error)
{
    struct draft *draft = row;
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

static bool exit_code_read(void *row, void *member, char *text, GError **error)
{
    const char *rest = text;
    uint64_t code, signal;
    if (!digits_read(&rest, &code) || *rest++ != ':' || !digits_read(&rest, &signal) || *rest)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "\"%.80s\" is not CODE:SIGNAL", text);
    *(uint32_t *)member = (uint32_t)W_EXITCODE(code & UINT8_MAX, signal & INT8_MAX);
    return true;
}

static bool limit_read(void *row, void *member, char *text, GError **error)
{
    return names_contain("Partition_Limit,INVALID", text) || minutes_parse(text, member, error);
}

static bool nodes_read(void *row, void *member, char *text, GError **error)
{
    if (g_str_has_prefix(text, "None assigned"))
        return true;
    g_autoptr(GPtrArray) names = hostlist_parse(text, error);
    return names && sacct_text_read(row, member, text, error);
}

/* Energy and the like are consumed, not held. */
static bool tres_read(void *row, void *member, char *text, GError **error)
{
    struct draft *draft = row;
    for (char *item; (item = strsep(&text, ","));) {
        g_autofree char *name = g_strndup(item, strcspn(item, "="));
        if (tres_type(name) >= 0 && !tres_amend(draft->tres, item, error))
            return false;
    }
    return true;
}

#define AT(member) offsetof(struct draft, member)
static const struct sacct_column columns[] = {
    { "JobIDRaw", raw_id_read, AT(job.id) },
    { "JobID", id_read },
    { "JobName", sacct_text_read, AT(terms.name) },
    { "User", sacct_text_read, AT(user) },
    { "UID", owner_id_read, AT(job.uid) },
    { "GID", owner_id_read, AT(job.gid) },
    { "Account", name_read, AT(terms.account) },
    { "QOS", name_read, AT(terms.qos) },
    { "Partition", sacct_text_read, AT(job.partitions) },
    { "State", state_read },
    { "ExitCode", exit_code_read, AT(job.wait_status) },
    { "DerivedExitCode", exit_code_read, AT(run.derived_wait_status) },
    { "Submit", sacct_date_read, AT(job.submit_time) },
    { "Eligible", sacct_date_read, AT(job.eligible_time) },
    { "Start", sacct_date_read, AT(run.start_time) },
    { "End", sacct_date_read, AT(job.end_time) },
    { "Suspended", sacct_seconds_read, AT(run.suspended_seconds) },
    { "Timelimit", limit_read, AT(terms.time_limit) },
    { "AllocCPUS,NCPUS", sacct_count_read, AT(job.cpu_count) },
    { "AllocNodes,NNodes", sacct_count_read, AT(job.node_count) },
    { "AllocTRES", tres_read },
    { "NodeList", nodes_read, AT(run.nodes) },
    { "WorkDir", sacct_text_read, AT(details.work_dir) },
    { "WCKey", sacct_text_read, AT(details.wckey) },
    { "Comment", sacct_text_read, AT(details.comment) },
    { 0 },
};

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

static struct sacct_reader *header_read(const char *line, GError **error)
{
    static const char *const needs[] = {
        "JobIDRaw,JobID", "User,UID", "State", "Start", "End", "AllocTRES,AllocCPUS,NCPUS", NULL
    };
    g_autoptr(SacctReader) reader = sacct_reader_new(line, columns, error);
    g_autofree char *missing = reader ? sacct_reader_missing(reader, needs) : NULL;
    if (!missing)
        return g_steal_pointer(&reader);
    fault_set(error, FAULT__CODE__BAD_INPUT, "expected the header of sacct -P, with a column %s",
              missing);
    return NULL;
}

static bool line_read(const struct sacct_reader *reader, char *line, past_job_taker *take,
                      void *context, GError **error)
{
    AUTO_MESSAGE Tres *tres = message_new(&tres__descriptor);
    struct draft draft = { JOB__INIT,        TERMS__INIT, RUN__INIT, DETAILS__INIT,
                           ARRAY_PART__INIT, tres,        "" };
    draft.job.terms = &draft.terms;
    enum sacct_line kind = sacct_line_read(reader, line, &draft, error);
    if (kind != SACCT_LINE_JOB)
        return kind == SACCT_LINE_OTHER;
    g_autoptr(GString) gres = g_string_new(NULL);
    resources_resolve(&draft, gres);
    const struct past_job past = { &draft.job,    &draft.details, draft.user,
                                   draft.has_uid, draft.has_gid,  tres };
    return times_resolve(&draft, error) && take(context, &past, error);
}

bool sacct_file_read(FILE *file, const char *name, past_job_taker *take, void *context,
                     GError **error)
{
    g_autoptr(SacctReader) reader = NULL;
    g_autoptr(GString) line = g_string_new(NULL);
    g_autofree char *buffer = NULL;
    size_t room = 0;
    for (uint64_t number = 1; getline(&buffer, &room, file) >= 0; number++) {
        text_normalise(g_string_assign(line, buffer));
        char *text = g_strstrip(line->str);
        if (!*text)
            continue;
        if (reader ? !line_read(reader, text, take, context, error)
                   : !(reader = header_read(text, error))) {
            g_prefix_error(error, "%s:%" PRIu64 ": ", name, number);
            return false;
        }
    }
    if (ferror(file))
        return fault_set_errno(error, "cannot read %s", name);
    return reader || fault_set(error, FAULT__CODE__BAD_INPUT, "%s is empty", name);
}
