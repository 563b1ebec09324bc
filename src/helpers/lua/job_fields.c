/* The fields of job_desc and job_rec, by Slurm's names and with its values. */
#include <pwd.h>

#include "helpers/lua/private.h"
#include "model/gres.h"
#include "model/job_environment.h"

#define MAX_MIB (1LL << 52)

static LuaRequest *lua_request_of(const struct record *record)
{
    return record->message;
}

static Payload *payload_of(const struct record *record)
{
    return lua_request_of(record)->submit ? lua_request_of(record)->submit->payload : NULL;
}

static bool is_unset(lua_State *lua, lua_Number no_value)
{
    return lua_isnil(lua, -1) || lua_tonumber(lua, -1) == no_value;
}

static void user_name_read(lua_State *lua, struct record *record, const struct field *field)
{
    field_read(lua, record, field);
    const struct passwd *user = getpwuid((uid_t)lua_tointeger(lua, -1));
    lua_pushstring(lua, user ? user->pw_name : NULL);
}

static void nice_read(lua_State *lua, struct record *record, const struct field *field)
{
    lua_Integer nice = record->spec->terms->nice;
    lua_pushinteger(lua, nice ? NICE_OFFSET + nice : field->unset);
}

static void nice_write(lua_State *lua, struct record *record, const struct field *field)
{
    bool is_given = !is_unset(lua, NO_VAL);
    record->spec->terms->nice =
        is_given ? (int32_t)(whole_number_take(lua, field, 3, NO_VAL - 1) - NICE_OFFSET) : 0;
    record_mark(record, JOB_PATH(terms, nice), is_given);
}

/* A priority of 0 is a hold. */
static void priority_read(lua_State *lua, struct record *record, const struct field *field)
{
    if (record->spec->terms->hold)
        lua_pushinteger(lua, 0);
    else
        field_read(lua, record, field);
}

static void priority_write(lua_State *lua, struct record *record, const struct field *field)
{
    bool holds = lua_isnumber(lua, -1) && lua_tonumber(lua, -1) == 0;
    field_write(lua, record, field);
    record->spec->terms->hold = holds ? TERMS__HOLD__BY_USER : TERMS__HOLD__NOT_HELD;
}

static void requeue_read(lua_State *lua, struct record *record, const struct field *field)
{
    Terms__Choice choice = record->spec->terms->requeue;
    lua_pushinteger(lua, choice ? choice == TERMS__CHOICE__YES : NO_VAL16);
}

static void requeue_write(lua_State *lua, struct record *record, const struct field *field)
{
    bool is_given = !is_unset(lua, NO_VAL16);
    record->spec->terms->requeue = !is_given ? TERMS__CHOICE__SITE_DEFAULT
                                   : whole_number_take(lua, field, 0, 1) ? TERMS__CHOICE__YES
                                                                         : TERMS__CHOICE__NO;
    record_mark(record, JOB_PATH(terms, requeue), is_given);
}

static const Shape__Sharing sharings[] = { [JOB_SHARED_NONE] = SHAPE__SHARING__EXCLUSIVE,
                                           [JOB_SHARED_OK] = SHAPE__SHARING__OVERSUBSCRIBE,
                                           [JOB_SHARED_USER] = SHAPE__SHARING__EXCLUSIVE_USER };

static void shared_read(lua_State *lua, struct record *record, const struct field *field)
{
    lua_Integer value = NO_VAL16;
    for (size_t i = 0; i < G_N_ELEMENTS(sharings); i++)
        if (sharings[i] == record->spec->shape->sharing)
            value = (lua_Integer)i;
    lua_pushinteger(lua, value);
}

static void shared_write(lua_State *lua, struct record *record, const struct field *field)
{
    bool is_given = !is_unset(lua, NO_VAL16);
    record->spec->shape->sharing = is_given
                                       ? sharings[whole_number_take(lua, field, 0, JOB_SHARED_USER)]
                                       : SHAPE__SHARING__DEFAULT;
    record_mark(record, JOB_PATH(shape, sharing), is_given);
}

static void memory_set(struct record *record, Shape__MemoryScope scope, lua_Integer mib)
{
    record->spec->shape->memory_scope = scope;
    record->spec->shape->memory_mib = (uint64_t)mib;
    record_mark(record, JOB_PATH(shape, memory_scope), scope);
    record_mark(record, JOB_PATH(shape, memory_mib), scope);
}

/* For these two, the field's `unset` is its scope. */
static void memory_read(lua_State *lua, struct record *record, const struct field *field)
{
    const Shape *shape = record->spec->shape;
    if (shape->memory_scope == field->unset)
        lua_pushinteger(lua, (lua_Integer)shape->memory_mib);
    else
        lua_pushnil(lua);
}

static void memory_write(lua_State *lua, struct record *record, const struct field *field)
{
    if (!is_unset(lua, NO_VAL64))
        memory_set(record, field->unset, whole_number_take(lua, field, 0, MAX_MIB));
    else if (record->spec->shape->memory_scope == field->unset)
        memory_set(record, SHAPE__MEMORY_SCOPE__UNSET, 0);
}

static void any_memory_read(lua_State *lua, struct record *record, const struct field *field)
{
    const Shape *shape = record->spec->shape;
    if (shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_NODE)
        lua_pushinteger(lua, (lua_Integer)shape->memory_mib);
    else if (shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_CPU)
        lua_pushnumber(lua, MEM_PER_CPU + (lua_Number)shape->memory_mib);
    else
        lua_pushnumber(lua, NO_VAL64);
}

static void any_memory_write(lua_State *lua, struct record *record, const struct field *field)
{
    if (is_unset(lua, NO_VAL64))
        memory_set(record, SHAPE__MEMORY_SCOPE__UNSET, 0);
    else if (lua_tonumber(lua, -1) > MEM_PER_CPU && lua_tonumber(lua, -1) < MEM_PER_CPU + MAX_MIB)
        memory_set(record, SHAPE__MEMORY_SCOPE__PER_CPU,
                   (lua_Integer)(lua_tonumber(lua, -1) - MEM_PER_CPU));
    else
        memory_set(record, SHAPE__MEMORY_SCOPE__PER_NODE,
                   whole_number_take(lua, field, 0, MAX_MIB));
}

static void per_gpu_push(lua_State *lua, uint64_t count)
{
    if (count)
        lua_pushfstring(lua, GRES_PREFIX GRES_GPU ":%I", (lua_Integer)count);
    else
        lua_pushnil(lua);
}

/* Takes "gres/gpu:4", or nil for 0. */
static lua_Integer per_gpu_take(lua_State *lua, const struct field *field)
{
    const char *text = luaL_optstring(lua, -1, GRES_GPU ":0");
    const char *count = strstr(text, GRES_GPU);
    if (!count || !count[strlen(GRES_GPU)])
        luaL_error(lua, "%s takes a value such as gres/gpu:4, and not %s", field->name, text);
    lua_pushstring(lua, count + strlen(GRES_GPU ":"));
    return whole_number_take(lua, field, 0, INT32_MAX);
}

static void gpu_memory_read(lua_State *lua, struct record *record, const struct field *field)
{
    const Shape *shape = record->spec->shape;
    per_gpu_push(lua, shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_GPU ? shape->memory_mib : 0);
}

static void gpu_memory_write(lua_State *lua, struct record *record, const struct field *field)
{
    lua_Integer mib = per_gpu_take(lua, field);
    memory_set(record, mib ? SHAPE__MEMORY_SCOPE__PER_GPU : SHAPE__MEMORY_SCOPE__UNSET, mib);
}

static void gpu_cpus_read(lua_State *lua, struct record *record, const struct field *field)
{
    per_gpu_push(lua, record->spec->shape->cpus_per_gpu);
}

static void gpu_cpus_write(lua_State *lua, struct record *record, const struct field *field)
{
    lua_pushinteger(lua, per_gpu_take(lua, field));
    field_write(lua, record, field);
}

/* Scripts write "gpu:1", "gres:gpu:1" and "gres/gpu:1", as one version or another has it. */
static void gres_write(lua_State *lua, struct record *record, const struct field *field)
{
    const char *text = luaL_gsub(lua, luaL_optstring(lua, -1, ""), "gres:", GRES_PREFIX);
    GArray *items = gres_list_parse(text, NULL, NULL);
    if (!items)
        luaL_error(lua, "%s takes a list such as gres/gpu:2, and not %s", field->name, text);
    GString *normal = g_string_new(NULL);
    gres_list_format(normal, items, g_str_has_suffix(field->path, "task") ? '=' : ':');
    g_array_unref(items);
    lua_pushstring(lua, normal->len ? normal->str : NULL);
    g_string_free(normal, true);
    field_write(lua, record, field);
}

static void least_cpus_read(lua_State *lua, struct record *record, const struct field *field)
{
    const Shape *shape = record->spec->shape;
    uint64_t nodes = shape->min_nodes ?: 1;
    uint64_t tasks = shape->tasks ?: nodes * (shape->tasks_per_node ?: 1);
    uint64_t cpus = shape->overcommit ? nodes : tasks * (shape->cpus_per_task ?: 1);
    lua_pushinteger(lua,
                    lua_request_of(record)->update ? NO_VAL : (lua_Integer)MIN(cpus, NO_VAL - 1));
}

static void flags_read(lua_State *lua, struct record *record, const struct field *field)
{
    const Shape *shape = record->spec->shape;
    Terms__Choice kills = record->spec->terms->kill_on_invalid_dependency;
    lua_pushinteger(
        lua, (kills == TERMS__CHOICE__YES) * KILL_INV_DEP |
                 (kills == TERMS__CHOICE__NO) * NO_KILL_INV_DEP |
                 (shape->gres_binding == SHAPE__GRES_BINDING__ONLY_NEAR) * GRES_ENFORCE_BIND |
                 (shape->gres_binding == SHAPE__GRES_BINDING__ANYWHERE) * GRES_DISABLE_BIND |
                 !!shape->spread * SPREAD_JOB | !!shape->use_min_nodes * USE_MIN_NODES);
}

static void flags_write(lua_State *lua, struct record *record, const struct field *field)
{
    lua_Integer flags = whole_number_take(lua, field, 0, 1LL << 52);
    if (!lua_request_of(record)->submit)
        luaL_error(lua, "bitflags can be set only at submission");
    Shape *shape = record->spec->shape;
    record->spec->terms->kill_on_invalid_dependency = flags & KILL_INV_DEP ? TERMS__CHOICE__YES
                                                      : flags & NO_KILL_INV_DEP
                                                          ? TERMS__CHOICE__NO
                                                          : TERMS__CHOICE__SITE_DEFAULT;
    shape->gres_binding = flags & GRES_ENFORCE_BIND   ? SHAPE__GRES_BINDING__ONLY_NEAR
                          : flags & GRES_DISABLE_BIND ? SHAPE__GRES_BINDING__ANYWHERE
                                                      : SHAPE__GRES_BINDING__PREFER_NEAR;
    shape->spread = !!(flags & SPREAD_JOB);
    shape->use_min_nodes = !!(flags & USE_MIN_NODES);
}

/* Slurm's bit for each of Details.Mail's. */
static const lua_Integer mail_bits[] = { 1, 2, 4, 8, 1024, 16, 32, 64, 128, 512, 256 };

static void mail_read(lua_State *lua, struct record *record, const struct field *field)
{
    lua_Integer bits = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(mail_bits); i++)
        bits |= record->spec->details->mail_types >> i & 1 ? mail_bits[i] : 0;
    lua_pushinteger(lua, bits);
}

static void mail_write(lua_State *lua, struct record *record, const struct field *field)
{
    lua_Integer bits = whole_number_take(lua, field, 0, UINT16_MAX), types = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(mail_bits); i++)
        types |= bits & mail_bits[i] ? 1 << i : 0;
    lua_pushinteger(lua, types);
    field_write(lua, record, field);
}

static void array_write(lua_State *lua, struct record *record, const struct field *field)
{
    if (!payload_of(record))
        luaL_error(lua, "only a new batch job has an array_inx");
    message_text_set(&lua_request_of(record)->submit->array, luaL_optstring(lua, -1, NULL));
}

static void script_read(lua_State *lua, struct record *record, const struct field *field)
{
    const Payload *payload = payload_of(record);
    if (payload)
        lua_pushlstring(lua, (const char *)payload->script.data, payload->script.len);
    else
        lua_pushnil(lua);
}

static void binary_replace(ProtobufCBinaryData *binary, GString *bytes)
{
    g_free(binary->data);
    binary->len = bytes->len;
    binary->data = (uint8_t *)g_string_free(bytes, false);
}

static void script_write(lua_State *lua, struct record *record, const struct field *field)
{
    size_t size;
    const char *text = luaL_checklstring(lua, -1, &size);
    if (!payload_of(record))
        luaL_error(lua, "only a new batch job has a script");
    binary_replace(&payload_of(record)->script, g_string_new_len(text, (gssize)size));
}

static const char *variable_value(const char *entry, const char *name)
{
    size_t length = strlen(name);
    return strncmp(entry, name, length) == 0 && entry[length] == '=' ? entry + length + 1 : NULL;
}

static int variable_read(lua_State *lua)
{
    const char *name = luaL_checkstring(lua, 2), *value = NULL;
    const Payload *payload = payload_of(lua_touserdata(lua, lua_upvalueindex(1)));
    const char *packed = payload ? (const char *)payload->environment.data : NULL;
    for (size_t at = 0; packed && at < payload->environment.len; at += strlen(packed + at) + 1)
        value = variable_value(packed + at, name) ?: value;
    lua_pushstring(lua, value);
    return 1;
}

static int variable_write(lua_State *lua)
{
    const char *name = luaL_checkstring(lua, 2), *value = luaL_optstring(lua, 3, NULL);
    Payload *payload = payload_of(lua_touserdata(lua, lua_upvalueindex(1)));
    if (!payload) {
        g_debug("job_submit.lua: only a new batch job has an environment to put %s in", name);
        return 0;
    }
    GString *kept = g_string_new(NULL);
    const char *packed = (const char *)payload->environment.data;
    for (size_t at = 0; at < payload->environment.len; at += strlen(packed + at) + 1)
        if (!variable_value(packed + at, name))
            g_string_append_len(kept, packed + at, (gssize)strlen(packed + at) + 1);
    if (value)
        environment_add(kept, name, value);
    binary_replace(&payload->environment, kept);
    return 0;
}

static void environment_read(lua_State *lua, struct record *record, const struct field *field)
{
    static const luaL_Reg methods[] = { { "__index", variable_read },
                                        { "__newindex", variable_write },
                                        { 0 } };
    lua_newtable(lua);
    lua_newtable(lua);
    lua_pushvalue(lua, 1); /* The record. */
    luaL_setfuncs(lua, methods, 1);
    lua_setmetatable(lua, -2);
}

/* The script's path and its arguments, from 0. */
static void arguments_read(lua_State *lua, struct record *record, const struct field *field)
{
    const Payload *payload = payload_of(record);
    Invocation *invocation = payload && *record->spec->details->command
                                 ? message_unpack(&invocation__descriptor, payload->invocation.data,
                                                  payload->invocation.len, NULL)
                                 : NULL;
    size_t count = invocation ? invocation->n_arguments + 1 : 0;
    lua_newtable(lua);
    for (size_t i = 0; i < count; i++) {
        lua_pushstring(lua, i ? invocation->arguments[i - 1] : record->spec->details->command);
        lua_rawseti(lua, -2, (lua_Integer)i);
    }
    message_free(invocation);
    if (g_str_equal(field->name, "argc"))
        lua_pushinteger(lua, (lua_Integer)count);
    else if (!count)
        lua_pushnil(lua);
}

static void zero_read(lua_State *lua, struct record *record, const struct field *field)
{
    lua_pushinteger(lua, 0);
}

#define GRES(name, path)                                                                           \
    {                                                                                              \
        name, path, .write = gres_write                                                            \
    }
#define MEMORY(name, scope)                                                                        \
    {                                                                                              \
        name, NULL, SHAPE__MEMORY_SCOPE__##scope, memory_read, memory_write                        \
    }
/* For an option that Drover lacks, so that no job gives it. Text of that kind needs no row. */
#define NEVER_GIVEN(name, value)                                                                   \
    {                                                                                              \
        name, NULL, value, (value) ? field_read : zero_read                                        \
    }

/* Sorted by name. model/job_field.c names the rest. */
static const struct field own_fields[] = {
    { "argc", .read = arguments_read },
    { "argv", .read = arguments_read },
    { "array_inx", "submit.array", .write = array_write },
    { "bitflags", .read = flags_read, .write = flags_write },
    NEVER_GIVEN("boards_per_node", 0),
    NEVER_GIVEN("core_spec", NO_VAL16),
    NEVER_GIVEN("cpu_freq_gov", NO_VAL),
    NEVER_GIVEN("cpu_freq_max", NO_VAL),
    NEVER_GIVEN("cpu_freq_min", NO_VAL),
    { "cpus_per_tres", JOB_PATH(shape, cpus_per_gpu), 0, gpu_cpus_read, gpu_cpus_write },
    TEXT("default_account", "default_account"),
    TEXT("default_qos", "default_qos"),
    NEVER_GIVEN("delay_boot", NO_VAL),
    NEVER_GIVEN("end_time", 0),
    { "environment", .read = environment_read },
    GRES("gres", JOB_PATH(shape, gres_per_node)),
    NUMBER("group_id", "caller.gid", 0),
    NEVER_GIVEN("het_job_offset", NO_VAL),
    NUMBER("immediate", "submit.immediate", 0),
    { "mail_type", JOB_PATH(details, mail_types), 0, mail_read, mail_write },
    NEVER_GIVEN("max_cpus", NO_VAL),
    { "mem_per_tres", .read = gpu_memory_read, .write = gpu_memory_write },
    { "min_cpus", .read = least_cpus_read },
    MEMORY("min_mem_per_cpu", PER_CPU),
    MEMORY("min_mem_per_node", PER_NODE),
    { "nice", NULL, NO_VAL, nice_read, nice_write },
    NEVER_GIVEN("ntasks_per_board", 0),
    NUMBER("ntasks_per_tres", JOB_PATH(shape, tasks_per_gpu), NO_VAL16),
    { "oversubscribe", .read = shared_read, .write = shared_write },
    { "pn_min_memory", .read = any_memory_read, .write = any_memory_write },
    { "priority", JOB_PATH(terms, fixed_priority), NO_VAL, priority_read, priority_write },
    NEVER_GIVEN("reboot", NO_VAL16),
    { "requeue", .read = requeue_read, .write = requeue_write },
    { "script", .read = script_read, .write = script_write },
    { "shared", .read = shared_read, .write = shared_write },
    GRES("tres_per_job", JOB_PATH(shape, gres_per_job)),
    GRES("tres_per_node", JOB_PATH(shape, gres_per_node)),
    GRES("tres_per_socket", JOB_PATH(shape, gres_per_socket)),
    GRES("tres_per_task", JOB_PATH(shape, gres_per_task)),
    NUMBER("user_id", "caller.uid", 0),
    { "user_name", "caller.uid", .read = user_name_read },
};

static void field_adapt(const struct job_field *field, void *entry)
{
    *(struct field *)entry = (struct field){ field->lua.name, field->path, field->lua.unset };
}

const struct field *job_desc_fields(void)
{
    static GArray *fields;
    fields = fields ?: JOB_FIELDS_MERGE(own_fields, field_adapt);
    return (const void *)fields->data;
}

static void task_read(lua_State *lua, struct record *record, const struct field *field)
{
    const ArrayPart *array = lua_request_of(record)->job->array;
    lua_pushinteger(lua, array && !*array->tasks ? array->task : NO_VAL);
}

const struct field job_rec_fields[] = {
    NUMBER("array_job_id", "job.array.job_id", 0),
    NUMBER("array_task_cnt", "job.array.count", 0),
    { "array_task_id", .read = task_read },
    NUMBER("derived_ec", "job.run.derived_wait_status", 0),
    NUMBER("end_time", "job.end_time", 0),
    NUMBER("exit_code", "job.wait_status", 0),
    NUMBER("group_id", "job.gid", 0),
    NUMBER("job_id", "job.id", 0),
    NUMBER("job_state", "job.state", 0),
    NUMBER("max_nodes", JOB_PATH(shape, max_nodes), 0),
    NUMBER("min_cpus", "job.requested_cpus", 0),
    NUMBER("min_nodes", "job.requested_nodes", 0),
    { "nice", NULL, NICE_OFFSET, nice_read },
    TEXT("nodes", "job.run.nodes"),
    TEXT("partition", "job.partitions"),
    { "priority", "job.priority", 0, priority_read },
    NUMBER("restart_cnt", "job.attempt", 0),
    TEXT("resv_name", JOB_PATH(shape, reservation)),
    NUMBER("start_time", "job.run.start_time", 0),
    NUMBER("submit_time", "job.submit_time", 0),
    NUMBER("time_min", JOB_PATH(terms, time_min), 0),
    NUMBER("total_cpus", "job.cpu_count", 0),
    NUMBER("total_nodes", "job.node_count", 0),
    NUMBER("user_id", "job.uid", 0),
    { "user_name", "job.uid", .read = user_name_read },
    { .more = job_desc_fields },
};
