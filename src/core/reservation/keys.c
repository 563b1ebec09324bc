/* The keys of scontrol's reservations, each read into a draft. */
#include "base/names.h"
#include "base/units.h"
#include "core/reservation/draft.h"
#include "model/tres.h"

enum { ENDLESS_SECONDS = 365 * 24 * 3600 }; /* What Duration=UNLIMITED comes to. */

enum operation { ASSIGN, ADD = '+', REMOVE = '-' };

typedef bool key_reader(struct draft *draft, enum operation operation, const char *value,
                        GError **error);

static bool moment_read(const char *value, int64_t *moment, GError **error)
{
    uint64_t number = 0;
    bool good = count_parse(value, 1, LAST_MOMENT, &number, error);
    *moment = (int64_t)number;
    return good;
}

static bool start_read(struct draft *draft, enum operation operation, const char *value,
                       GError **error)
{
    return moment_read(value, &draft->start, error);
}

static bool end_read(struct draft *draft, enum operation operation, const char *value,
                     GError **error)
{
    return moment_read(value, &draft->end, error);
}

static bool duration_read(struct draft *draft, enum operation operation, const char *value,
                          GError **error)
{
    uint32_t minutes;
    if (!minutes_parse(value, &minutes, error))
        return false;
    int64_t seconds = minutes == MINUTES_UNLIMITED ? ENDLESS_SECONDS : 60 * (int64_t)minutes;
    int64_t before = draft->record->end_time - draft->record->start_time;
    draft->seconds =
        operation == ASSIGN ? seconds : before + (operation == ADD ? seconds : -seconds);
    return draft->seconds > 0 ||
           fault_set(error, FAULT__CODE__INVALID_TIME, "it would leave the reservation no time");
}

static bool nodes_read(struct draft *draft, enum operation operation, const char *value,
                       GError **error)
{
    struct reservation *reservation = draft->reservation;
    g_autoptr(Bitmap) nodes = *value ? config_nodes_select(draft->cluster->config, value, error)
                                     : bitmap_new(reservation->nodes->size);
    if (!nodes)
        return false;
    if (operation == ASSIGN)
        bitmap_and_not(reservation->nodes, reservation->nodes);
    (operation == REMOVE ? bitmap_and_not : bitmap_or)(reservation->nodes, nodes);
    draft->names_nodes = true;
    draft->wants_all_nodes = operation == ASSIGN && g_ascii_strcasecmp(value, "ALL") == 0;
    return true;
}

static bool node_count_read(struct draft *draft, enum operation operation, const char *value,
                            GError **error)
{
    return count_parse(value, 1, UINT32_MAX, &draft->node_count, error);
}

/* Another way to write NodeCnt and Licenses. */
static bool tres_read(struct draft *draft, enum operation operation, const char *value,
                      GError **error)
{
    AUTO_MESSAGE Tres *tres = message_new(&tres__descriptor);
    if (!tres_amend(tres, value, error))
        return false;
    g_autoptr(GString) licenses = g_string_new(NULL);
    for (size_t i = 0; i < tres->n_items; i++) {
        const Tres__Item *item = tres->items[i];
        if (tres_type(item->name) == TRES_LICENSE)
            g_string_append_printf(licenses, "%s%s:%" PRIu64, licenses->len ? "," : "",
                                   strchr(item->name, '/') + 1, item->count);
        else if (tres_type(item->name) == TRES_NODE)
            draft->node_count = MIN(item->count, UINT32_MAX);
        else
            return fault_set(error, FAULT__CODE__UNSUPPORTED,
                             "a reservation takes whole nodes and licenses, not %s", item->name);
    }
    if (licenses->len)
        message_text_set(&draft->record->licenses, licenses->str);
    return true;
}

/* A list is either of those who may, or with a "-" before each name of those who may not. */
static bool list_amend(char **list, protobuf_c_boolean *denies, enum operation operation,
                       const char *value, GError **error)
{
    if (operation == ASSIGN)
        message_text_set(list, NULL);
    g_auto(GStrv) names = g_strsplit(value, ",", -1);
    for (char **item = names; *item; item++) {
        bool is_denied = **item == '-';
        const char *name = *item + is_denied;
        if (!name_is_plain(name, ""))
            return fault_set(error, FAULT__CODE__BAD_INPUT, "\"%.80s\" is not a name", name);
        if (!**list)
            *denies = is_denied;
        if (is_denied != *denies)
            return fault_set(error, FAULT__CODE__BAD_INPUT,
                             "either every name has a \"-\" before it, or none has");
        (operation == REMOVE ? names_remove : names_add)(list, name);
    }
    return true;
}

static bool user_amend(const struct draft *draft, char **list, enum operation operation,
                       const char *number, GError **error)
{
    uint64_t uid;
    if (!count_parse(number, 0, UINT32_MAX, &uid, error))
        return false;
    g_autofree char *name = user_list_name(draft->user_names, (uint32_t)uid);
    (operation == REMOVE ? user_list_remove
                         : user_list_add)(list, (struct user_id){ (uint32_t)uid, name });
    return true;
}

static bool users_read(struct draft *draft, enum operation operation, const char *value,
                       GError **error)
{
    Reservation *record = draft->record;
    g_autofree char *before = g_strdup(operation == ASSIGN ? "" : reservation_users(record));
    if (!list_amend(&record->users, &record->denies_users, operation, value, error))
        return false;
    message_text_set(&record->named_users, before);
    g_auto(GStrv) items = g_strsplit(value, ",", -1);
    for (char **item = items; *item; item++)
        if (!user_amend(draft, &record->named_users, operation, *item + (**item == '-'), error))
            return false;
    g_autofree char *uids = user_list_uids(record->named_users);
    message_text_set(&record->users, uids);
    return true;
}

static bool accounts_read(struct draft *draft, enum operation operation, const char *value,
                          GError **error)
{
    const struct cluster *cluster = draft->cluster;
    Reservation *record = draft->record;
    if (!list_amend(&record->accounts, &record->denies_accounts, operation, value, error))
        return false;
    g_auto(GStrv) names = g_strsplit(record->accounts, ",", -1);
    for (char **name = names; *name; name++)
        if (cluster->config->accounting_enforce & ENFORCES_ASSOCIATIONS &&
            !registry_find(cluster->registry, ENTITY__KIND__ACCOUNT, *name))
            return fault_set(error, FAULT__CODE__INVALID_ACCOUNT, "there is no account \"%s\"",
                             *name) ||
                   registry_suggest(cluster->registry, ENTITY__KIND__ACCOUNT, *name, error);
    return true;
}

static bool groups_read(struct draft *draft, enum operation operation, const char *value,
                        GError **error)
{
    protobuf_c_boolean denies = false;
    if (!list_amend(&draft->record->groups, &denies, operation, value, error))
        return false;
    if (operation != ADD)
        message_text_set(&draft->record->members, NULL);
    reservation_members_seek(draft->cluster, draft->reservation);
    return !denies || fault_set(error, FAULT__CODE__BAD_INPUT, "a group cannot be denied");
}

static bool flag_find(const char *word, uint32_t *flag, GError **error)
{
    static const char *const aliases[][2] = {
        { "LICENSE_ONLY", "ANY_NODES" },
        { "MAINTENANCE", "MAINT" },
        { "NO_HOLD_JOBS_AFTER", "NO_HOLD_JOBS_AFTER_END" },
        { "STATIC_ALLOC", "STATIC" },
    };
    g_autofree char *upper = g_ascii_strup(word, -1);
    const char *name = upper;
    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
        name = g_str_equal(upper, aliases[i][0]) ? aliases[i][1] : name;
    const ProtobufCEnumValue *known =
        protobuf_c_enum_descriptor_get_value_by_name(&reservation__flag__descriptor, name);
    *flag = known ? known->value & ~FLAGS_OF_NODES : 0;
    return known ||
           fault_set(error, FAULT__CODE__UNSUPPORTED, "the flag %.80s is not supported", upper);
}

/* `time` is what follows a "=", or NULL. */
static bool flag_time_read(Reservation *record, uint32_t flag, const char *time, GError **error)
{
    if (flag != RESERVATION__FLAG__PURGE_COMP)
        return !time || fault_set(error, FAULT__CODE__BAD_INPUT, "only PURGE_COMP takes a time");
    return minutes_parse(time ?: "5", &record->purge_minutes, error) &&
           (record->purge_minutes ||
            fault_set(error, FAULT__CODE__INVALID_TIME, "PURGE_COMP takes a minute or more"));
}

/* As in Slurm, "Flags=" adds to those that there are. */
static bool flags_read(struct draft *draft, enum operation operation, const char *value,
                       GError **error)
{
    g_auto(GStrv) words = g_strsplit(value, ",", -1);
    for (char **word = words; *word; word++) {
        bool is_signed = **word == ADD || **word == REMOVE;
        char *time = *word + is_signed;
        uint32_t flag;
        if (!flag_find(strsep(&time, "="), &flag, error) ||
            !flag_time_read(draft->record, flag, time, error))
            return false;
        if ((is_signed ? (enum operation)(*word)[0] : operation) == REMOVE)
            draft->record->flags &= ~flag;
        else
            draft->record->flags |= flag;
    }
    return true;
}

#define TEXT(member) .offset = offsetof(Reservation, member)

static const struct key {
    const char *name;
    key_reader *read;
    size_t offset; /* In place of `read`: of the text that it sets. */
    bool takes_sign;
    bool rescopes; /* Nodes that were chosen are chosen again. */
} keys[] = {
    { "Accounts", accounts_read, .takes_sign = true },
    { "Comment", TEXT(comment) },
    { "Duration", duration_read, .takes_sign = true },
    { "EndTime", end_read },
    { "Features", TEXT(features), .rescopes = true },
    { "Flags", flags_read, .takes_sign = true },
    { "Groups", groups_read, .takes_sign = true },
    { "Licenses", TEXT(licenses) },
    { "NodeCnt", node_count_read },
    { "Nodes", nodes_read, .takes_sign = true },
    { "PartitionName", TEXT(partition), .rescopes = true },
    { "StartTime", start_read },
    { "TRES", tres_read },
    { "Users", users_read, .takes_sign = true },
};

bool draft_setting_read(struct draft *draft, const Setting *setting, GError **error)
{
    size_t length = strcspn(setting->key, "+-");
    enum operation operation = (enum operation)setting->key[length];
    for (const struct key *key = keys; key < keys + G_N_ELEMENTS(keys); key++) {
        if (strncmp(key->name, setting->key, length) != 0 || key->name[length] ||
            (operation != ASSIGN && !key->takes_sign))
            continue;
        draft->rescopes |= key->rescopes;
        if (!key->read)
            message_text_set(G_STRUCT_MEMBER_P(draft->record, key->offset), setting->value);
        if (!key->read || key->read(draft, operation, setting->value, error))
            return true;
        g_prefix_error(error, "%s: ", key->name);
        return false;
    }
    return fault_set(error, FAULT__CODE__UNSUPPORTED,
                     "a reservation takes no %.80s=", setting->key);
}
