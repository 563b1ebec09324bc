/* scontrol create, update and delete for reservations. The controller checks all but names and
 * dates. */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "base/fault.h"
#include "base/units.h"
#include "cli/tool.h"
#include "cmd/scontrol/scontrol.h"

/* Writes a value as the controller takes it. */
typedef bool value_translator(GString *out, const char *value, GError **error);

static bool date_translate(GString *out, const char *value, GError **error)
{
    int64_t date;
    if (!date_parse(value, time(NULL), false, &date, error))
        return false;
    g_string_append_printf(out, "%" PRId64, date);
    return true;
}

static bool ids_translate(GString *out, const char *list,
                          bool (*parse)(const char *, uint32_t *, GError **), GError **error)
{
    g_auto(GStrv) names = g_strsplit(list, ",", -1);
    for (char **name = names; *name; name++) {
        bool is_denied = **name == '-';
        uint32_t id;
        if (!parse(*name + is_denied, &id, error))
            return false;
        g_string_append_printf(out, "%s%s%u", out->len ? "," : "", is_denied ? "-" : "", id);
    }
    return true;
}

static bool users_translate(GString *out, const char *value, GError **error)
{
    return ids_translate(out, value, user_parse, error);
}

static bool groups_translate(GString *out, const char *value, GError **error)
{
    return ids_translate(out, value, group_parse, error);
}

#define WHOLE_NODES "A reservation takes whole nodes: use NodeCnt."

/* The first that a word matches counts. */
static const struct reservation_key {
    const char *name;
    size_t shortest;
    value_translator *translate;
    const char *refusal;
    const char *same_as;
    bool is_bare; /* It has no value. */
} keys[] = {
    { "Accounts", 1 },
    { "BurstBuffer", 1, .refusal = "There are no burst buffers." },
    { "Comment", 3 },
    { "CoreCnt", 5, .refusal = WHOLE_NODES },
    { "Duration", 1 },
    { "EndTime", 1, date_translate },
    { "Features", 2 },
    { "Flags", 2 },
    { "Groups", 1, groups_translate },
    { "Licenses", 1 },
    { "MaxStartDelay", 2, .refusal = "No job may run into a reservation." },
    { "Nodes", 4 },
    { "NodeCnt", 5 },
    { "NodeCount", 6, .same_as = "NodeCnt" },
    { "PartitionName", 1 },
    { "Skip", 2, .is_bare = true },
    { "StartTime", 1, date_translate },
    { "TRES", 1 },
    { "TRESPerNode", 5, .refusal = WHOLE_NODES },
    { "Users", 1, users_translate },
};

void scontrol_reservation_keys_visit(support_visitor *visit, void *context)
{
    for (const struct reservation_key *key = keys; key < keys + G_N_ELEMENTS(keys); key++)
        visit(&(struct support_row){ "scontrol create and update reservation", key->name,
                                     key->refusal ? SUPPORT_UNSUPPORTED : SUPPORT_WORKS,
                                     key->refusal },
              context);
}

/* A number stands for a uid, as does a name that shares its uid with another. */
static void user_names_add(ReservationUpdate *update, struct arena *arena, const char *list)
{
    g_autoptr(GString) text = g_string_new(update->user_names);
    g_auto(GStrv) items = g_strsplit(list, ",", -1);
    for (char **item = items; *item; item++) {
        const char *name = *item + (**item == '-');
        uint32_t uid;
        if (user_parse(name, &uid, NULL) && name[strspn(name, "0123456789")] &&
            g_ascii_strcasecmp(name, user_name(uid)) == 0)
            g_string_append_printf(text, "%s%u:%s", text->len ? "," : "", uid, user_name(uid));
    }
    update->user_names = arena_strdup(arena, text->str);
}

static bool word_read(ReservationUpdate *update, struct arena *arena, const char *word)
{
    const char *equals = strchr(word, '=');
    size_t length = strcspn(word, "+-=");
    g_autofree char *typed = g_strndup(word, length);
    char *value = scontrol_value_unquote(arena, equals ? equals + 1 : "");
    if (scontrol_key_is(typed, "ReservationName", 3) || scontrol_key_is(typed, "Name", 4)) {
        update->name = equals ? value : update->name;
        return true;
    }
    const struct reservation_key *key = keys;
    while (key < keys + G_N_ELEMENTS(keys) && !scontrol_key_is(typed, key->name, key->shortest))
        key++;
    if (key == keys + G_N_ELEMENTS(keys))
        return SCONTROL_KEY_REFUSE(word, keys);
    if (key->refusal)
        return scontrol_error("%s is not supported. %s", key->name, key->refusal);
    if (key->is_bare ? word[length] : !equals || equals > word + length + 1)
        return scontrol_word_refuse(word);

    g_autoptr(GError) error = NULL;
    g_autoptr(GString) text = g_string_new(key->translate ? NULL : value);
    if (key->translate && !key->translate(text, value, &error))
        return scontrol_error("%s: %s", key->name, error->message);
    if (key->translate == users_translate)
        user_names_add(update, arena, value);
    Setting *setting = update->settings[update->n_settings++] =
        arena_alloc(arena, sizeof(*setting));
    setting__init(setting);
    setting->value = arena_strdup(arena, text->str);
    g_string_printf(text, "%s%.*s", key->same_as ?: key->name, word[length] != '=', word + length);
    setting->key = arena_strdup(arena, text->str);
    /* One without a name is called after the first account, or else user or group. */
    if (strchr("AGU", *key->name) && (!*update->name_stem || *key->name == 'A')) {
        value += *value == '-';
        update->name_stem = strsep(&value, ",");
    }
    return true;
}

/* Returns the reservation's name, or NULL. */
static const char *change_send(PartitionUpdate__Action action, char **words, const char *failure)
{
    g_autoptr(Arena) arena = arena_new();
    ReservationUpdate update = RESERVATION_UPDATE__INIT;
    update.action = action;
    update.settings = arena_alloc(arena, g_strv_length(words) * sizeof(Setting *));
    for (char **word = words; *word; word++)
        if (!word_read(&update, arena, *word))
            return NULL;
    Request request = REQUEST(RESERVATION_UPDATE, reservation_update, &update);
    g_autoptr(GError) error = NULL;
    const Reply *reply = tool_call(&request, &error);
    if (!reply) {
        tool_fault(failure, error);
        return NULL;
    }
    return reply->body_case == REPLY__BODY_RESERVATION_NAME ? reply->reservation_name : "";
}

bool scontrol_reservation_create(const struct scontrol *scontrol, char **words)
{
    const char *name =
        change_send(PARTITION_UPDATE__ACTION__CREATE, words, "Error creating the reservation: ");
    if (name)
        printf("Reservation created: %s\n", name);
    return name;
}

bool scontrol_reservation_update(const struct scontrol *scontrol, char **words)
{
    const char *name =
        change_send(PARTITION_UPDATE__ACTION__UPDATE, words, "Error updating the reservation: ");
    if (name)
        puts("Reservation updated.");
    return name;
}

bool scontrol_reservation_delete(const struct scontrol *scontrol, char **words)
{
    g_autofree char *failure = g_strdup_printf("delete_reservation %s: ", *words);
    return change_send(PARTITION_UPDATE__ACTION__DELETE, words, failure);
}
