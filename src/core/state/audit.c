/* Makes transactions: who changed what. */
#include "core/audit.h"
#include "core/state/state.h"

Transaction transaction_make(Transaction__Verb verb, Transaction__Topic topic, const char *subject,
                             const char *info)
{
    Transaction transaction = TRANSACTION__INIT;
    transaction.verb = verb;
    transaction.topic = topic;
    transaction.subject = (char *)subject;
    transaction.info = (char *)info;
    return transaction;
}

static char *actor_label(const struct actor *actor)
{
    if (!actor)
        return g_strdup("controller");
    return actor->name ? g_strdup(actor->name) : g_strdup_printf("%u", actor->caller->uid);
}

void audit_record(struct cluster *cluster, const struct actor *actor, Transaction transaction)
{
    g_autofree char *who = actor_label(actor);
    transaction.actor = who;
    transaction.time = cluster->now;
    effect_transaction(cluster, &transaction);
}

static GHashTable *settings_index(const Settings *settings)
{
    GHashTable *values = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; settings && i < settings->n_settings; i++)
        g_hash_table_insert(values, settings->settings[i]->key, settings->settings[i]->value);
    return values;
}

void audit_settings_append(GString *info, const Settings *before, const Settings *after)
{
    g_autoptr(GHashTable) earlier = settings_index(before);
    for (size_t i = 0; after && i < after->n_settings; i++) {
        const Setting *setting = after->settings[i];
        transaction_info_append(info, setting->key, g_hash_table_lookup(earlier, setting->key),
                                setting->value);
        g_hash_table_remove(earlier, setting->key);
    }
    for (size_t i = 0; before && i < before->n_settings; i++)
        if (g_hash_table_contains(earlier, before->settings[i]->key))
            transaction_info_append(info, before->settings[i]->key, before->settings[i]->value,
                                    NULL);
}
