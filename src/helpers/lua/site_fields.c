/* The fields of partitions and reservations, by Slurm's names and with its values. */
#include <pwd.h>

#include "helpers/lua/private.h"
#include "model/user_list.h"

static void state_read(lua_State *lua, struct record *record, const struct field *field)
{
    PartitionInfo__State state = ((PartitionInfo *)record->message)->state;
    bool accepts = state == PARTITION_INFO__STATE__UP || state == PARTITION_INFO__STATE__DOWN;
    bool starts = state == PARTITION_INFO__STATE__UP || state == PARTITION_INFO__STATE__DRAIN;
    lua_pushinteger(lua, accepts | starts << 1);
}

static void partition_flags_read(lua_State *lua, struct record *record, const struct field *field)
{
    const PartitionInfo *info = record->message;
    lua_pushinteger(lua, (info->is_default ? 1 : 0) | (info->hidden ? 2 : 0) |
                             (info->root_only ? 8 : 0));
}

/* Of each pair of memory figures, the one that is not in force is nil. */
static void given_read(lua_State *lua, struct record *record, const struct field *field)
{
    field_read(lua, record, field);
    if (lua_tointeger(lua, -1) == 0)
        lua_pushnil(lua);
}

const struct field partition_fields[] = {
    TEXT("allow_accounts", "allow_accounts"),
    TEXT("allow_alloc_nodes", "alloc_nodes"),
    TEXT("allow_groups", "allow_groups"),
    TEXT("allow_qos", "allow_qos"),
    TEXT("alternate", "alternate"),
    TEXT("billing_weights_str", "billing_weights"),
    { "def_mem_per_cpu", "default_memory_per_cpu", .read = given_read },
    NUMBER("def_mem_per_node", "default_memory_per_node", 0),
    NUMBER("default_time", "default_time", NO_VAL),
    TEXT("deny_accounts", "deny_accounts"),
    TEXT("deny_qos", "deny_qos"),
    NUMBER("flag_default", "is_default", 0),
    { "flags", .read = partition_flags_read },
    NUMBER("max_cpus_per_node", "max_cpus_per_node", INFINITE),
    { "max_mem_per_cpu", "max_memory_per_cpu", .read = given_read },
    NUMBER("max_mem_per_node", "max_memory_per_node", 0),
    NUMBER("max_nodes", "max_nodes", INFINITE),
    NUMBER("max_nodes_orig", "max_nodes", INFINITE),
    NUMBER("max_oversubscribe", "cpu_sharers", 1),
    NUMBER("max_share", "cpu_sharers", 1),
    NUMBER("max_time", "max_time", INFINITE),
    NUMBER("min_nodes", "min_nodes", 0),
    NUMBER("min_nodes_orig", "min_nodes", 0),
    TEXT("name", "name"),
    TEXT("nodes", "nodes"),
    NUMBER("priority", "priority_tier", 0),
    NUMBER("priority_job_factor", "priority_job_factor", 0),
    NUMBER("priority_tier", "priority_tier", 0),
    TEXT("qos", "qos"),
    { "state_up", .read = state_read },
    NUMBER("total_cpus", "total_cpus", 0),
    NUMBER("total_nodes", "total_nodes", 0),
    { 0 },
};

static void users_read(lua_State *lua, struct record *record, const struct field *field)
{
    const Reservation *reservation = record->message;
    char *list = g_strdup(reservation_users(reservation));
    GArray *users = user_list_split(list);
    GString *names = g_string_new(NULL);
    for (guint i = 0; i < users->len; i++) {
        struct user_id user = g_array_index(users, struct user_id, i);
        const struct passwd *entry = user.name ? NULL : getpwuid(user.uid);
        g_string_append_printf(names, "%s%s", i ? "," : "", reservation->denies_users ? "-" : "");
        if (user.name || entry)
            g_string_append(names, user.name ?: entry->pw_name);
        else
            g_string_append_printf(names, "%u", user.uid);
    }
    g_array_unref(users);
    g_free(list);
    lua_pushstring(lua, names->len ? names->str : NULL);
    g_string_free(names, true);
}

static void duration_read(lua_State *lua, struct record *record, const struct field *field)
{
    const Reservation *reservation = record->message;
    lua_pushinteger(lua, (reservation->end_time - reservation->start_time) / 60);
}

const struct field reservation_fields[] = {
    TEXT("accounts", "accounts"),
    TEXT("comment", "comment"),
    { "duration", .read = duration_read },
    NUMBER("end_time", "end_time", 0),
    TEXT("features", "features"),
    TEXT("licenses", "licenses"),
    TEXT("name", "name"),
    NUMBER("node_cnt", "node_count", 0),
    TEXT("node_list", "nodes"),
    TEXT("partition", "partition"),
    NUMBER("start_time", "start_time", 0),
    { "users", .read = users_read },
    { 0 },
};
