#include "model/entity.h"

#include <math.h>

#include "base/fault.h"
#include "base/input_limits.h"
#include "base/names.h"
#include "base/text.h"
#include "base/units.h"
#include "model/tres.h"
#include "proto/message.h"

/* One key of one entity. */
struct slot {
    const struct entity_key *key;
    Entity *entity;
    Clause__Operator sign;
    bool for_file;
};
#define MEMBER(type, slot) G_STRUCT_MEMBER(type, (slot)->entity, (slot)->key->place)

struct key_type {
    bool (*set)(const struct slot *slot, const char *value, GError **error);
    void (*format)(GString *out, const struct slot *slot);
    bool is_list;      /* It takes += and -=. */
    const char *words; /* The only ones that the list may hold. */
};

const Limit *entity_limit(const Entity *entity, Limit__Kind kind)
{
    for (size_t i = 0; i < entity->n_limits; i++)
        if (entity->limits[i]->kind == kind)
            return entity->limits[i];
    return NULL;
}

/* Takes the limit. NULL clears that kind. */
static void limit_put(Entity *entity, Limit__Kind kind, Limit *limit)
{
    size_t kept = 0;
    for (size_t i = 0; i < entity->n_limits; i++)
        if (entity->limits[i]->kind == kind)
            message_free(entity->limits[i]);
        else
            entity->limits[kept++] = entity->limits[i];
    entity->n_limits = kept;
    if (!limit)
        return;
    limit->kind = kind;
    entity->limits = g_renew(Limit *, entity->limits, kept + 1);
    entity->limits[entity->n_limits++] = limit;
}

static bool value_clears(const char *value)
{
    return !*value || names_contain("-1,unlimited,infinite", value);
}

static bool text_set(const struct slot *slot, const char *value, GError **error)
{
    /* Either would end the value in a dump. */
    if (strpbrk(value, "'\n"))
        return fault_set(error, FAULT__CODE__BAD_INPUT, "it cannot hold a ' or a line break");
    message_text_set(&MEMBER(char *, slot), value);
    return true;
}

static bool lower_set(const struct slot *slot, const char *value, GError **error)
{
    g_autofree char *lower = g_ascii_strdown(g_str_equal(value, "-1") ? "" : value, -1);
    return text_set(slot, lower, error);
}

static void text_format(GString *out, const struct slot *slot)
{
    const char *text = MEMBER(char *, slot);
    g_string_append_printf(out, slot->for_file && *text ? "'%s'" : "%s", text);
}

/* The word that `typed` begins, in its proper case. Caller frees. */
static char *word_find(const char *words, const char *typed, GError **error)
{
    g_auto(GStrv) each = g_strsplit(words, ",", -1);
    for (char **word = each; *typed && *word; word++)
        if (text_has_prefix(*word, typed))
            return g_strdup(*word);
    fault_set(error, FAULT__CODE__BAD_INPUT, "\"%.80s\" is not one of %s", typed, words);
    return NULL;
}

static bool list_is_relative(const char *list)
{
    return *list == '+' || *list == '-';
}

/* In a relative list, the sign is kept with the name. */
static void list_amend(char **list, bool relative, char sign, const char *name)
{
    g_autofree char *forms = g_strdup_printf("%s,+%s,-%s", name, name, name);
    g_autofree char *signed_name = g_strdup_printf("%c%s", sign, name);
    names_remove(list, forms);
    if (relative || sign == '+')
        names_add(list, relative ? signed_name : name);
}

static bool list_set(const struct slot *slot, const char *value, GError **error)
{
    char **list = &MEMBER(char *, slot);
    bool inherits = slot->key->place == offsetof(Entity, qos);
    bool amends = slot->sign != CLAUSE__OPERATOR__SET || list_is_relative(value);
    if (slot->sign == CLAUSE__OPERATOR__SET && (!amends || value_clears(value)))
        message_text_set(list, NULL);
    bool relative = inherits && amends && (!**list || list_is_relative(*list));
    g_auto(GStrv) items = g_strsplit(value_clears(value) ? "" : value, ",", -1);
    for (char **item = items; *item; item++) {
        const char *typed = *item + list_is_relative(*item);
        const char *words = slot->key->type->words;
        g_autofree char *name = words ? word_find(words, typed, error) : g_ascii_strdown(typed, -1);
        if (!name)
            return false;
        bool removes = slot->sign == CLAUSE__OPERATOR__REMOVE || **item == '-';
        list_amend(list, relative, removes ? '-' : '+', name);
    }
    return true;
}

static bool mode_set(const struct slot *slot, const char *value, GError **error)
{
    if (!list_set(slot, value, error))
        return false;
    names_remove(&slot->entity->preempt_mode, "cluster");
    return true;
}

static void mode_format(GString *out, const struct slot *slot)
{
    if (*slot->entity->preempt_mode || slot->for_file)
        text_format(out, slot);
    else
        g_string_append(out, "cluster");
}

static bool level_set(const struct slot *slot, const char *value, GError **error)
{
    g_autofree char *word = word_find("None,Operator,Administrator,SuperUser", value, error);
    if (word)
        slot->entity->level = *word == 'N'   ? ENTITY__LEVEL__None
                              : *word == 'O' ? ENTITY__LEVEL__Operator
                                             : ENTITY__LEVEL__Administrator;
    return word != NULL;
}

static void level_format(GString *out, const struct slot *slot)
{
    if (!slot->for_file || slot->entity->level)
        g_string_append_printf(out, slot->for_file ? "'%s'" : "%s",
                               message_enum_name(&entity__level__descriptor, slot->entity->level));
}

static bool shares_set(const struct slot *slot, const char *value, GError **error)
{
    /* Slurm's dumps write "parent" as the highest of these. */
    uint64_t shares = value_clears(value) ? 1 : INT32_MAX;
    if (!value_clears(value) && !names_contain("parent", value) &&
        !count_parse(value, 0, INT32_MAX, &shares, error))
        return false;
    slot->entity->shares = shares == INT32_MAX ? SHARES_OF_PARENT : (uint32_t)shares;
    return true;
}

static void shares_format(GString *out, const struct slot *slot)
{
    if (slot->entity->shares == SHARES_OF_PARENT)
        g_string_append(out, "parent");
    else
        count_format(out, slot->entity->shares);
}

static bool factor_set(const struct slot *slot, const char *value, GError **error)
{
    char *end;
    double factor = g_ascii_strtod(value, &end);
    if (value_clears(value))
        factor = slot->key->place == offsetof(Entity, usage_factor);
    else if (*end || !isfinite(factor) || factor < 0 || factor > 1e9)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "\"%.80s\" is not a number from 0 to 1e9",
                         value);
    MEMBER(double, slot) = factor;
    return true;
}

static void factor_format(GString *out, const struct slot *slot)
{
    if (MEMBER(double, slot) > 0 || slot->key->place == offsetof(Entity, usage_factor))
        g_string_append_printf(out, "%f", MEMBER(double, slot));
}

/* "[days-]hours:minutes:seconds" or "minutes:seconds". A bare GraceTime is in seconds. */
static bool seconds_set(const struct slot *slot, const char *value, GError **error)
{
    uint64_t seconds = 0;
    if (value_clears(value)) {
        seconds = 0;
    } else if (slot->key->place == offsetof(Entity, grace_seconds) && !strpbrk(value, ":-")) {
        if (!count_parse(value, 0, INT32_MAX, &seconds, error))
            return false;
    } else {
        return seconds_parse(value, &MEMBER(uint32_t, slot), error);
    }
    MEMBER(uint32_t, slot) = (uint32_t)MIN(seconds, INT32_MAX);
    return true;
}

static void seconds_format(GString *out, const struct slot *slot)
{
    bool always = !slot->for_file && slot->key->place == offsetof(Entity, grace_seconds);
    if (!MEMBER(uint32_t, slot) && !always)
        return;
    const char *quote = slot->for_file ? "'" : "";
    duration_format(g_string_append(out, quote), MEMBER(uint32_t, slot), DURATION_FULL);
    g_string_append(out, quote);
}

static const Limit *slot_limit(const struct slot *slot)
{
    return entity_limit(slot->entity, slot->key->place);
}

static bool count_set(const struct slot *slot, const char *value, GError **error)
{
    AUTO_MESSAGE Limit *limit = value_clears(value) ? NULL : message_new(&limit__descriptor);
    if (limit && !count_parse(value, 0, UINT32_MAX, &limit->count, error))
        return false;
    limit_put(slot->entity, slot->key->place, g_steal_pointer(&limit));
    return true;
}

static void limit_format(GString *out, const struct slot *slot)
{
    const Limit *limit = slot_limit(slot);
    if (limit)
        count_format(out, limit->count);
    else if (slot->entity->kind == ENTITY__KIND__QOS && slot->key->place == LIMIT__KIND__PRIORITY)
        g_string_append_c(out, '0');
}

static bool wall_set(const struct slot *slot, const char *value, GError **error)
{
    uint32_t minutes = MINUTES_UNLIMITED;
    if (!value_clears(value) && !minutes_parse(value, &minutes, error))
        return false;
    g_autofree char *count = g_strdup_printf("%u", minutes);
    return count_set(slot, minutes == MINUTES_UNLIMITED ? "" : count, error);
}

static void wall_format(GString *out, const struct slot *slot)
{
    if (slot->for_file)
        limit_format(out, slot);
    else if (slot_limit(slot))
        duration_format(out, slot_limit(slot)->count * 60, DURATION_FULL);
}

static bool resources_set(const struct slot *slot, const char *value, GError **error)
{
    const char *resource = slot->key->resource;
    g_autofree char *text =
        resource ? g_strconcat(resource, "=", value_clears(value) ? "-1" : value, NULL)
                 : g_strdup(value);
    AUTO_MESSAGE Limit *limit =
        slot_limit(slot) ? message_copy(slot_limit(slot)) : message_new(&limit__descriptor);
    limit->tres = limit->tres ?: message_new(&tres__descriptor);
    if (!value_clears(text) && !tres_amend(limit->tres, text, error))
        return false;
    bool remains = !value_clears(text) && limit->tres->n_items;
    limit_put(slot->entity, slot->key->place, remains ? g_steal_pointer(&limit) : NULL);
    return true;
}

static void resources_format(GString *out, const struct slot *slot)
{
    const Tres *tres = slot_limit(slot) ? slot_limit(slot)->tres : NULL;
    const char *resource = slot->key->resource;
    if (tres && !resource)
        tres_format(out, tres);
    else if (resource && !slot->for_file && tres_find(tres, resource))
        count_format(out, tres_find(tres, resource)->count);
}

static bool usage_reset(const struct slot *slot, const char *value, GError **error)
{
    if (!g_str_equal(value, "0"))
        return fault_set(error, FAULT__CODE__BAD_INPUT, "it can only be set to 0");
    slot->entity->usage_resets++;
    return true;
}

static const struct key_type as_reset = { usage_reset };
static const struct key_type as_text = { text_set, text_format };
static const struct key_type as_lower = { lower_set, text_format };
static const struct key_type as_list = { list_set, text_format, true };
static const struct key_type as_level = { level_set, level_format };
static const struct key_type as_shares = { shares_set, shares_format };
static const struct key_type as_factor = { factor_set, factor_format };
static const struct key_type as_seconds = { seconds_set, seconds_format };
static const struct key_type as_count = { count_set, limit_format };
static const struct key_type as_wall = { wall_set, wall_format };
static const struct key_type as_tres = { resources_set, resources_format };
static const struct key_type as_mode = { mode_set, mode_format, true,
                                         "cancel,cluster,gang,off,requeue,suspend,within" };
static const struct key_type as_flags = {
    list_set, text_format, true,
    "DenyOnLimit,EnforceUsageThreshold,NoDecay,NoReserve,OverPartQOS,PartitionMaxNodes,"
    "PartitionMinNodes,PartitionTimeLimit,RequiresReservation,UsageFactorSafe"
};

#define AT(type, member) &as_##type, offsetof(Entity, member)
#define LIMIT(type, kind) &as_##type, LIMIT__KIND__##kind
#define OF_LIMITED (OF_TREE | OF_QOS)

const struct entity_key entity_keys[] = {
    { "DefaultAccount", "Def Acct", 10, OF_USER, AT(lower, account) },
    { "DefaultWCKey", "Def WCKey", 10, OF_USER, AT(lower, default_wckey) },
    { "AdminLevel", "Admin", 9, OF_USER, AT(level, level) },
    { "WCKeys", NULL, 20, OF_USER, AT(list, wckeys) },
    { "Description", "Descr", 20, OF_ACCOUNT | OF_QOS, AT(lower, description) },
    { "Organization", "Org", 20, OF_ACCOUNT, AT(lower, organization) },
    { "Comment", NULL, 20, OF_TREE, AT(text, comment) },
    { "DefaultQOS", "Def QOS", 9, OF_TREE, AT(lower, default_qos), .alias = "DefQOS" },
    { "Fairshare", "Share", 9, OF_TREE, AT(shares, shares), .alias = "Shares" },
    { "GrpJobs", NULL, 7, OF_LIMITED, LIMIT(count, GRP_JOBS) },
    { "GrpJobsAccrue", NULL, 13, OF_LIMITED, LIMIT(count, GRP_JOBS_ACCRUE) },
    { "GrpSubmitJobs", "GrpSubmit", 9, OF_LIMITED, LIMIT(count, GRP_SUBMIT) },
    { "GrpTRES", NULL, 13, OF_LIMITED, LIMIT(tres, GRP_TRES) },
    { "GrpTRESMins", NULL, 13, OF_LIMITED, LIMIT(tres, GRP_TRES_MINS) },
    { "GrpTRESRunMins", "GrpTRESRunMin", 13, OF_LIMITED, LIMIT(tres, GRP_TRES_RUN_MINS) },
    { "GrpWall", NULL, 11, OF_LIMITED, LIMIT(wall, GRP_WALL) },
    { "MaxJobs", NULL, 7, OF_TREE, LIMIT(count, MAX_JOBS) },
    { "MaxJobsAccrue", NULL, 13, OF_TREE, LIMIT(count, MAX_JOBS_ACCRUE) },
    { "MaxSubmitJobs", "MaxSubmit", 9, OF_TREE, LIMIT(count, MAX_SUBMIT) },
    { "MaxJobsPerUser", "MaxJobsPU", 9, OF_QOS, LIMIT(count, MAX_JOBS) },
    { "MaxJobsPerAccount", "MaxJobsPA", 9, OF_QOS, LIMIT(count, MAX_JOBS_PER_ACCOUNT) },
    { "MaxJobsAccruePerUser", "MaxJobsAccruePU", 15, OF_QOS, LIMIT(count, MAX_JOBS_ACCRUE) },
    { "MaxJobsAccruePerAccount", "MaxJobsAccruePA", 15, OF_QOS,
      LIMIT(count, MAX_JOBS_ACCRUE_PER_ACCOUNT) },
    { "MaxSubmitJobsPerUser", "MaxSubmitPU", 11, OF_QOS, LIMIT(count, MAX_SUBMIT),
      .alias = "MaxSubmitJobsPU" },
    { "MaxSubmitJobsPerAccount", "MaxSubmitPA", 11, OF_QOS, LIMIT(count, MAX_SUBMIT_PER_ACCOUNT),
      .alias = "MaxSubmitJobsPA" },
    { "MaxTRESPerJob", "MaxTRES", 13, OF_LIMITED, LIMIT(tres, MAX_TRES), .alias = "MaxTRESPJ" },
    { "MaxTRESMinsPerJob", "MaxTRESMins", 13, OF_LIMITED, LIMIT(tres, MAX_TRES_MINS) },
    { "MaxTRESPerNode", NULL, 14, OF_LIMITED, LIMIT(tres, MAX_TRES_PER_NODE),
      .alias = "MaxTRESPN" },
    { "MaxTRESPerUser", "MaxTRESPU", 13, OF_QOS, LIMIT(tres, MAX_TRES_PER_USER) },
    { "MaxTRESPerAccount", "MaxTRESPA", 13, OF_QOS, LIMIT(tres, MAX_TRES_PER_ACCOUNT) },
    { "MaxTRESRunMinsPerUser", "MaxTRESRunMinsPU", 16, OF_QOS,
      LIMIT(tres, MAX_TRES_RUN_MINS_PER_USER) },
    { "MaxTRESRunMinsPerAccount", "MaxTRESRunMinsPA", 16, OF_QOS,
      LIMIT(tres, MAX_TRES_RUN_MINS_PER_ACCOUNT) },
    { "MaxWallDurationPerJob", "MaxWall", 11, OF_LIMITED, LIMIT(wall, MAX_WALL) },
    { "MinPrioThreshold", "MinPrioThres", 12, OF_LIMITED, LIMIT(count, MIN_PRIORITY_THRESHOLD) },
    { "MinTRESPerJob", "MinTRES", 13, OF_QOS, LIMIT(tres, MIN_TRES) },
    { "Priority", NULL, 10, OF_LIMITED, LIMIT(count, PRIORITY) },
    { "QOS", NULL, 20, OF_TREE, AT(list, qos), .alias = "QosLevel" },
    { "RawUsage", NULL, 11, OF_LIMITED, AT(reset, usage_resets) },
    { "Flags", NULL, 40, OF_QOS, AT(flags, flags) },
    { "GraceTime", NULL, 10, OF_QOS, AT(seconds, grace_seconds) },
    { "LimitFactor", NULL, 11, OF_QOS, AT(factor, limit_factor) },
    { "Preempt", NULL, 10, OF_QOS, AT(list, preempt) },
    { "PreemptMode", NULL, 11, OF_QOS, AT(mode, preempt_mode) },
    { "PreemptExemptTime", NULL, 19, OF_QOS, AT(seconds, preempt_exempt_seconds) },
    { "UsageFactor", NULL, 11, OF_QOS, AT(factor, usage_factor) },
    { "UsageThreshold", "UsageThres", 10, OF_QOS, AT(factor, usage_threshold) },
    { "GrpCPUs", NULL, 8, OF_LIMITED, LIMIT(tres, GRP_TRES), "cpu" },
    { "GrpCPUMins", NULL, 11, OF_LIMITED, LIMIT(tres, GRP_TRES_MINS), "cpu" },
    { "GrpCPURunMins", NULL, 13, OF_LIMITED, LIMIT(tres, GRP_TRES_RUN_MINS), "cpu" },
    { "GrpMemory", "GrpMem", 7, OF_LIMITED, LIMIT(tres, GRP_TRES), "mem" },
    { "GrpNodes", NULL, 8, OF_LIMITED, LIMIT(tres, GRP_TRES), "node" },
    { "MaxCPUsPerJob", "MaxCPUs", 8, OF_LIMITED, LIMIT(tres, MAX_TRES), "cpu" },
    { "MaxCPUMinsPerJob", "MaxCPUMins", 11, OF_LIMITED, LIMIT(tres, MAX_TRES_MINS), "cpu" },
    { "MaxCPUsPerUser", "MaxCPUsPU", 9, OF_QOS, LIMIT(tres, MAX_TRES_PER_USER), "cpu" },
    { "MaxNodesPerJob", "MaxNodes", 8, OF_LIMITED, LIMIT(tres, MAX_TRES), "node" },
    { "MaxNodesPerUser", "MaxNodesPU", 10, OF_QOS, LIMIT(tres, MAX_TRES_PER_USER), "node" },
    { "MinCPUsPerJob", "MinCPUs", 8, OF_QOS, LIMIT(tres, MIN_TRES), "cpu" },
    { 0 },
};

const struct entity_key *entity_key_find(const char *name, unsigned kinds)
{
    const struct entity_key *longer = NULL;
    for (const struct entity_key *key = entity_keys; *name && key->name; key++) {
        if (!(key->kinds & kinds))
            continue;
        if (names_contain(key->name, name) || names_contain(key->heading ?: "", name) ||
            names_contain(key->alias ?: "", name))
            return key;
        if (!longer && text_has_prefix(key->name, name))
            longer = key;
    }
    return longer;
}

const struct entity_key *entity_limit_key(Entity__Kind owner, Limit__Kind kind)
{
    const struct entity_key *key = entity_keys;
    while (key->name &&
           !(key->kinds & 1u << owner && key->place == kind &&
             (key->type == &as_count || key->type == &as_wall || key->type == &as_tres)))
        key++;
    return key;
}

bool entity_key_apply(const struct entity_key *key, Entity *entity, const Clause *clause,
                      GError **error)
{
    if (clause->sign != CLAUSE__OPERATOR__SET && !key->type->is_list)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "%s takes =, not += or -=", key->name);
    if (key->type->set(&(struct slot){ key, entity, clause->sign }, clause->value, error))
        return true;
    g_prefix_error(error, "%s: ", key->name);
    return false;
}

void entity_key_format(GString *out, const struct entity_key *key, const Entity *entity,
                       bool for_file)
{
    if (key->kinds & 1u << entity->kind && key->type->format)
        key->type->format(out, &(struct slot){ key, (Entity *)entity, .for_file = for_file });
}

Entity *entity_new(Entity__Kind kind, const char *name, const char *account, const char *partition)
{
    Entity *entity = message_new(&entity__descriptor);
    entity->kind = kind;
    message_text_set(&entity->name, name);
    message_text_set(&entity->account, account);
    message_text_set(&entity->partition, partition);
    if (kind == ENTITY__KIND__ACCOUNT || kind == ENTITY__KIND__QOS)
        message_text_set(&entity->description, name);
    entity->shares = kind == ENTITY__KIND__ACCOUNT || kind == ENTITY__KIND__ASSOCIATION;
    entity->usage_factor = kind == ENTITY__KIND__QOS;
    return entity;
}

char *entity_label(const Entity *entity)
{
    if (entity->kind == ENTITY__KIND__ASSOCIATION)
        return g_strdup_printf("user %s in account %s%s%s", entity->name, entity->account,
                               *entity->partition ? " for partition " : "", entity->partition);
    const char *kind = entity->kind == ENTITY__KIND__ACCOUNT ? "account"
                       : entity->kind == ENTITY__KIND__USER  ? "user"
                                                             : "QOS";
    return g_strdup_printf("%s %s", kind, entity->name);
}

static void limit_inherit(Entity *entity, const Limit *above)
{
    const Limit *own = entity_limit(entity, above->kind);
    if (!own)
        limit_put(entity, above->kind, message_copy(above));
    for (size_t i = 0; own && own->tres && above->tres && i < above->tres->n_items; i++)
        if (!tres_find(own->tres, above->tres->items[i]->name))
            tres_set(own->tres, above->tres->items[i]->name, above->tres->items[i]->count);
}

bool limit_is_inherited(Limit__Kind kind)
{
    static const bool bounds_sum[] = {
        [LIMIT__KIND__GRP_JOBS] = true,          [LIMIT__KIND__GRP_JOBS_ACCRUE] = true,
        [LIMIT__KIND__GRP_SUBMIT] = true,        [LIMIT__KIND__GRP_WALL] = true,
        [LIMIT__KIND__GRP_TRES] = true,          [LIMIT__KIND__GRP_TRES_MINS] = true,
        [LIMIT__KIND__GRP_TRES_RUN_MINS] = true,
    };
    return (size_t)kind >= G_N_ELEMENTS(bounds_sum) || !bounds_sum[kind];
}

void entity_inherit(Entity *entity, const Entity *parent)
{
    for (size_t i = 0; i < parent->n_limits; i++)
        if (limit_is_inherited(parent->limits[i]->kind))
            limit_inherit(entity, parent->limits[i]);
    if (!*entity->default_qos)
        message_text_set(&entity->default_qos, parent->default_qos);
    if (*entity->qos && !list_is_relative(entity->qos))
        return;
    g_auto(GStrv) changes = g_strsplit(entity->qos, ",", -1);
    message_text_set(&entity->qos, parent->qos);
    for (char **change = changes; *change; change++)
        list_amend(&entity->qos, false, **change, *change + 1);
}
