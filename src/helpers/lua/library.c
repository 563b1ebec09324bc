/* The table `slurm`: constants, logging, and the queue. */
#include "base/fd.h"
#include "base/units.h"
#include "helpers/lua/private.h"
#include "ipc/frame.h"
#include "ipc/local.h"

enum { MAX_MESSAGES = 256, MAX_MESSAGE_BYTES = 4096 };
enum level { LEVEL_USER, LEVEL_ERROR, LEVEL_INFO, LEVEL_DEBUG };

#define SAME(name)                                                                                 \
    {                                                                                              \
#name, name                                                                                \
    }

static const struct {
    const char *name;
    lua_Integer value;
    Fault__Code code; /* If a script returns it. */
} constants[] = {
    { "SUCCESS", 0 },
    { "ERROR", -1 },
    { "FAILURE", -1 },
    { "ESLURM_INVALID_PARTITION_NAME", 2000, FAULT__CODE__INVALID_PARTITION },
    { "ESLURM_DEFAULT_PARTITION_NOT_SET", 2001, FAULT__CODE__NO_DEFAULT_PARTITION },
    { "ESLURM_ACCESS_DENIED", 2002, FAULT__CODE__ACCESS_DENIED },
    { "ESLURM_INVALID_NODE_COUNT", 2006, FAULT__CODE__INVALID_NODE_COUNT },
    { "ESLURM_JOB_MISSING_SIZE_SPECIFICATION", 2008, FAULT__CODE__MISSING_SIZE },
    { "ESLURM_INVALID_FEATURE", 2029, FAULT__CODE__INVALID_FEATURE },
    { "ESLURM_NOT_SUPPORTED", 2036, FAULT__CODE__UNSUPPORTED },
    { "ESLURM_DISABLED", 2037, FAULT__CODE__DISABLED },
    { "ESLURM_INVALID_TASK_MEMORY", 2044, FAULT__CODE__INVALID_MEMORY },
    { "ESLURM_INVALID_ACCOUNT", 2045, FAULT__CODE__INVALID_ACCOUNT },
    { "ESLURM_INVALID_LICENSES", 2048, FAULT__CODE__INVALID_LICENSE },
    { "ESLURM_ACCOUNTING_POLICY", 2050, FAULT__CODE__OVER_QUOTA },
    { "ESLURM_INVALID_TIME_LIMIT", 2051, FAULT__CODE__INVALID_TIME_LIMIT },
    { "ESLURM_INVALID_QOS", 2066, FAULT__CODE__INVALID_QOS },
    { "ESLURM_INVALID_GRES", 2072, FAULT__CODE__INVALID_GRES },
    { "ESLURM_MISSING_TIME_LIMIT", 8000, FAULT__CODE__MISSING_TIME_LIMIT },
    { "ALLOC_SID_ADMIN_HOLD", 1 },
    { "ALLOC_SID_USER_HOLD", 2 },
    { "MAIL_JOB_BEGIN", 1 },
    { "MAIL_JOB_END", 2 },
    { "MAIL_JOB_FAIL", 4 },
    { "MAIL_JOB_REQUEUE", 8 },
    { "MAIL_JOB_TIME100", 16 },
    { "MAIL_JOB_TIME90", 32 },
    { "MAIL_JOB_TIME80", 64 },
    { "MAIL_JOB_TIME50", 128 },
    { "MAIL_JOB_STAGE_OUT", 256 },
    { "MAIL_INVALID_DEPEND", 1024 },
    { "NO_VAL8", 0xFE },
    { "SHARED_FORCE", 0x8000 },
    SAME(GRES_DISABLE_BIND),
    SAME(GRES_ENFORCE_BIND),
    SAME(INFINITE),
    SAME(JOB_SHARED_MCS),
    SAME(JOB_SHARED_NONE),
    SAME(JOB_SHARED_OK),
    SAME(JOB_SHARED_USER),
    SAME(KILL_INV_DEP),
    SAME(NICE_OFFSET),
    SAME(NO_KILL_INV_DEP),
    SAME(NO_VAL),
    SAME(NO_VAL16),
    SAME(SPREAD_JOB),
    SAME(USE_MIN_NODES),
};

static LuaResult *present_lua_result;

Fault__Code refusal_code(lua_Integer returned)
{
    for (size_t i = 0; i < G_N_ELEMENTS(constants); i++)
        if (constants[i].code && constants[i].value == returned)
            return constants[i].code;
    return FAULT__CODE__UNSPECIFIED;
}

static void user_message_add(const char *text)
{
    LuaResult *lua_result = present_lua_result;
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; lua_result && *line && lua_result->n_messages < MAX_MESSAGES;
         line++) {
        if (!**line && !line[1])
            break;
        lua_result->messages = g_renew(char *, lua_result->messages, lua_result->n_messages + 1);
        lua_result->messages[lua_result->n_messages++] = g_strndup(*line, MAX_MESSAGE_BYTES);
    }
}

static int text_log(enum level level, const char *text)
{
    if (level == LEVEL_USER)
        user_message_add(text);
    else
        g_log(NULL,
              level == LEVEL_ERROR  ? G_LOG_LEVEL_WARNING
              : level == LEVEL_INFO ? G_LOG_LEVEL_MESSAGE
                                    : G_LOG_LEVEL_DEBUG,
              "lua: %s", text);
    return 0;
}

static int plain_log(lua_State *lua)
{
    return text_log(lua_tointeger(lua, lua_upvalueindex(1)), luaL_checkstring(lua, 1));
}

static int format_log(lua_State *lua)
{
    lua_getglobal(lua, "string");
    lua_getfield(lua, -1, "format");
    lua_insert(lua, 1);
    lua_pop(lua, 1);
    lua_call(lua, lua_gettop(lua) - 1, 1);
    return plain_log(lua);
}

static int level_log(lua_State *lua)
{
    return text_log(luaL_checknumber(lua, 1) > 0 ? LEVEL_DEBUG : LEVEL_INFO,
                    luaL_checkstring(lua, 2));
}

static int minutes_read(lua_State *lua)
{
    uint32_t minutes;
    bool is_valid = minutes_parse(luaL_checkstring(lua, 1), &minutes, NULL);
    lua_pushinteger(lua, is_valid ? minutes : NO_VAL);
    return 1;
}

static void *part_unpack(const ProtobufCMessageDescriptor *type, ProtobufCBinaryData packed)
{
    return message_unpack(type, packed.data, packed.len, NULL) ?: message_new(type);
}

static void page_take(lua_State *lua, const JobPage *page)
{
    for (size_t i = 0; i < MIN(page->n_jobs, MIN(page->n_shapes, page->n_details)); i++) {
        Job *job = part_unpack(&job__descriptor, page->jobs[i]);
        JobSpec *spec = message_new(&job_spec__descriptor);
        spec->shape = part_unpack(&shape__descriptor, page->shapes[i]);
        spec->details = part_unpack(&details__descriptor, page->details[i]);
        lua_pushfstring(lua, "%I", (lua_Integer)job->id);
        job_record_push(lua, job, spec);
        lua_rawset(lua, -3);
    }
}

/* The controller is free to answer, since a thread of its own waits for the script. */
static bool jobs_push(lua_State *lua)
{
    JobParts parts = JOB_PARTS__INIT;
    parts.shape = parts.details = true;
    QueueQuery query = QUEUE_QUERY__INIT;
    query.parts = &parts;
    query.hidden_partitions = true;
    Request request = REQUEST__INIT;
    request.body_case = REQUEST__BODY_QUEUE_QUERY;
    request.queue_query = &query;
    AUTO_FD int socket = local_connect(g_getenv(RUN_DIR_VARIABLE), CONTROLLER_SOCKET, NULL);
    if (socket < 0 || !frame_send(socket, &request, NULL))
        return false;
    lua_newtable(lua);
    for (;;) {
        AUTO_MESSAGE Reply *reply = frame_receive(socket, &reply__descriptor, NULL, NULL);
        if (!reply || reply->fault)
            return false;
        if (reply->body_case == REPLY__BODY_JOBS)
            page_take(lua, reply->jobs);
        if (!reply->more)
            return true;
    }
}

/* A script that never looks at the queue does not pay for its length. */
static int member_fetch(lua_State *lua)
{
    if (g_strcmp0(lua_tostring(lua, 2), "jobs") != 0)
        return 0;
    if (!jobs_push(lua))
        return luaL_error(lua, "the controller did not list its jobs");
    lua_pushvalue(lua, -1);
    lua_setfield(lua, 1, "jobs");
    return 1;
}

void library_call_begin(lua_State *lua, ClusterInfo *info, LuaResult *lua_result)
{
    present_lua_result = lua_result;
    lua_getfield(lua, LUA_REGISTRYINDEX, "slurm");
    lua_newtable(lua);
    while (info->n_reservations) {
        Reservation *reservation = info->reservations[--info->n_reservations];
        record_push(lua, reservation_fields, reservation, NULL);
        lua_setfield(lua, -2, reservation->name);
    }
    lua_setfield(lua, -2, "reservations");
    lua_pop(lua, 1);
}

void library_call_end(lua_State *lua)
{
    present_lua_result = NULL;
    lua_getfield(lua, LUA_REGISTRYINDEX, "slurm");
    lua_pushnil(lua);
    lua_setfield(lua, -2, "jobs");
    lua_pop(lua, 1);
}

static void number_add(lua_State *lua, const char *name, lua_Number value)
{
    lua_pushnumber(lua, value);
    lua_setfield(lua, -2, name);
}

void library_open(lua_State *lua, const char *cluster)
{
    static const struct {
        const char *name;
        lua_CFunction function;
        enum level level;
    } functions[] = {
        { "log_user", format_log, LEVEL_USER },     { "user_msg", plain_log, LEVEL_USER },
        { "log_error", format_log, LEVEL_ERROR },   { "error", plain_log, LEVEL_ERROR },
        { "log_info", format_log, LEVEL_INFO },     { "log", level_log },
        { "log_verbose", format_log, LEVEL_DEBUG }, { "log_debug", format_log, LEVEL_DEBUG },
        { "log_debug2", format_log, LEVEL_DEBUG },  { "log_debug3", format_log, LEVEL_DEBUG },
        { "log_debug4", format_log, LEVEL_DEBUG },  { "time_str2mins", minutes_read },
    };
    lua_newtable(lua);
    for (size_t i = 0; i < G_N_ELEMENTS(functions); i++) {
        lua_pushinteger(lua, functions[i].level);
        lua_pushcclosure(lua, functions[i].function, 1);
        lua_setfield(lua, -2, functions[i].name);
    }
    for (size_t i = 0; i < G_N_ELEMENTS(constants); i++) {
        lua_pushinteger(lua, constants[i].value);
        lua_setfield(lua, -2, constants[i].name);
    }
    number_add(lua, "NO_VAL64", NO_VAL64);
    number_add(lua, "INFINITE64", NO_VAL64);
    number_add(lua, "MEM_PER_CPU", MEM_PER_CPU);
    lua_pushstring(lua, cluster);
    lua_setfield(lua, -2, "CLUSTER_NAME");

    lua_newtable(lua);
    lua_pushcfunction(lua, member_fetch);
    lua_setfield(lua, -2, "__index");
    lua_setmetatable(lua, -2);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, LUA_REGISTRYINDEX, "slurm");
    lua_setglobal(lua, "slurm");
}
