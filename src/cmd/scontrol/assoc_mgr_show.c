/* scontrol show assoc_mgr: each limit, with what is used of it in parentheses. */
#include <inttypes.h>

#include "base/names.h"
#include "base/text.h"
#include "cli/tool.h"
#include "cmd/scontrol/scontrol.h"
#include "format/table.h"
#include "model/entity.h"
#include "model/tres.h"

/* Slurm always lists these, in this order. */
static char *const usual_resources[] = { "cpu",     "mem",     "energy", "node",
                                         "billing", "fs/disk", "vmem",   "pages" };

struct filter {
    const char *accounts; /* Each is NULL for all. */
    const char *users;
    const char *qos;
    const char *flags;
};

struct printer {
    GString *out;
    const char *cluster;
    bool oneliner;
    const AssocUsage *row;
};

static void line_begin(const struct printer *printer, int indent)
{
    size_t blanks = printer->oneliner ? 1 : (size_t)indent;
    memset(text_extend(text_append(printer->out, printer->oneliner ? "" : "\n"), blanks), ' ',
           blanks);
}

/* Appends "KEY=", after a space unless it begins a line. */
static GString *key_put(const struct printer *printer, const char *key)
{
    GString *out = printer->out;
    bool is_first = out->len && out->str[out->len - 1] == ' ';
    return text_append(text_append(text_append(out, is_first ? "" : " "), key), "=");
}

#define LIMIT_OF(printer, kind) entity_limit((printer)->row->entity, LIMIT__KIND__##kind)

static void bound_put(GString *out, const uint64_t *bound, uint64_t used)
{
    if (bound)
        count_format(out, *bound);
    count_format(text_append(out, bound ? "(" : "N("), used);
    g_string_append_c(out, ')');
}

static void count_put(const struct printer *printer, const char *key, const Limit *limit,
                      uint64_t used)
{
    bound_put(key_put(printer, key), limit ? &limit->count : NULL, used);
}

/* One that an association does not have is left blank. */
static void own_count_put(const struct printer *printer, const char *key, const Limit *limit,
                          uint64_t used)
{
    GString *out = key_put(printer, key);
    if (limit)
        bound_put(out, &limit->count, used);
}

static void resources_add(GPtrArray *names, const Tres *tres)
{
    for (size_t i = 0; tres && i < tres->n_items; i++)
        if (!g_ptr_array_find_with_equal_func(names, tres->items[i]->name, g_str_equal, NULL))
            g_ptr_array_add(names, tres->items[i]->name);
}

static void resources_put(const struct printer *printer, int indent, const char *key,
                          const Limit *limit, const Tres *used)
{
    const Tres *bounds = limit ? limit->tres : NULL;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(usual_resources); i++)
        g_ptr_array_add(names, usual_resources[i]);
    resources_add(names, used);
    resources_add(names, bounds);
    line_begin(printer, indent);
    GString *out = key_put(printer, key);
    for (guint i = 0; i < names->len; i++) {
        const char *name = names->pdata[i];
        const Tres__Item *bound = tres_find(bounds, name);
        text_append(text_append(text_append(out, i ? "," : ""), name), "=");
        bound_put(out, bound ? &bound->count : NULL, tres_count(used, name));
    }
}

/* A limit on each job, of which nothing is used up. */
static void setting_put(const struct printer *printer, const char *key, const Limit *limit)
{
    GString *out = key_put(printer, key);
    for (size_t i = 0; limit && limit->tres && i < limit->tres->n_items; i++)
        g_string_append_printf(out, "%s%s=%" PRIu64, i ? "," : "", limit->tres->items[i]->name,
                               limit->tres->items[i]->count);
    if (limit && !limit->tres)
        g_string_append_printf(out, "%" PRIu64, limit->count);
}

static void setting_line_put(const struct printer *printer, const char *key, const Limit *limit)
{
    line_begin(printer, 4);
    setting_put(printer, key, limit);
}

static void group_limits_put(const struct printer *printer)
{
    const AssocUsage *row = printer->row;
    line_begin(printer, 4);
    count_put(printer, "GrpJobs", LIMIT_OF(printer, GRP_JOBS), row->running);
    count_put(printer, "GrpJobsAccrue", LIMIT_OF(printer, GRP_JOBS_ACCRUE), row->accruing);
    if (row->entity->kind != ENTITY__KIND__QOS)
        line_begin(printer, 4);
    count_put(printer, "GrpSubmitJobs", LIMIT_OF(printer, GRP_SUBMIT), row->submitted);
    setting_put(printer, "GrpWall", LIMIT_OF(printer, GRP_WALL));
    g_string_append_printf(printer->out, "%s(%.2f)", LIMIT_OF(printer, GRP_WALL) ? "" : "N",
                           row->wall_minutes);
    resources_put(printer, 4, "GrpTRES", LIMIT_OF(printer, GRP_TRES), row->held);
    resources_put(printer, 4, "GrpTRESMins", LIMIT_OF(printer, GRP_TRES_MINS), row->minutes);
    resources_put(printer, 4, "GrpTRESRunMins", LIMIT_OF(printer, GRP_TRES_RUN_MINS),
                  row->run_minutes);
}

static void job_limits_put(const struct printer *printer)
{
    setting_put(printer, "MaxWallPJ", LIMIT_OF(printer, MAX_WALL));
    setting_line_put(printer, "MaxTRESPJ", LIMIT_OF(printer, MAX_TRES));
    setting_line_put(printer, "MaxTRESPN", LIMIT_OF(printer, MAX_TRES_PER_NODE));
    setting_line_put(printer, "MaxTRESMinsPJ", LIMIT_OF(printer, MAX_TRES_MINS));
    setting_line_put(printer, "MinPrioThresh", LIMIT_OF(printer, MIN_PRIORITY_THRESHOLD));
}

static uint64_t priority_of(const struct printer *printer)
{
    return LIMIT_OF(printer, PRIORITY) ? LIMIT_OF(printer, PRIORITY)->count : 0;
}

static void association_put(const struct printer *printer)
{
    const AssocUsage *row = printer->row;
    const Entity *entity = row->entity;
    bool is_user = entity->kind == ENTITY__KIND__ASSOCIATION;
    g_string_append_printf(printer->out, "ClusterName=%s Account=%s UserName=%s", printer->cluster,
                           is_user ? entity->account : entity->name, is_user ? entity->name : "");
    if (is_user && entity->has_uid)
        g_string_append_printf(printer->out, "(%u)", entity->uid);
    g_string_append_printf(printer->out, " Partition=%s Priority=%" PRIu64 " ID=%u",
                           entity->partition, priority_of(printer), entity->id);
    line_begin(printer, 4);
    g_string_append_printf(printer->out, "UsageRaw/Norm/Efctv=%.2f/%.2f/%.2f", row->raw_usage,
                           row->norm_usage, row->effective_usage);
    line_begin(printer, 4);
    g_string_append_printf(printer->out, "ParentAccount=%s DefAssoc=%s",
                           is_user ? "" : entity->account, row->is_default ? "Yes" : "No");
    group_limits_put(printer);
    line_begin(printer, 4);
    own_count_put(printer, "MaxJobs", LIMIT_OF(printer, MAX_JOBS), row->running);
    own_count_put(printer, "MaxJobsAccrue", LIMIT_OF(printer, MAX_JOBS_ACCRUE), row->accruing);
    own_count_put(printer, "MaxSubmitJobs", LIMIT_OF(printer, MAX_SUBMIT), row->submitted);
    job_limits_put(printer);
}

static void account_part_put(const struct printer *printer, const AssocUsage *part)
{
    line_begin(printer, 6);
    g_string_append(printer->out, part->holder);
    line_begin(printer, 8);
    count_put(printer, "MaxJobsPA", LIMIT_OF(printer, MAX_JOBS_PER_ACCOUNT), part->running);
    count_put(printer, "MaxJobsAccruePA", LIMIT_OF(printer, MAX_JOBS_ACCRUE_PER_ACCOUNT),
              part->accruing);
    count_put(printer, "MaxSubmitJobsPA", LIMIT_OF(printer, MAX_SUBMIT_PER_ACCOUNT),
              part->submitted);
    resources_put(printer, 8, "MaxTRESPA", LIMIT_OF(printer, MAX_TRES_PER_ACCOUNT), part->held);
}

static void user_part_put(const struct printer *printer, const AssocUsage *part)
{
    line_begin(printer, 6);
    g_string_append_printf(printer->out, "%s(%s)",
                           user_name((uid_t)g_ascii_strtoull(part->holder, NULL, 10)),
                           part->holder);
    line_begin(printer, 8);
    count_put(printer, "MaxJobsPU", LIMIT_OF(printer, MAX_JOBS), part->running);
    count_put(printer, "MaxJobsAccruePU", LIMIT_OF(printer, MAX_JOBS_ACCRUE), part->accruing);
    count_put(printer, "MaxSubmitJobsPU", LIMIT_OF(printer, MAX_SUBMIT), part->submitted);
    resources_put(printer, 8, "MaxTRESPU", LIMIT_OF(printer, MAX_TRES_PER_USER), part->held);
}

static void qos_put(const struct printer *printer)
{
    const AssocUsage *row = printer->row;
    g_string_append_printf(printer->out, "QOS=%s(%u)", row->entity->name, row->entity->id);
    line_begin(printer, 4);
    g_string_append_printf(printer->out, "UsageRaw=%f", row->raw_usage);
    group_limits_put(printer);
    line_begin(printer, 4);
    job_limits_put(printer);
    setting_line_put(printer, "MinTRESPJ", LIMIT_OF(printer, MIN_TRES));
    line_begin(printer, 4);
    g_string_append_printf(printer->out, "Priority=%" PRIu64, priority_of(printer));
    line_begin(printer, 4);
    g_string_append(printer->out, "Account Limits");
    for (size_t i = 0; i < row->n_accounts; i++)
        account_part_put(printer, row->accounts[i]);
    line_begin(printer, 4);
    g_string_append(printer->out, "User Limits");
    for (size_t i = 0; i < row->n_users; i++)
        user_part_put(printer, row->users[i]);
}

static bool is_wanted(const struct filter *filter, const Entity *entity)
{
    if (entity->kind == ENTITY__KIND__QOS)
        return names_admit(filter->flags, "qos") && names_admit(filter->qos, entity->name);
    if (entity->kind == ENTITY__KIND__ACCOUNT)
        return names_admit(filter->flags, "assoc") && names_admit(filter->accounts, entity->name);
    return names_admit(filter->flags, "assoc") && names_admit(filter->accounts, entity->account) &&
           names_admit(filter->users, entity->name);
}

static bool filter_read(struct filter *filter, char **words)
{
    for (; *words; words++) {
        const char *equals = strchr(*words, '=');
        const char **list = scontrol_key_is(*words, "accounts", 1) ? &filter->accounts
                            : scontrol_key_is(*words, "users", 1)  ? &filter->users
                            : scontrol_key_is(*words, "qos", 1)    ? &filter->qos
                            : scontrol_key_is(*words, "flags", 1)  ? &filter->flags
                                                                   : NULL;
        if (!list || !equals)
            return scontrol_error("\"%s\" is not accounts=, users=, qos= or flags=", *words);
        *list = equals + 1;
    }
    g_auto(GStrv) flags = g_strsplit(filter->flags ?: "", ",", -1);
    for (char **flag = flags; *flag; flag++)
        if (!names_contain("assoc,qos", *flag))
            return scontrol_error(
                "flags=%s is not assoc or qos; for the records of users, use sacctmgr show user",
                *flag);
    return true;
}

bool scontrol_assoc_mgr_show(const struct scontrol *scontrol, char **words)
{
    struct filter filter = { 0 };
    if (!filter_read(&filter, words))
        return false;
    AssocUsageQuery query = ASSOC_USAGE_QUERY__INIT;
    query.with_qos = true;
    g_autoptr(GError) error = NULL;
    const Reply *reply = tool_call(&REQUEST(STANDING_QUERY, standing_query, &query), &error);
    if (!reply) {
        tool_fault("", error);
        return false;
    }
    g_autoptr(GString) out = g_string_new("Current Association Manager state\n");
    const char *gap = scontrol->oneliner ? "" : "\n", *last_title = "";
    for (size_t i = 0; i < reply->assoc_usages->n_rows; i++) {
        const AssocUsage *row = reply->assoc_usages->rows[i];
        if (!is_wanted(&filter, row->entity))
            continue;
        bool is_qos = row->entity->kind == ENTITY__KIND__QOS;
        const char *title = is_qos ? "QOS" : "Association";
        if (!g_str_equal(title, last_title))
            g_string_append_printf(out, "%s%s Records\n%s", gap, title, gap);
        last_title = title;
        (is_qos ? qos_put : association_put)(
            &(struct printer){ out, reply->cluster, scontrol->oneliner, row });
        output_flush_if_full(g_string_append_c(out, '\n'));
    }
    output_flush(out);
    return true;
}
