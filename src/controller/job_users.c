#include "controller/job_users.h"

#include "model/fault.h"
#include "node/user.h"
#include "proto/message.h"

static const struct timeval patience = { .tv_sec = 1 };

struct job_users {
    struct event_base *loop;
    struct workers *name_finders;
    GHashTable *entries; /* By uid. */
};

struct entry {
    uint32_t uid;
    User *user;
    int64_t fresh_until;
    bool looking;
    User *found;           /* The look-up's thread sets this. */
    struct event *overdue; /* Pending while launches wait. */
    GArray *waiters;
};

struct waiter {
    void (*ready)(void *context);
    void *context;
};

struct job_users *job_users_new(struct event_base *loop, struct workers *name_finders)
{
    struct job_users *users = g_new(struct job_users, 1);
    *users = (struct job_users){ loop, name_finders, g_hash_table_new(NULL, NULL) };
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

static struct entry *entry_get(struct job_users *users, uint32_t uid)
{
    struct entry *entry = g_hash_table_lookup(users->entries, GUINT_TO_POINTER(uid));
    if (!entry) {
        entry = g_new(struct entry, 1);
        *entry = (struct entry){ uid, .overdue = evtimer_new(users->loop, waiters_release, entry) };
        g_hash_table_insert(users->entries, GUINT_TO_POINTER(uid), entry);
    }
    return entry;
}

static bool lookup_work(void *data, struct store *unused, GError **error)
{
    struct entry *entry = data;
    entry->found = user_lookup(entry->uid, 0, error);
    return entry->found != NULL;
}

/* A name service that fails says nothing against its last answer. */
static void lookup_done(void *data, const GError *error)
{
    struct entry *entry = data;
    if (!error || fault_code(error) == FAULT__CODE__INVALID_USER) {
        message_free(entry->user);
        entry->user = g_steal_pointer(&entry->found);
    }
    entry->looking = false;
    entry->fresh_until = g_get_monotonic_time() + USER_FRESH_US;
    waiters_release(-1, 0, entry);
}

bool job_user_refresh(struct job_users *users, uint32_t uid)
{
    struct entry *entry = entry_get(users, uid);
    if (!entry->looking && g_get_monotonic_time() >= entry->fresh_until) {
        entry->looking = true;
        event_add(entry->overdue, &patience);
        workers_run(users->name_finders, lookup_work, lookup_done, entry);
    }
    return evtimer_pending(entry->overdue, NULL);
}

void job_user_await(struct job_users *users, uint32_t uid, void (*ready)(void *context),
                    void *context)
{
    struct entry *entry = entry_get(users, uid);
    entry->waiters = entry->waiters ?: g_array_new(false, false, sizeof(struct waiter));
    struct waiter waiter = { ready, context };
    g_array_append_val(entry->waiters, waiter);
}

const User *job_user_find(struct job_users *users, uint32_t uid)
{
    return entry_get(users, uid)->user;
}
