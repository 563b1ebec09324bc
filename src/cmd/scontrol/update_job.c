/* scontrol update JobId=...: each key is read as the sbatch option that it stands for. */
#include <time.h>

#include "base/fault.h"
#include "base/input_limits.h"
#include "base/units.h"
#include "cli/tool.h"
#include "client/job_call.h"
#include "cmd/scontrol/scontrol.h"
#include "submit/job_request.h"
#include "submit/job_values.h"
#include "views/job_listing.h"
#include "views/step_row.h"

struct change {
    struct job_request *request;
    JobUpdate update;
    GPtrArray *fields;
    GPtrArray *refs;
    char *selected_name; /* With no JobId, JobName chooses the jobs instead of renaming them. */
    uint32_t user;
    bool has_user;
    int64_t end_time;
    size_t count; /* Of the keys that change something. */
};
typedef struct change Change;

struct job_key;
typedef bool key_reader(struct change *change, const struct job_key *key, const char *value,
                        GError **error);

struct job_key {
    const char *name;
    size_t shortest;      /* How many of its letters must be typed. */
    const char *option;   /* The option whose setter reads the value. */
    const char *paths[2]; /* The fields that it changes. */
    key_reader *read;     /* In place of the option's setter alone. */
    const char *remark;
};

static void fields_add(struct change *change, const struct job_key *key)
{
    for (size_t i = 0; i < G_N_ELEMENTS(key->paths) && key->paths[i]; i++)
        g_ptr_array_add(change->fields, (char *)key->paths[i]);
}

static bool option_read(struct change *change, const struct job_key *key, const char *value,
                        GError **error)
{
    const struct option_def *option = job_option_find(key->option);
    fields_add(change, key);
    return option->set(change->request, option, value, error);
}

static bool plain_read(struct change *change, const struct job_key *key, const char *value,
                       GError **error)
{
    struct option_def option;
    job_option_for_field(job_field_find(key->paths[0]), &option);
    fields_add(change, key);
    return option.set(change->request, &option, value, error);
}

static bool sharing_read(struct change *change, const struct job_key *key, const char *value,
                         GError **error)
{
    bool allocs;
    if (!job_set_switch(&allocs, &(struct option_def){ 0 }, value, error))
        return false;
    change->request->shape.sharing =
        allocs ? SHAPE__SHARING__OVERSUBSCRIBE : SHAPE__SHARING__EXCLUSIVE;
    fields_add(change, key);
    return true;
}

static bool work_dir_read(struct change *change, const struct job_key *key, const char *value,
                          GError **error)
{
    if (*value != '/')
        return fault_set(error, FAULT__CODE__BAD_INPUT, "\"%s\" is not an absolute path", value);
    return option_read(change, key, value, error);
}

static bool time_limit_read(struct change *change, const struct job_key *key, const char *value,
                            GError **error)
{
    if (*value != '+' && *value != '-')
        return option_read(change, key, value, error);
    uint32_t minutes;
    if (!minutes_parse(value + 1, &minutes, error))
        return false;
    if (minutes == MINUTES_UNLIMITED)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "\"%s\" is no amount to add or take",
                         value);
    change->update.time_limit_change = *value == '+' ? (int32_t)minutes : -(int32_t)minutes;
    return true;
}

static bool end_time_read(struct change *change, const struct job_key *key, const char *value,
                          GError **error)
{
    int64_t now = time(NULL);
    if (!date_parse(value, now, false, &change->end_time, error))
        return false;
    fields_add(change, key);
    return change->end_time >= now ||
           fault_set(error, FAULT__CODE__BAD_INPUT, "%s is in the past", value);
}

static bool throttle_read(struct change *change, const struct job_key *key, const char *value,
                          GError **error)
{
    uint64_t throttle;
    if (!count_parse(value, 0, INT32_MAX, &throttle, error))
        return false;
    change->update.set_throttle = true;
    change->update.throttle = (uint32_t)throttle;
    return true;
}

static bool cpu_count_read(struct change *change, const struct job_key *key, const char *value,
                           GError **error)
{
    uint64_t cpus;
    if (!count_parse(value, 1, INT32_MAX, &cpus, error))
        return false;
    change->update.cpu_count = (uint32_t)cpus;
    return true;
}

static bool kept_nodes_read(struct change *change, const struct job_key *key, const char *value,
                            GError **error)
{
    change->update.kept_nodes = (char *)value;
    return *value || fault_set(error, FAULT__CODE__BAD_INPUT, "a job must keep at least one node");
}

#define SWITCHES JOB_PATH(shape, switches), JOB_PATH(shape, switch_wait_seconds)
#define MEMORY JOB_PATH(shape, memory_scope), JOB_PATH(shape, memory_mib)
#define NODES JOB_PATH(shape, min_nodes), JOB_PATH(shape, max_nodes)

/*
 * Sorted by name. model/job_field.c names the rest. A key with no option and no reader is
 * unsupported.
 */
static const struct job_key own_keys[] = {
    { "ArrayTaskThrottle", 10, .read = throttle_read,
      .remark = "How many tasks may run at once. 0 is no limit." },
    { "BurstBuffer", 1, .remark = "There are no burst buffers." },
    { "Clusters", 8, .remark = "Clusters do not federate." },
    { "ClusterFeatures", 8, .remark = "Clusters do not federate." },
    { "CoreSpec", 5, .remark = "A job cannot set cores aside for the system." },
    { "DelayBoot", 5, .remark = "No node is rebooted for a job." },
    { "EligibleTime", 2, "begin", { JOB_PATH(terms, begin_time) } },
    { "EndTime", 2, NULL, .paths[0] = JOB_PATH(terms, time_limit), .read = end_time_read,
      .remark = "Sets a running job's time limit to the minute that reaches this time." },
    { "ExcNodeList", 3, "exclude", { JOB_PATH(shape, excluded_nodes) } },
    { "Gres", 2, "gres", { JOB_PATH(shape, gres_per_node) } },
    { "MailType", 5, "mail-type", { JOB_PATH(details, mail_types) } },
    { "MCSLabel", 3, .remark = "Jobs have no security categories." },
    { "MinMemoryCPU", 10, "mem-per-cpu", { MEMORY } },
    { "MinMemoryNode", 10, "mem", { MEMORY } },
    { "Name", 2, "job-name", { JOB_PATH(terms, name) } },
    { "Nice", 2, "nice", { JOB_PATH(terms, nice) } },
    { "NodeList", 8, .read = kept_nodes_read,
      .remark = "A running job gives up its other nodes, but is still charged for them. "
                "For a pending job, as --nodelist." },
    { "NumCPUs", 4, .read = cpu_count_read,
      .remark = "The least CPUs of a pending job, spread evenly over its nodes." },
    { "NumNodes", 4, "nodes", { NODES } },
    { "OverSubscribe", 2, "oversubscribe", { JOB_PATH(shape, sharing) }, sharing_read },
    { "Priority", 3, "priority", { JOB_PATH(terms, fixed_priority) } },
    { "Reboot", 3, .remark = "No node is rebooted for a job." },
    { "ReqNodeList", 8, "nodelist", { JOB_PATH(shape, required_nodes) } },
    { "ReqNodes", 8, "nodes", { NODES } },
    { "ReqProcs", 4, "ntasks", { JOB_PATH(shape, tasks) } },
    { "Requeue", 4, "requeue", { JOB_PATH(terms, requeue) } },
    { "ResetAccrueTime", 5, .remark = "Hold and release the job instead." },
    { "Shared", 2, "oversubscribe", { JOB_PATH(shape, sharing) }, sharing_read },
    { "StdErr", 4, "error", { JOB_PATH(details, error) } },
    { "StdIn", 4, "input", { JOB_PATH(details, input) } },
    { "StdOut", 4, "output", { JOB_PATH(details, output) } },
    { "Switches", 2, "switches", { SWITCHES } },
    { "ThreadSpec", 2, .remark = "A job cannot set cores aside for the system." },
    { "TimeLimit", 5, "time", .paths[0] = JOB_PATH(terms, time_limit), .read = time_limit_read,
      .remark = "As --time, or with + or - a change to the limit." },
    { "wait-for-switch", 5, .remark = "Use Switches=COUNT@TIME." },
    { "WorkDir", 2, "chdir", { JOB_PATH(details, work_dir) }, work_dir_read },
};

static void key_for_field(const struct job_field *field, void *entry)
{
    *(struct job_key *)entry = (struct job_key){
        .name = field->update.key,
        .shortest = field->update.shortest,
        .option = field->option.name,
        .paths = { field->path },
        .read = plain_read,
        .remark = field->update.remark,
    };
}

static const GArray *keys_get(void)
{
    static GArray *keys;
    return keys = keys ?: JOB_FIELDS_MERGE(own_keys, key_for_field);
}

#define KEYS ((const struct job_key *)(const void *)keys_get()->data)

static bool key_is_supported(const struct job_key *key)
{
    return key->option || key->read;
}

void scontrol_job_keys_visit(support_visitor *visit, void *context)
{
    for (const struct job_key *key = KEYS; key->name; key++) {
        g_autofree char *remark = g_strdup(key->remark) ?: g_strdup_printf("As --%s.", key->option);
        enum support support = key_is_supported(key) ? SUPPORT_WORKS : SUPPORT_UNSUPPORTED;
        visit(&(struct support_row){ "scontrol update JobId", key->name, support, remark },
              context);
    }
}

/* The first that the word matches. */
static const struct job_key *key_find(const char *word)
{
    for (const struct job_key *key = KEYS; key->name; key++)
        if (scontrol_key_is(word, key->name, key->shortest))
            return key;
    return NULL;
}

/* "TimeLimit+=5" is another way to write "TimeLimit=+5". */
static char *sign_move(struct change *change, const char *word)
{
    char *copy = arena_strdup(change->request->arena, word);
    char *equals = strchr(copy, '=');
    if (equals && equals > copy && strchr("+-", equals[-1])) {
        *equals = equals[-1];
        equals[-1] = '=';
    }
    return copy;
}

static bool setting_read(struct change *change, const char *typed)
{
    const char *word = sign_move(change, typed);
    const struct job_key *key = key_find(word);
    if (!key)
        return scontrol_key_refuse(typed, &KEYS->name, keys_get()->len, sizeof(*key));
    if (!key_is_supported(key))
        tool_note("%s", key->remark);
    if (!key_is_supported(key) || (strcmp(word, typed) != 0 && key->read != time_limit_read))
        return scontrol_word_refuse(typed);
    const char *value = strchr(word, '=');
    if (!value && strcmp(key->name, "Nice") != 0)
        return scontrol_error("%s needs a value, as in %s=VALUE", word, key->name);

    g_autoptr(GError) error = NULL;
    change->count++;
    if ((key->read ?: option_read)(change, key, value ? value + 1 : NULL, &error))
        return true;
    tool_error("Invalid %s value: %s", key->name, error->message);
    return false;
}

static bool word_read(struct change *change, char *word, bool has_ids)
{
    char *value = strchr(word, '=');
    if (value && scontrol_key_is(word, "JobId", 3))
        return scontrol_jobs_parse(value + 1, change->refs);
    if (value && !has_ids &&
        (scontrol_key_is(word, "JobName", 4) || scontrol_key_is(word, "Name", 2))) {
        change->selected_name = value + 1;
        return true;
    }
    if (!value || !scontrol_key_is(word, "UserID", 3))
        return setting_read(change, word);
    g_autoptr(GError) error = NULL;
    change->has_user = true;
    return user_parse(value + 1, &change->user, &error) || scontrol_error("%s", error->message);
}

static bool change_send(struct change *change, JobFilter *filter)
{
    change->update.spec = &change->request->spec;
    change->update.fields = (char **)change->fields->pdata;
    change->update.n_fields = change->fields->len;
    JobAction action = JOB_ACTION__INIT;
    action.kind = JOB_ACTION__KIND__UPDATE;
    action.filter = filter;
    action.update = &change->update;
    return scontrol_action_send(&action);
}

static bool job_end_move(struct change *change, const Job *job)
{
    AUTO_MESSAGE JobRef *ref = job_ref_new(job);
    if (job->state != JOB__STATE__RUNNING || !job->run) {
        g_autoptr(GString) id = g_string_new(NULL);
        job_ref_format(id, ref);
        return scontrol_error("%s for job %s", fault_line(FAULT__CODE__NOT_RUNNING), id->str);
    }
    int64_t seconds = change->end_time - job->run->start_time - job->run->suspended_seconds;
    change->request->terms.time_limit = (uint32_t)CLAMP((seconds + 59) / 60, 1, INT32_MAX);
    JobFilter filter = JOB_FILTER__INIT;
    filter.jobs = &ref;
    filter.n_jobs = 1;
    return change_send(change, &filter);
}

/* An end time is a different time limit for each job. */
static bool ends_move(struct change *change, JobFilter *filter)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) jobs = jobs_find(tool_client(), filter, &error);
    if (jobs && jobs->len == 0)
        fault_set(&error, FAULT__CODE__INVALID_JOB, "no such job is in the queue");
    if (!jobs || jobs->len == 0) {
        tool_fault("scontrol: error: ", error);
        return false;
    }
    bool all_ok = true;
    for (guint i = 0; i < jobs->len; i++)
        all_ok &= job_end_move(change, jobs->pdata[i]);
    return all_ok;
}

static void change_clear(struct change *change)
{
    job_request_free(change->request);
    g_ptr_array_unref(change->fields);
    g_ptr_array_unref(change->refs);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Change, change_clear)

bool scontrol_job_update(const struct scontrol *scontrol, char **words)
{
    g_auto(Change)
        change = { job_request_new(), JOB_UPDATE__INIT, g_ptr_array_new(), messages_new() };
    bool has_ids = false;
    for (char **word = words; *word; word++)
        has_ids |= scontrol_key_is(*word, "JobId", 3);
    for (char **word = words; *word; word++)
        if (!word_read(&change, *word, has_ids))
            return false;
    if (change.refs->len == 0 && !change.selected_name)
        return scontrol_error("No job is named: give JobId or JobName");
    if (change.count == 0)
        return scontrol_error("No changes specified");

    JobFilter filter = JOB_FILTER__INIT;
    filter_jobs_set(&filter, change.refs);
    filter.names = &change.selected_name;
    filter.n_names = change.selected_name != NULL;
    filter.users = &change.user;
    filter.n_users = change.has_user;
    return change.end_time ? ends_move(&change, &filter) : change_send(&change, &filter);
}

static void step_ref_add(const struct job_row *row, void *refs)
{
    if (row->step->id == STEP_BATCH)
        return;
    JobRef *ref = message_new(&job_ref__descriptor);
    ref->id = row->job->id;
    ref->has_step = true;
    ref->step = row->step->id;
    g_ptr_array_add(refs, ref);
}

/* A job's id stands for each of its running steps. */
static bool steps_parse(const char *text, GPtrArray *refs)
{
    if (strchr(text, '.') || !*text)
        return scontrol_jobs_parse(text, refs);
    g_autoptr(GError) error = NULL;
    AUTO_MESSAGE JobFilter *filter =
        job_selection_parse(&(struct job_selection){ .jobs = text }, &error);
    if (!filter ||
        !running_steps_query(tool_client(), filter, true, NULL, step_ref_add, refs, &error)) {
        tool_fault("scontrol: error: ", error);
        return false;
    }
    return refs->len > 0 || scontrol_error("Job %s has no running step", text);
}

static bool step_word_read(struct change *change, const char *word)
{
    const char *value = strchr(word, '=');
    if (value && scontrol_key_is(word, "StepId", 4)) {
        g_auto(GStrv) ids = g_strsplit(value + 1, ",", -1);
        for (char **id = ids; *id; id++)
            if (!steps_parse(*id, change->refs))
                return false;
        return true;
    }
    const struct job_key *key = key_find(sign_move(change, word));
    return key && key->read == time_limit_read ? setting_read(change, word)
                                               : scontrol_word_refuse(word);
}

bool scontrol_step_update(const struct scontrol *scontrol, char **words)
{
    g_auto(Change)
        change = { job_request_new(), JOB_UPDATE__INIT, g_ptr_array_new(), messages_new() };
    for (char **word = words; *word; word++)
        if (!step_word_read(&change, *word))
            return false;
    if (change.refs->len == 0)
        return scontrol_error("No step is named: give StepId=JOB.STEP");
    if (change.count == 0)
        return scontrol_error("No changes specified");
    JobFilter filter = JOB_FILTER__INIT;
    filter_jobs_set(&filter, change.refs);
    return change_send(&change, &filter);
}
