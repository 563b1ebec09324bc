/*
 * drover-lua: runs job_submit.lua for the controller. Its standard input is a socket, on which it
 * answers each Lua request with a Lua result. The script is loaded again when its file changes.
 */
#include <fcntl.h>
#include <lualib.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/names.h"
#include "helpers/lua/private.h"
#include "ipc/frame.h"
#include "process/kernel.h"
#include "process/log.h"

enum { EXIT_USAGE = 2 };

struct script {
    lua_State *lua;   /* NULL unless the present version has loaded. */
    struct stat seen; /* The last version that was tried. */
    char *problem;    /* Why that one did not load. */
};

static const char *error_text(lua_State *lua)
{
    return lua_tostring(lua, -1) ?: "an error that is not text";
}

static int script_define(lua_State *lua)
{
    const LuaRequest *lua_request = lua_touserdata(lua, 1);
    luaL_openlibs(lua);
    library_open(lua, lua_request->cluster);
    if (luaL_loadfilex(lua, lua_request->script, "t") != LUA_OK)
        return lua_error(lua);
    lua_call(lua, 0, 0);
    static const char *const needed[] = { "slurm_job_submit", "slurm_job_modify" };
    for (size_t i = 0; i < G_N_ELEMENTS(needed); i++)
        if (lua_getglobal(lua, needed[i]) != LUA_TFUNCTION)
            return luaL_error(lua, "%s does not define %s", lua_request->script, needed[i]);
    return 0;
}

static bool is_same_version(const struct stat *a, const struct stat *b)
{
    return a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

static void script_refresh(struct script *script, LuaRequest *lua_request)
{
    struct stat now = { 0 };
    stat(lua_request->script, &now);
    if (script->lua && is_same_version(&now, &script->seen))
        return;
    script->seen = now;
    g_clear_pointer(&script->lua, lua_close);
    lua_State *lua = luaL_newstate();
    lua_pushcfunction(lua, script_define);
    lua_pushlightuserdata(lua, lua_request);
    if (lua_pcall(lua, 1, 0, 0) == LUA_OK) {
        script->lua = lua;
        return;
    }
    g_free(script->problem);
    script->problem = g_strdup(error_text(lua));
    lua_close(lua);
}

static void refusal_set(LuaResult *lua_result, Fault__Code code, const char *cause)
{
    lua_result->refusal = message_new(&fault__descriptor);
    lua_result->refusal->code = code;
    message_text_set(&lua_result->refusal->cause, cause);
}

/* A policy that has not been applied in full admits nothing. */
static void failure_refuse(LuaResult *lua_result, const char *what, const char *detail)
{
    g_autofree char *cause = g_strdup_printf("the site's job_submit.lua %s: %.1024s", what, detail);
    g_warning("%s", cause);
    refusal_set(lua_result, FAULT__CODE__INVALID_CONFIG, cause);
}

/*
 * Checks the first value that the script returned. Returning none accepts the job. Returning nil
 * does not, since that is what a misspelt constant gives.
 */
static void result_check(lua_State *lua, int first, LuaResult *lua_result)
{
    if (lua_gettop(lua) < first)
        return;
    lua_settop(lua, first);
    if (lua_type(lua, -1) != LUA_TNUMBER)
        failure_refuse(lua_result, "returned no number such as slurm.SUCCESS, but",
                       luaL_typename(lua, -1));
    else if (lua_tonumber(lua, -1) != 0)
        refusal_set(lua_result, refusal_code(lua_tointeger(lua, -1)),
                    lua_result->n_messages ? "" : "the site's job_submit.lua refused the request");
}

static bool update_names(const JobUpdate *update, const char *path)
{
    for (size_t i = 0; update && i < update->n_fields; i++)
        if (g_str_equal(update->fields[i], path))
            return true;
    return false;
}

/*
 * Lists the privileged fields that the user did not set. Any value that they have after the script
 * has run is the site's, and needs no permission.
 */
static void grants_list(LuaResult *lua_result, const JobSpec *asked, const JobUpdate *update)
{
    const struct {
        const char *path;
        bool is_asked;
    } guarded[] = {
        { JOB_PATH(terms, nice), asked->terms->nice < 0 },
        { JOB_PATH(terms, fixed_priority), asked->terms->fixed_priority },
        { JOB_PATH(terms, site_factor), asked->terms->site_factor },
        { JOB_PATH(details, admin_comment), *asked->details->admin_comment },
        { JOB_PATH(terms, name) }, /* It takes rights only in an update of another's job. */
    };
    for (size_t i = 0; i < G_N_ELEMENTS(guarded); i++)
        if (!guarded[i].is_asked && !update_names(update, guarded[i].path))
            names_add(&lua_result->granted, guarded[i].path);
    for (const struct job_field *field = job_fields; field->path; field++)
        if (field->right == BY_OWNER && !update_names(update, field->path))
            names_add(&lua_result->granted, field->path);
}

static void partitions_push(lua_State *lua, ClusterInfo *info)
{
    lua_newtable(lua);
    while (info->n_partitions) {
        PartitionInfo *partition = info->partitions[--info->n_partitions];
        record_push(lua, partition_fields, partition, NULL);
        lua_setfield(lua, -2, partition->name);
    }
}

/* The script is shown the limit that TimeLimit=+5 comes to. */
static void time_limit_resolve(Terms *terms, const LuaRequest *lua_request)
{
    int64_t before = lua_request->job->terms->time_limit,
            change = lua_request->update->time_limit_change;
    if (change && before && before + change > 0 && before + change < NO_VAL)
        terms->time_limit = (uint32_t)(before + change);
}

/* Leaves the record of the request on the stack. It takes the lua request. */
static void script_call(lua_State *lua, LuaRequest *lua_request, LuaResult *lua_result)
{
    JobUpdate *update = lua_request->update;
    JobSpec **spec = update ? &update->spec : &lua_request->submit->spec;
    *spec = *spec ?: message_new(&job_spec__descriptor);
    record_push(lua, job_desc_fields(), lua_request, *spec)->is_writable = true;
    grants_list(lua_result, *spec, update);

    int request = lua_gettop(lua);
    lua_getglobal(lua, update ? "slurm_job_modify" : "slurm_job_submit");
    lua_pushvalue(lua, -2);
    if (update) {
        time_limit_resolve((*spec)->terms, lua_request);
        job_record_push(lua, g_steal_pointer(&lua_request->job),
                        g_steal_pointer(&lua_request->job_spec));
    }
    partitions_push(lua, lua_request->partitions);
    lua_pushinteger(lua, lua_request->caller->uid);
    library_call_begin(lua, lua_request->partitions, lua_result);
    if (lua_pcall(lua, update ? 4 : 3, LUA_MULTRET, 0) == LUA_OK)
        result_check(lua, request + 1, lua_result);
    else
        failure_refuse(lua_result, "failed", error_text(lua));
    lua_settop(lua, request);
    library_call_end(lua);
}

/* Takes the lua request. */
static bool lua_request_answer(struct script *script, LuaRequest *lua_request, int socket)
{
    AUTO_MESSAGE LuaResult *lua_result = message_new(&lua_result__descriptor);
    script_refresh(script, lua_request);
    if (!script->lua) {
        failure_refuse(lua_result, "cannot be loaded", script->problem);
        message_free(lua_request);
        return frame_send(socket, lua_result, NULL);
    }
    script_call(script->lua, lua_request, lua_result);
    LuaResult answer = *lua_result;
    answer.submit = lua_result->refusal ? NULL : lua_request->submit;
    answer.update = lua_result->refusal ? NULL : lua_request->update;
    bool sent = frame_send(socket, &answer, NULL);
    /* Lua does not know how much a record holds. */
    lua_settop(script->lua, 0);
    lua_gc(script->lua, LUA_GCCOLLECT, 0);
    return sent;
}

/* The controller does this at the deadline, unless it has died itself. */
static void group_kill(int number)
{
    kill(-getpid(), SIGKILL);
}

int main(void)
{
    if (isatty(STDIN_FILENO) || setpgid(0, 0) < 0) {
        fputs("drover-lua runs job_submit.lua, and only Drover starts it.\n", stderr);
        return EXIT_USAGE;
    }
    log_setup();
    kernel_close_from(STDERR_FILENO + 1, true);
    int socket = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (socket < 0 || !freopen("/dev/null", "r", stdin))
        return EXIT_FAILURE;
    signal(SIGALRM, group_kill);

    struct script script = { 0 };
    for (LuaRequest *lua_request;
         (lua_request = frame_receive(socket, &lua_request__descriptor, NULL, NULL));) {
        alarm(2 * lua_request->seconds);
        if (!lua_request_answer(&script, lua_request, socket))
            break;
        alarm(0);
    }
    g_clear_pointer(&script.lua, lua_close);
    g_free(script.problem);
    return EXIT_SUCCESS;
}
