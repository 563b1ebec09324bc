/* scontrol update JobId=...: each key is read as the sbatch option that it stands for. */
#include <time.h>

#include "base/fault.h"
#include "base/input_limits.h"
#include "base/units.h"
#include "cli/tool.h"
#include "client/job_call.h"
#include "client/job_listing.h"
#include "cmd/scontrol/scontrol.h"
#include "submit/job_request.h"
#include "submit/job_values.h"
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
    size_t shortest;    /* How many of its letters must be typed. */
    const char *option; /* The option whose setter reads the value. */
    const char *fields; /* Those of JobSpec that it changes, separated by spaces. */
    key_reader *read;   /* In place of the option's setter alone. */
    const char *remark;
};

static void fields_add(struct change *change, const char *fields)
{
    char *rest = arena_strdup(change->request->arena, fields);
    for (char *field; (field = strsep(&rest, " "));)
        g_ptr_array_add(change->fields, field);
}

static bool option_read(struct change *change, const struct job_key *key, const char *value,
                        GError **error)
{
    const struct option_def *option = job_option_find(key->option);
    fields_add(change, key->fields);
    return option->set(change->request, option, value, error);
}

/* For the options that are flags in sbatch. */
static bool switch_read(struct change *change, const struct job_key *key, const char *value,
                        GError **error)
{
    fields_add(change, key->fields);
    return job_set_switch(change->request, job_option_find(key->option), value, error);
}

static bool sharing_read(struct change *change, const struct job_key *key, const char *value,
                         GError **error)
{
    bool allocs;
    if (!job_set_switch(&allocs, &(struct option_def){ 0 }, value, error))
        return false;
    change->request->shape.sharing =
        allocs ? SHAPE__SHARING__OVERSUBSCRIBE : SHAPE__SHARING__EXCLUSIVE;
    fields_add(change, key->fields);
    return true;
}

static bool admin_comment_read(struct change *change, const struct job_key *key, const char *value,
                               GError **error)
{
    change->request->details.admin_comment = (char *)value;
    fields_add(change, key->fields);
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
    fields_add(change, key->fields);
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

static bool site_factor_read(struct change *change, const struct job_key *key, const char *value,
                             GError **error)
{
    uint64_t amount;
    if (!count_parse(value + (*value == '-'), 0, INT32_MAX, &amount, error))
        return false;
    change->request->terms.site_factor = *value == '-' ? -(int32_t)amount : (int32_t)amount;
    fields_add(change, key->fields);
    return true;
}

#define MEMORY "shape.memory_scope shape.memory_mib"
#define NODES "shape.min_nodes shape.max_nodes"

/* A key with no option and no reader is unsupported. The first that a word matches counts. */
static const struct job_key keys[] = {
    { "Account", 1, "account", "terms.account" },
    { "AdminComment", 6, NULL, "details.admin_comment", admin_comment_read,
      "A comment that only administrators can set." },
    { "ArrayTaskThrottle", 10, .read = throttle_read,
      .remark = "How many tasks may run at once. 0 is no limit." },
    { "BurstBuffer", 1, .remark = "There are no burst buffers." },
    { "Clusters", 8, .remark = "Clusters do not federate." },
    { "ClusterFeatures", 8, .remark = "Clusters do not federate." },
    { "Comment", 3, "comment", "details.comment" },
    { "Contiguous", 3, "contiguous", "shape.contiguous", switch_read },
    { "CoreSpec", 5, .remark = "A job cannot set cores aside for the system." },
    { "CPUsPerTask", 6, "cpus-per-task", "shape.cpus_per_task" },
    { "Deadline", 3, "deadline", "terms.deadline" },
    { "DelayBoot", 5, .remark = "No node is rebooted for a job." },
    { "Dependency", 1, "dependency", "terms.dependency" },
    { "EligibleTime", 2, "begin", "terms.begin_time" },
    { "EndTime", 2, NULL, "terms.time_limit", end_time_read,
      "Sets a running job's time limit to the minute that reaches this time." },
    { "ExcNodeList", 3, "exclude", "shape.excluded_nodes" },
    { "Extra", 3, "extra", "details.extra" },
    { "Features", 1, "constraint", "shape.constraint" },
    { "Gres", 2, "gres", "shape.gres_per_node" },
    { "JobName", 4, "job-name", "terms.name" },
    { "Licenses", 1, "licenses", "shape.licenses" },
    { "MailType", 5, "mail-type", "details.mail_types" },
    { "MailUser", 5, "mail-user", "details.mail_user" },
    { "MCSLabel", 3, .remark = "Jobs have no security categories." },
    { "MinCPUsNode", 4, "mincpus", "shape.min_cpus_per_node" },
    { "MinMemoryCPU", 10, "mem-per-cpu", MEMORY },
    { "MinMemoryNode", 10, "mem", MEMORY },
    { "MinTmpDiskNode", 5, "tmp", "shape.tmp_disk_mib" },
    { "Name", 2, "job-name", "terms.name" },
    { "Nice", 2, "nice", "terms.nice" },
    { "NodeList", 8, .read = kept_nodes_read,
      .remark = "A running job gives up its other nodes, but is still charged for them. "
                "For a pending job, as --nodelist." },
    { "NumCPUs", 4, .read = cpu_count_read,
      .remark = "The least CPUs of a pending job, spread evenly over its nodes." },
    { "NumNodes", 4, "nodes", NODES },
    { "NumTasks", 4, "ntasks", "shape.tasks" },
    { "OverSubscribe", 2, "oversubscribe", "shape.sharing", sharing_read },
    { "Partition", 2, "partition", "shape.partitions" },
    { "Prefer", 3, "prefer", "shape.prefer" },
    { "Priority", 3, "priority", "terms.fixed_priority" },
    { "QOS", 1, "qos", "terms.qos" },
    { "Reboot", 3, .remark = "No node is rebooted for a job." },
    { "ReqCores", 4, "cores-per-socket", "shape.cores_per_socket" },
    { "ReqNodeList", 8, "nodelist", "shape.required_nodes" },
    { "ReqNodes", 8, "nodes", NODES },
    { "ReqProcs", 4, "ntasks", "shape.tasks" },
    { "ReqSockets", 4, "sockets-per-node", "shape.sockets_per_node" },
    { "ReqThreads", 4, "threads-per-core", "shape.threads_per_core" },
    { "Requeue", 4, "requeue", "terms.requeue" },
    { "ReservationName", 3, "reservation", "shape.reservation" },
    { "ResetAccrueTime", 5, .remark = "Hold and release the job instead." },
    { "Shared", 2, "oversubscribe", "shape.sharing", sharing_read },
    { "SiteFactor", 5, NULL, "terms.site_factor", site_factor_read,
      "An amount that an operator adds to the job's priority." },
    { "StartTime", 3, "begin", "terms.begin_time" },
    { "StdErr", 4, "error", "details.error" },
    { "StdIn", 4, "input", "details.input" },
    { "StdOut", 4, "output", "details.output" },
    { "Switches", 2, "switches", "shape.switches shape.switch_wait_seconds" },
    { "TasksPerNode", 2, "ntasks-per-node", "shape.tasks_per_node" },
    { "ThreadSpec", 2, .remark = "A job cannot set cores aside for the system." },
    { "TimeLimit", 5, "time", "terms.time_limit", time_limit_read,
      "As --time, or with + or - a change to the limit." },
    { "TimeMin", 5, "time-min", "terms.time_min" },
    { "wait-for-switch", 5, .remark = "Use Switches=COUNT@TIME." },
    { "WCKey", 2, "wckey", "details.wckey" },
    { "WorkDir", 2, "chdir", "details.work_dir", work_dir_read },
};

static bool key_is_supported(const struct job_key *key)
{
    return key->option || key->read;
}

void scontrol_job_keys_visit(support_visitor *visit, void *context)
{
    for (const struct job_key *key = keys; key < keys + G_N_ELEMENTS(keys); key++) {
        g_autofree char *remark = g_strdup(key->remark) ?: g_strdup_printf("As --%s.", key->option);
        enum support support = key_is_supported(key) ? SUPPORT_WORKS : SUPPORT_UNSUPPORTED;
        visit(&(struct support_row){ "scontrol update JobId", key->name, support, remark },
              context);
    }
}

static const struct job_key *key_find(const char *word)
{
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (scontrol_key_is(word, keys[i].name, keys[i].shortest))
            return &keys[i];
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
        return SCONTROL_KEY_REFUSE(typed, keys);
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
    g_autoptr(GPtrArray) jobs = jobs_find(filter, &error);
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
        !running_steps_query(filter, true, &(struct job_view){ 0 }, step_ref_add, refs, &error)) {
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
