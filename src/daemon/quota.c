#include "daemon/quota.h"

#include <sys/resource.h>

#include "base/fault.h"

enum {
    MAX_WAITING_CONNECTIONS = 8192,
    WAITING_SHARE_OF_FILES = 4, /* One user's may hold a quarter of the descriptors. */
};

struct quotas {
    const char *daemon;
    unsigned limits[CLAIM_WAITING + 1]; /* Of connections, for a new one of each kind. */
    GHashTable *by_uid;
};

struct quota {
    struct quotas *quotas;
    uid_t uid;
    unsigned connections;
    unsigned long_lived; /* Those that are not CLAIM_BRIEF. */
    size_t bytes;
};

struct quotas *quotas_new(const char *daemon)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    unsigned waiting = MIN(files.rlim_cur / WAITING_SHARE_OF_FILES, MAX_WAITING_CONNECTIONS);
    struct quotas *quotas = g_new(struct quotas, 1);
    *quotas = (struct quotas){
        .daemon = daemon,
        .limits = { [CLAIM_WAITING] = waiting,
                    [CLAIM_RUNNING] = waiting + waiting / 8,
                    [CLAIM_BRIEF] = waiting + waiting / 4 },
        .by_uid = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };
    return quotas;
}

bool claim_open(struct claim *claim, struct quotas *quotas, uid_t uid, GError **error)
{
    struct quota *quota = g_hash_table_lookup(quotas->by_uid, GUINT_TO_POINTER(uid));
    if (!quota) {
        quota = g_new(struct quota, 1);
        *quota = (struct quota){ quotas, uid };
        g_hash_table_insert(quotas->by_uid, GUINT_TO_POINTER(uid), quota);
    }
    *claim = (struct claim){ quota };
    return ++quota->connections <= quotas->limits[CLAIM_BRIEF] ||
           fault_set(error, FAULT__CODE__UNREACHABLE,
                     "uid %u is over its limit of %u connections to %s", uid,
                     quotas->limits[CLAIM_BRIEF], quotas->daemon);
}

bool user_bytes_check(uid_t uid, size_t bytes, const char *place, GError **error)
{
    return bytes <= MAX_USER_BYTES ||
           fault_set(error, FAULT__CODE__UNREACHABLE, "uid %u is over its limit of %u bytes in %s",
                     uid, MAX_USER_BYTES, place);
}

bool claim_resize(struct claim *claim, size_t bytes, GError **error)
{
    struct quota *quota = claim->quota;
    quota->bytes += bytes - claim->bytes;
    claim->bytes = bytes;
    return user_bytes_check(quota->uid, quota->bytes, quota->quotas->daemon, error);
}

bool claim_message_admit(struct claim *claim, size_t bytes, GError **error)
{
    bool is_small = bytes <= SMALL_REPLY_BYTES;
    return claim_resize(claim, bytes, is_small ? NULL : error) || is_small;
}

bool claim_kind_set(struct claim *claim, enum claim_kind kind, GError **error)
{
    struct quota *quota = claim->quota;
    unsigned limit = quota->quotas->limits[kind];
    quota->long_lived -= claim->kind != CLAIM_BRIEF;
    bool has_room = kind == CLAIM_BRIEF || quota->long_lived < limit;
    claim->kind = has_room ? kind : CLAIM_BRIEF;
    quota->long_lived += claim->kind != CLAIM_BRIEF;
    return has_room || fault_set(error, FAULT__CODE__UNREACHABLE,
                                 "uid %u is at its limit of %u commands that wait on %s",
                                 quota->uid, limit, quota->quotas->daemon);
}

void claim_release(struct claim *claim)
{
    claim_kind_set(claim, CLAIM_BRIEF, NULL);
    struct quota *quota = g_steal_pointer(&claim->quota);
    quota->bytes -= claim->bytes;
    if (--quota->connections == 0)
        g_hash_table_remove(quota->quotas->by_uid, GUINT_TO_POINTER(quota->uid));
}
