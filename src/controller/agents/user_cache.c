#include "controller/agents/user_cache.h"

#include "base/fault.h"
#include "controller/state/rounds.h"
#include "controller/support/nss.h"
#include "controller/support/workers.h"
#include "core/user_change.h"
#include "node/user.h"
#include "proto/message.h"

static const struct timeval timeout = { .tv_sec = 1 };

struct job_users {
    struct controller *controller;
    GHashTable *entries; /* By their ids. */
};

struct entry {
    struct user_id id;
    struct controller *controller;
    User *user;
    bool has_changed;
    int64_t fresh_until;
    struct passwd_version version;
    bool looking;
    User *found; /* The look-up's thread sets these two. */
    bool found_change;
    struct event *overdue; /* Pending while launches wait. */
    GArray *waiters;
};

struct waiter {
    void (*ready)(void *context);
    void *context;
};

static guint id_hash(const void *id)
{
    return ((const struct user_id *)id)->uid;
}

static gboolean id_equal(const void *first, const void *second)
{
    const struct user_id *a = first, *b = second;
    return a->uid == b->uid && g_str_equal(a->name, b->name);
}

struct job_users *job_users_new(struct controller *controller)
{
    struct job_users *users = g_new(struct job_users, 1);
    *users = (struct job_users){ controller, g_hash_table_new(id_hash, id_equal) };
    return users;
}

static void waiters_release(evutil_socket_t unused, short what, void *context)
{
    struct entry *entry = context;
    event_del(entry->overdue);
    g_autoptr(GArray) waiters = g_steal_pointer(&entry->waiters);
    for (guint i = 0; waiters && i < waiters->len; i++) {
        const struct waiter *waiter = &g_array_index(waiters, struct waiter, i);
        waiter->ready(waiter->context);
    }
}

static struct entry *entry_get(struct job_users *users, const User *id)
{
    struct entry *entry =
        g_hash_table_lookup(users->entries, &(struct user_id){ id->uid, id->name });
    if (!entry) {
        entry = g_new(struct entry, 1);
        *entry = (struct entry){
            .id = { id->uid, g_intern_string(id->name) },
            .controller = users->controller,
            .overdue = evtimer_new(users->controller->loop, waiters_release, entry),
        };
        g_hash_table_insert(users->entries, &entry->id, entry);
    }
    return entry;
}

/*
 * Only an answer proves it: another uid for the name, or else another name for the uid. A service
 * that is down gives neither, and a uid may have several names.
 */
static bool user_has_changed(struct user_id id, const User *holder)
{
    if (!*id.name || id.uid == 0 ||
        (holder && user_id_equal(id, (struct user_id){ id.uid, holder->name })))
        return false;
    return !name_is_of(id.name, id.uid, !holder);
}

static bool lookup_work(void *data, struct store *unused, GError **error)
{
    struct entry *entry = data;
    entry->found = user_lookup(entry->id.uid, 0, error);
    entry->found_change = user_has_changed(entry->id, entry->found);
    return entry->found != NULL;
}

/* If the name service fails, keep its last answer. Only "no such user" clears it. */
static void lookup_done(void *data, const GError *error)
{
    struct entry *entry = data;
    if (!error || fault_code(error) == FAULT__CODE__INVALID_USER) {
        message_free(entry->user);
        entry->user = g_steal_pointer(&entry->found);
    }
    entry->has_changed = entry->found_change;
    if (entry->has_changed)
        cluster_user_jobs_hold(rounds_core(entry->controller), entry->id);
    entry->looking = false;
    entry->fresh_until = g_get_monotonic_time() + USER_FRESH_US;
    waiters_release(-1, 0, entry);
}

bool job_user_refresh(struct job_users *users, const User *id)
{
    struct entry *entry = entry_get(users, id);
    if (!entry->looking && (g_get_monotonic_time() >= entry->fresh_until ||
                            !passwd_version_is_current(entry->version))) {
        entry->version = passwd_version_read();
        entry->looking = true;
        event_add(entry->overdue, &timeout);
        workers_run(users->controller->name_resolvers, lookup_work, lookup_done, entry);
    }
    return evtimer_pending(entry->overdue, NULL);
}

void job_user_await(struct job_users *users, const User *id, void (*ready)(void *context),
                    void *context)
{
    struct entry *entry = entry_get(users, id);
    entry->waiters = entry->waiters ?: g_array_new(false, false, sizeof(struct waiter));
    struct waiter waiter = { ready, context };
    g_array_append_val(entry->waiters, waiter);
}

const User *job_user_find(struct job_users *users, const User *id)
{
    return entry_get(users, id)->user;
}

bool job_user_has_changed(struct job_users *users, const User *id)
{
    return entry_get(users, id)->has_changed;
}
