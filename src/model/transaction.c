#include "model/transaction.h"

#include <string.h>

#include "base/names.h"
#include "base/units.h"
#include "model/entity.h"
#include "proto/message.h"

#define ADD_COORDINATORS "Add Account Coord"
#define REMOVE_COORDINATORS "Remove Account Coords"

static const char *const verbs[] = {
    [TRANSACTION__VERB__ADD] = "Add",
    [TRANSACTION__VERB__MODIFY] = "Modify",
    [TRANSACTION__VERB__REMOVE] = "Remove",
};

static const char *const topics[] = {
    [TRANSACTION__TOPIC__REGISTRY] = "Accounts",
    [TRANSACTION__TOPIC__NODES] = "Nodes",
    [TRANSACTION__TOPIC__PARTITIONS] = "Partitions",
    [TRANSACTION__TOPIC__RESERVATIONS] = "Reservations",
    [TRANSACTION__TOPIC__JOBS] = "Jobs",
    [TRANSACTION__TOPIC__CONFIGURATION] = "Configuration",
    [TRANSACTION__TOPIC__CLUSTER] = "Clusters",
};

static const char *const kinds[] = {
    [ENTITY__KIND__ACCOUNT] = "Accounts",
    [ENTITY__KIND__USER] = "Users",
    [ENTITY__KIND__ASSOCIATION] = "Associations",
    [ENTITY__KIND__QOS] = "QOS",
};

/* A newer controller may know more of them. */
#define WORD(words, index) ((size_t)(index) < G_N_ELEMENTS(words) ? (words)[index] : "Unknown")

static const char *value_shown(const char *value)
{
    return value && *value ? value : "(none)";
}

void transaction_info_append(GString *info, const char *key, const char *before, const char *after)
{
    if (strcmp(before ?: "", after ?: "") != 0)
        g_string_append_printf(info, "%s%s=%s->%s", info->len ? ", " : "", key, value_shown(before),
                               value_shown(after));
}

static void number_format(GString *out, const ProtobufCFieldDescriptor *field, int64_t number)
{
    if (field->type == PROTOBUF_C_TYPE_ENUM)
        g_string_append(out, message_enum_name(field->descriptor, (int)number));
    else if (field->type == PROTOBUF_C_TYPE_BOOL)
        g_string_append(out, number ? "yes" : "no");
    else if (number &&
             (g_str_has_suffix(field->name, "_time") || names_contain("deadline", field->name)))
        date_format(out, number);
    else if (number && names_contain("time_limit,time_min", field->name))
        minutes_format(out, (uint32_t)number, DURATION_FULL);
    else if (number)
        g_string_append_printf(out, "%" PRId64, number);
}

/* Leaves `out` empty for a field that is not set or not plain. */
static const char *field_format(GString *out, const void *message,
                                const ProtobufCFieldDescriptor *field)
{
    g_string_truncate(out, 0);
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return out->str;
    switch (field->type) {
    case PROTOBUF_C_TYPE_STRING:
        return G_STRUCT_MEMBER(const char *, message, field->offset);
    case PROTOBUF_C_TYPE_UINT32:
        number_format(out, field, G_STRUCT_MEMBER(uint32_t, message, field->offset));
        break;
    case PROTOBUF_C_TYPE_SINT32:
    case PROTOBUF_C_TYPE_BOOL:
    case PROTOBUF_C_TYPE_ENUM:
        number_format(out, field, G_STRUCT_MEMBER(int32_t, message, field->offset));
        break;
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_UINT64:
        number_format(out, field, G_STRUCT_MEMBER(int64_t, message, field->offset));
        break;
    default:
        break;
    }
    return out->str;
}

static const char *key_format(GString *out, const char *field)
{
    g_string_truncate(out, 0);
    for (const char *next = field; *next; next++)
        if (*next != '_')
            g_string_append_c(out,
                              next == field || next[-1] == '_' ? g_ascii_toupper(*next) : *next);
    return out->str;
}

void transaction_fields_append(GString *info, const void *before, const void *after)
{
    const ProtobufCMessageDescriptor *type =
        ((const ProtobufCMessage *)(after ?: before))->descriptor;
    AUTO_MESSAGE void *empty = message_new(type);
    g_autoptr(GString) key = g_string_new(NULL);
    g_autoptr(GString) was = g_string_new(NULL);
    g_autoptr(GString) is = g_string_new(NULL);
    for (unsigned i = 0; i < type->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &type->fields[i];
        transaction_info_append(info, key_format(key, field->name),
                                field_format(was, before ?: empty, field),
                                field_format(is, after ?: empty, field));
    }
}

/* Either entity may be NULL. */
static char *entity_changes_describe(const Entity *before, const Entity *after)
{
    GString *info = g_string_new(NULL);
    if ((after ?: before)->kind == ENTITY__KIND__ACCOUNT) {
        transaction_info_append(info, "Parent", before ? before->account : NULL,
                                after ? after->account : NULL);
        transaction_info_append(info, "Coordinators", before ? before->coordinators : NULL,
                                after ? after->coordinators : NULL);
    }
    g_autoptr(GString) was = g_string_new(NULL);
    g_autoptr(GString) is = g_string_new(NULL);
    for (const struct entity_key *key = entity_keys; key->name; key++) {
        if (key->resource) /* It is part of another key. */
            continue;
        if (before)
            entity_key_format(g_string_truncate(was, 0), key, before, false);
        if (after)
            entity_key_format(g_string_truncate(is, 0), key, after, false);
        transaction_info_append(info, key->name, was->str, is->str);
    }
    if (before && after && before->usage_resets != after->usage_resets)
        g_string_append(info, info->len ? ", RawUsage=0" : "RawUsage=0");
    return g_string_free(info, false);
}

/* The names of `list` that `other` lacks. Caller frees. */
static char *names_beyond(const char *list, const char *other)
{
    g_auto(GStrv) names = g_strsplit(list, ",", -1);
    GString *kept = g_string_new(NULL);
    for (char **name = names; *name; name++)
        if (!names_contain(other, *name))
            g_string_append_printf(kept, "%s%s", kept->len ? "," : "", *name);
    return g_string_free(kept, false);
}

/* As in Slurm, an account's limits and parent belong to its association. */
static void account_change_name(struct transaction_text *text, const Entity *before,
                                const Entity *after)
{
    bool adds = strlen(after->coordinators) > strlen(before->coordinators);
    text->users = adds ? names_beyond(after->coordinators, before->coordinators)
                       : names_beyond(before->coordinators, after->coordinators);
    if (*text->users)
        text->action = g_strdup(adds ? ADD_COORDINATORS : REMOVE_COORDINATORS);
    else if (g_str_equal(before->description, after->description) &&
             g_str_equal(before->organization, after->organization))
        text->action = g_strdup("Modify Associations");
    else
        text->action = g_strdup("Modify Accounts");
}

static void entity_text_fill(struct transaction_text *text)
{
    const Transaction *transaction = text->transaction;
    const Entity *before = transaction->before, *after = transaction->after;
    const Entity *entity = after ?: before;
    bool is_account = entity->kind == ENTITY__KIND__ACCOUNT;
    bool is_association = entity->kind == ENTITY__KIND__ASSOCIATION;
    text->subject = is_association ? entity_label(entity) : g_strdup(entity->name);
    text->info = entity_changes_describe(before, after);
    text->account = g_strdup(is_account ? entity->name : is_association ? entity->account : "");
    if (is_account && before && after) {
        account_change_name(text, before, after);
        return;
    }
    text->action = g_strjoin(" ", WORD(verbs, transaction->verb), WORD(kinds, entity->kind), NULL);
    text->users =
        g_strdup(is_association || entity->kind == ENTITY__KIND__USER ? entity->name : "");
}

struct transaction_text *transaction_text_new(const Transaction *transaction)
{
    struct transaction_text *text = g_new0(struct transaction_text, 1);
    text->transaction = transaction;
    if (transaction->before || transaction->after) {
        entity_text_fill(text);
        return text;
    }
    text->action =
        g_strjoin(" ", WORD(verbs, transaction->verb), WORD(topics, transaction->topic), NULL);
    text->subject = g_strdup(transaction->subject);
    text->info = g_strdup(transaction->info);
    text->users = g_strdup(transaction->user);
    text->account = g_strdup(transaction->account);
    return text;
}

void transaction_text_free(struct transaction_text *text)
{
    g_free(text->action);
    g_free(text->subject);
    g_free(text->info);
    g_free(text->users);
    g_free(text->account);
    g_free(text);
}

char *transaction_actions_list(void)
{
    GString *list = g_string_new(ADD_COORDINATORS "," REMOVE_COORDINATORS);
    for (size_t verb = 0; verb < G_N_ELEMENTS(verbs); verb++) {
        for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
            g_string_append_printf(list, ",%s %s", verbs[verb], kinds[i]);
        for (size_t i = TRANSACTION__TOPIC__NODES; i < G_N_ELEMENTS(topics); i++)
            g_string_append_printf(list, ",%s %s", verbs[verb], topics[i]);
    }
    return g_string_free(list, false);
}
