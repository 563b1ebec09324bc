/* sacctmgr --json: accounts, users, associations, QOS and the cluster. */
#include <math.h>

#include "base/names.h"
#include "cli/json_document.h"
#include "cli/tool.h"
#include "cmd/sacctmgr/sacctmgr.h"

/* With withassoc, a user or an account has a row for each association. */
struct record {
    AccountRow *const *rows;
    size_t count;
    const char *cluster;
};

#define GETTER(name, value)                                                                        \
    static struct cell name(const void *any)                                                       \
    {                                                                                              \
        const struct record *record = any;                                                         \
        G_GNUC_UNUSED const Entity *entity = record->rows[0]->entity;                              \
        G_GNUC_UNUSED const Entity *association = record->rows[0]->association;                    \
        return value;                                                                              \
    }

static bool is_account(const Entity *entity)
{
    return entity->kind == ENTITY__KIND__ACCOUNT;
}

/* How the schema spells each of a QOS's flags. */
static struct cell flag_names(const char *flags)
{
    static const char *const names[][2] = {
        { "DenyOnLimit", "DENY_LIMIT" },
        { "EnforceUsageThreshold", "ENFORCE_USAGE_THRESHOLD" },
        { "NoDecay", "NO_DECAY" },
        { "NoReserve", "NO_RESERVE" },
        { "OverPartQOS", "OVERRIDE_PARTITION_QOS" },
        { "PartitionMaxNodes", "PARTITION_MAXIMUM_NODE" },
        { "PartitionMinNodes", "PARTITION_MINIMUM_NODE" },
        { "PartitionTimeLimit", "PARTITION_TIME_LIMIT" },
        { "RequiresReservation", "REQUIRED_RESERVATION" },
        { "UsageFactorSafe", "USAGE_FACTOR_SAFE" },
    };
    GString *text = cell_buffer();
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (names_contain(flags, names[i][0]))
            g_string_append_printf(text, "%s,", names[i][1]);
    return cell_text(text->str);
}

static struct cell mode_names(const char *modes)
{
    if (!*modes || g_str_equal(modes, "off"))
        return cell_text("DISABLED");
    return cell_text(g_string_ascii_up(g_string_append(cell_buffer(), modes))->str);
}

/* A QOS whose priority is not set has 0. */
static struct cell qos_priority(const Entity *qos)
{
    const Limit *priority = entity_limit(qos, LIMIT__KIND__PRIORITY);
    return cell_count(priority ? (int64_t)priority->count : 0);
}

GETTER(get_name, cell_text(entity->name))
GETTER(get_description, cell_text(entity->description))
GETTER(get_organization, cell_text(entity->organization))
GETTER(get_level, cell_text(message_enum_name(&entity__level__descriptor, (int)entity->level)))
GETTER(get_default_account, cell_text(entity->account))
GETTER(get_default_wckey, cell_text(entity->default_wckey))
GETTER(get_cluster, cell_text(record->cluster))
GETTER(get_id, cell_count((association ?: entity)->id))
GETTER(get_account, cell_text(is_account(association) ? association->name : association->account))
GETTER(get_user, cell_text(is_account(association) ? "" : association->name))
GETTER(get_parent, cell_text(is_account(association) ? association->account : ""))
GETTER(get_partition, cell_text(association->partition))
GETTER(get_comment, cell_text(association->comment))
GETTER(get_is_default, cell_count(record->rows[0]->is_default))
GETTER(get_shares, cell_count(MIN(association->shares, INT32_MAX)))
GETTER(get_qos, cell_text(association->qos))
GETTER(get_default_qos, cell_text(association->default_qos))
GETTER(get_flags, flag_names(entity->flags))
GETTER(get_priority, qos_priority(entity))
GETTER(get_grace_seconds, cell_count(entity->grace_seconds))
GETTER(get_preempt, cell_text(entity->preempt))
GETTER(get_preempt_mode, mode_names(entity->preempt_mode))
GETTER(get_exempt_seconds, cell_count(entity->preempt_exempt_seconds ?: INT64_MAX))

static const Limit *limit_of(const struct json_member *member, const struct record *record)
{
    const AccountRow *row = record->rows[0];
    return entity_limit(row->association ?: row->entity, member->constant);
}

static void count_write(GString *out, const struct json_member *member, const void *record)
{
    const Limit *limit = limit_of(member, record);
    json_limit_append(out, member->key, cell_count(limit ? (int64_t)limit->count : INT64_MAX));
}

static void tres_write(GString *out, const struct json_member *member, const void *record)
{
    const Limit *limit = limit_of(member, record);
    json_open(out, member->key, '[');
    for (size_t i = 0; limit && limit->tres && i < limit->tres->n_items; i++)
        json_tres_item_append(out, limit->tres->items[i]->name, limit->tres->items[i]->count);
    json_close(out, ']');
}

/* Only the usage factor can be set to 0. */
static void factor_write(GString *out, const struct json_member *member, const void *any)
{
    const struct record *record = any;
    double factor = G_STRUCT_MEMBER(double, record->rows[0]->entity, member->constant);
    bool is_set = factor > 0 || member->constant == offsetof(Entity, usage_factor);
    json_real_limit_append(out, member->key, is_set ? factor : HUGE_VAL);
}

static void coordinators_write(GString *out, const struct json_member *member, const void *any)
{
    const struct record *record = any;
    g_auto(GStrv) names = g_strsplit(record->rows[0]->coordination, ",", -1);
    json_open(out, member->key, '[');
    for (char **name = names; *name; name++) {
        json_open(out, NULL, '{');
        json_text_append(out, "name", *name);
        json_close(out, '}');
    }
    json_close(out, ']');
}

#define ASSOCIATION_NAMES                                                                          \
    { "account", json_as_text, get_account }, { "cluster", json_as_text, get_cluster },            \
        { "partition", json_as_text, get_partition }, { "user", json_as_text, get_user },          \
    {                                                                                              \
        "id", json_count, get_id                                                                   \
    }

static const struct json_member brief_members[] = { ASSOCIATION_NAMES, { 0 } };

static void associations_write(GString *out, const struct json_member *member, const void *any)
{
    const struct record *record = any;
    json_open(out, member->key, '[');
    for (size_t i = 0; i < record->count; i++)
        if (record->rows[i]->association)
            json_object_append(out, NULL, brief_members,
                               &(struct record){ record->rows + i, 1, record->cluster });
    json_close(out, ']');
}

#define COUNT(key, kind)                                                                           \
    {                                                                                              \
        (key), count_write, .constant = LIMIT__KIND__##kind                                        \
    }
#define TRES(key, kind)                                                                            \
    {                                                                                              \
        (key), tres_write, .constant = LIMIT__KIND__##kind                                         \
    }
#define FACTOR(key, member)                                                                        \
    {                                                                                              \
        (key), factor_write, .constant = offsetof(Entity, member)                                  \
    }

static const struct json_member account_members[] = {
    { "name", json_as_text, get_name },
    { "description", json_as_text, get_description },
    { "organization", json_as_text, get_organization },
    { "associations", associations_write },
    { "coordinators", coordinators_write },
    { 0 },
};

static const struct json_member user_members[] = {
    { "name", json_as_text, get_name },
    { "administrator_level", json_as_words, get_level },
    JSON_OBJECT("default", { "account", json_as_text, get_default_account },
                { "wckey", json_as_text, get_default_wckey }),
    { "associations", associations_write },
    { "coordinators", coordinators_write },
    { 0 },
};

static const struct json_member association_maximums[] = {
    JSON_OBJECT("jobs", COUNT("active", MAX_JOBS), COUNT("accruing", MAX_JOBS_ACCRUE),
                COUNT("total", MAX_SUBMIT),
                JSON_OBJECT("per", COUNT("count", GRP_JOBS), COUNT("accruing", GRP_JOBS_ACCRUE),
                            COUNT("submitted", GRP_SUBMIT), COUNT("wall_clock", MAX_WALL))),
    JSON_OBJECT(
        "tres", TRES("total", GRP_TRES),
        JSON_OBJECT("group", TRES("minutes", GRP_TRES_MINS), TRES("active", GRP_TRES_RUN_MINS)),
        JSON_OBJECT("minutes", JSON_OBJECT("per", TRES("job", MAX_TRES_MINS))),
        JSON_OBJECT("per", TRES("job", MAX_TRES), TRES("node", MAX_TRES_PER_NODE))),
    JSON_OBJECT("per", JSON_OBJECT("account", COUNT("wall_clock", GRP_WALL))),
    { 0 },
};

static const struct json_member association_members[] = {
    ASSOCIATION_NAMES,
    { "parent_account", json_as_text, get_parent },
    { "comment", json_as_text, get_comment },
    { "is_default", json_as_flag, get_is_default },
    { "shares_raw", json_count, get_shares },
    COUNT("priority", PRIORITY),
    { "qos", json_as_words, get_qos },
    JSON_OBJECT("default", { "qos", json_as_text, get_default_qos }),
    { "max", json_nested, .members = association_maximums },
    JSON_OBJECT("min", COUNT("priority_threshold", MIN_PRIORITY_THRESHOLD)),
    { 0 },
};

static const struct json_member qos_job_maximums[] = {
    COUNT("count", GRP_SUBMIT),
    JSON_OBJECT("active_jobs", JSON_OBJECT("per", COUNT("account", MAX_JOBS_PER_ACCOUNT),
                                           COUNT("user", MAX_JOBS))),
    JSON_OBJECT("per", COUNT("account", MAX_SUBMIT_PER_ACCOUNT), COUNT("user", MAX_SUBMIT)),
    { 0 },
};

static const struct json_member qos_tres_maximums[] = {
    TRES("total", GRP_TRES),
    JSON_OBJECT("minutes", TRES("total", GRP_TRES_MINS),
                JSON_OBJECT("per", TRES("qos", GRP_TRES_RUN_MINS), TRES("job", MAX_TRES_MINS),
                            TRES("account", MAX_TRES_RUN_MINS_PER_ACCOUNT),
                            TRES("user", MAX_TRES_RUN_MINS_PER_USER))),
    JSON_OBJECT("per", TRES("account", MAX_TRES_PER_ACCOUNT), TRES("job", MAX_TRES),
                TRES("node", MAX_TRES_PER_NODE), TRES("user", MAX_TRES_PER_USER)),
    { 0 },
};

static const struct json_member qos_maximums[] = {
    JSON_OBJECT("active_jobs", COUNT("accruing", GRP_JOBS_ACCRUE), COUNT("count", GRP_JOBS)),
    { "jobs", json_nested, .members = qos_job_maximums },
    { "tres", json_nested, .members = qos_tres_maximums },
    JSON_OBJECT("wall_clock", JSON_OBJECT("per", COUNT("qos", GRP_WALL), COUNT("job", MAX_WALL))),
    JSON_OBJECT("accruing", JSON_OBJECT("per", COUNT("account", MAX_JOBS_ACCRUE_PER_ACCOUNT),
                                        COUNT("user", MAX_JOBS_ACCRUE))),
    { 0 },
};

static const struct json_member qos_members[] = {
    { "name", json_as_text, get_name },
    { "id", json_count, get_id },
    { "description", json_as_text, get_description },
    { "flags", json_as_words, get_flags },
    { "priority", json_as_limit, get_priority },
    FACTOR("usage_factor", usage_factor),
    FACTOR("usage_threshold", usage_threshold),
    JSON_OBJECT("preempt", { "list", json_as_words, get_preempt },
                { "mode", json_as_words, get_preempt_mode },
                { "exempt_time", json_as_limit, get_exempt_seconds }),
    JSON_OBJECT("limits", { "grace_time", json_count, get_grace_seconds },
                FACTOR("factor", limit_factor), { "max", json_nested, .members = qos_maximums },
                JSON_OBJECT("min", COUNT("priority_threshold", MIN_PRIORITY_THRESHOLD),
                            JSON_OBJECT("tres", JSON_OBJECT("per", TRES("job", MIN_TRES))))),
    { 0 },
};

static const struct json_member cluster_members[] = {
    { "name", json_as_text, get_cluster },
    JSON_OBJECT("associations", { "root", json_nested, .members = brief_members }),
    { 0 },
};

static const struct {
    const char *key;
    const struct json_member *members;
    bool gathers; /* The rows of one entity make one record. */
} listings[] = {
    [SELECTOR__SUBJECT__ACCOUNT] = { "accounts", account_members, true },
    [SELECTOR__SUBJECT__USER] = { "users", user_members, true },
    [SELECTOR__SUBJECT__ASSOCIATION] = { "associations", association_members },
    [SELECTOR__SUBJECT__QOS] = { "qos", qos_members },
    [SELECTOR__SUBJECT__COORDINATOR] = { "accounts", account_members, true },
    [SELECTOR__SUBJECT__CLUSTER] = { "clusters", cluster_members },
};

void entities_json_show(Selector__Subject subject, const Reply *reply)
{
    AccountRow *const *rows = reply->accounts->rows;
    g_autoptr(GString) out = g_string_new(NULL);
    json_document_begin(listings[subject].key);
    for (size_t first = 0, end = 1; first < reply->accounts->n_rows; first = end++) {
        while (listings[subject].gathers && end < reply->accounts->n_rows &&
               g_str_equal(rows[end]->entity->name, rows[first]->entity->name))
            end++;
        json_record_append(out, listings[subject].members,
                           &(struct record){ rows + first, end - first, reply->cluster });
        output_flush_if_full(out);
    }
    output_flush(out);
    json_document_end(NULL);
}
