#include "agent/user_cache.h"

#include "agent/net/background.h"
#include "base/fault.h"
#include "ipc/local.h"
#include "node/user.h"
#include "process/probe.h"
#include "proto/message.h"

enum { PAM_SECONDS = 20 };

struct user_cache {
    struct event_base *loop;
    GHashTable *entries;
};

struct entry {
    uint64_t key;
    uid_t uid;
    gid_t gid;
    bool uses_pam;
    bool is_looking_up; /* The next two then belong to the look-up's thread. */
    User *user;
    GError *error;
    int64_t asked_at;
    int64_t expires_at;
    GQueue waits;
};

struct user_wait {
    GList link;
    struct entry *entry;
    user_found *found;
    void *context;
};

struct user_cache *user_cache_new(struct event_base *loop)
{
    struct user_cache *cache = g_new(struct user_cache, 1);
    *cache = (struct user_cache){ loop, g_hash_table_new(g_int64_hash, g_int64_equal) };
    return cache;
}

static struct entry *entry_get(struct user_cache *cache, uid_t uid, gid_t gid)
{
    /* GLib hashes only the lower half. */
    uint64_t key = (uint64_t)gid << 32 | uid;
    struct entry *entry = g_hash_table_lookup(cache->entries, &key);
    if (!entry) {
        entry = g_new(struct entry, 1);
        *entry = (struct entry){ .key = key, .uid = uid, .gid = gid };
        g_hash_table_insert(cache->entries, &entry->key, entry);
    }
    return entry;
}

const User *user_cache_find(struct user_cache *cache, uid_t uid, gid_t gid, bool uses_pam)
{
    const struct entry *entry = entry_get(cache, uid, gid);
    if (entry->uses_pam != uses_pam)
        return NULL;
    return !entry->is_looking_up && g_get_monotonic_time() < entry->expires_at ? entry->user : NULL;
}

static bool session_read(User *user, GError **error)
{
    g_autofree char *program = local_program_path("drover-pam");
    g_autoptr(GByteArray) output = g_byte_array_new();
    if (!probe_run((char *[]){ program, user->name, NULL }, PAM_SECONDS, output, error)) {
        g_prefix_error(error, "UsePAM: ");
        return false;
    }
    user->session = message_unpack(&session_limits__descriptor, output->data, output->len, NULL);
    if (!user->session)
        return fault_set(error, FAULT__CODE__BAD_MESSAGE, "%s printed no usable limits", program);
    return !*user->session->failure ||
           fault_set(error, FAULT__CODE__ACCESS_DENIED,
                     "UsePAM: the service slurm opens no session for %s: %s", user->name,
                     user->session->failure);
}

static void lookup_work(void *context)
{
    struct entry *entry = context;
    message_free(entry->user);
    entry->user = user_lookup(entry->uid, entry->gid, &entry->error);
    if (entry->user && entry->uses_pam && !session_read(entry->user, &entry->error))
        g_clear_pointer(&entry->user, message_free);
}

static void lookup_done(void *context)
{
    struct entry *entry = context;
    entry->is_looking_up = false;
    entry->expires_at = g_get_monotonic_time() + USER_FRESH_US;
    for (GList *link; (link = g_queue_pop_head_link(&entry->waits));) {
        g_autofree struct user_wait *wait = link->data;
        wait->found(wait->context, entry->user, entry->error);
    }
    g_clear_error(&entry->error);
}

struct user_wait *user_cache_await(struct user_cache *cache, uid_t uid, gid_t gid, bool uses_pam,
                                   user_found *found, void *context, GError **error)
{
    struct entry *entry = entry_get(cache, uid, gid);
    if (!entry->is_looking_up) {
        entry->uses_pam = uses_pam;
        entry->asked_at = g_get_monotonic_time();
    }
    if (!entry->is_looking_up &&
        !background_run(cache->loop, lookup_work, lookup_done, entry, error))
        return NULL;
    entry->is_looking_up = true;
    struct user_wait *wait = g_new(struct user_wait, 1);
    *wait = (struct user_wait){ { .data = wait }, entry, found, context };
    g_queue_push_tail_link(&entry->waits, &wait->link);
    return wait;
}

int64_t user_wait_lookup_us(const struct user_wait *wait)
{
    return g_get_monotonic_time() - wait->entry->asked_at;
}

void user_wait_cancel(struct user_wait *wait)
{
    g_queue_unlink(&wait->entry->waits, &wait->link);
    g_free(wait);
}
