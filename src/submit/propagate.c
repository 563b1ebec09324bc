#include "submit/propagate.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/fault.h"
#include "base/input_limits.h"
#include "base/units.h"
#include "cli/input.h"
#include "model/cpu_freq.h"
#include "model/job_environment.h"
#include "submit/job_gres.h"
#include "submit/job_values.h"

#define EXPORT_VARIABLE "SLURM_EXPORT_ENV"

/* Splits --export at its commas. Quotes protect a comma and, as in Slurm, stay in the value. */
static GPtrArray *export_items(const struct job_request *request)
{
    GPtrArray *items = g_ptr_array_new_with_free_func(g_free);
    const char *start = request->export ?: "ALL";
    for (const char *next = start;; next++) {
        if (*next == '"' || *next == '\'')
            next = strchr(next + 1, *next) ?: next;
        if (*next && *next != ',')
            continue;
        if (next > start)
            g_ptr_array_add(items, g_strndup(start, (size_t)(next - start)));
        if (!*next)
            return items;
        start = next + 1;
    }
}

static bool items_have(const GPtrArray *items, const char *keyword)
{
    for (guint i = 0; i < items->len; i++)
        if (g_ascii_strcasecmp(items->pdata[i], keyword) == 0)
            return true;
    return false;
}

static void variable_append(GString *packed, const char *variable)
{
    g_string_append_len(packed, variable, (gssize)strlen(variable) + 1);
}

static void caller_append(GString *packed, char **caller, bool all)
{
    bool in_job = g_environ_getenv(caller, "SLURM_JOB_ID");
    bool has_gpus = in_job && (g_environ_getenv(caller, "SLURM_GPUS_ON_NODE") ||
                               g_environ_getenv(caller, "SLURM_SHARDS_ON_NODE"));
    for (; *caller; caller++) {
        if (has_gpus && job_variable_selects_gpus(*caller))
            continue;
        if (in_job &&
            (job_variable_is_generated(*caller) || g_str_has_prefix(*caller, EXPORT_VARIABLE "=")))
            continue;
        if (strchr(*caller, '=') && (all || g_str_has_prefix(*caller, "SLURM_")))
            variable_append(packed, *caller);
    }
}

static bool file_append(GString *packed, const char *name, GError **error)
{
    uint64_t fd;
    g_autoptr(GString) file =
        count_parse(name, STDERR_FILENO + 1, INT_MAX, &fd, NULL)
            ? input_inherited_read((int)fd, name, MAX_ENVIRONMENT_BYTES, error)
            : input_file_read(name, MAX_ENVIRONMENT_BYTES, error);
    if (!file)
        return false;
    for (const char *next = file->str; next < file->str + file->len; next += strlen(next) + 1) {
        if (*next && (*next == '=' || !strchr(next, '=')))
            return fault_set(error, FAULT__CODE__BAD_INPUT, "\"%.80s\" is not NAME=VALUE", next);
        if (*next)
            variable_append(packed, next);
    }
    return true;
}

GString *environment_export(const struct job_request *request, char **caller, GError **error)
{
    g_autoptr(GPtrArray) items = export_items(request);
    g_autoptr(GString) packed = g_string_sized_new(4096);
    bool all = items_have(items, "ALL");
    /* As in Slurm, a file of variables takes the place of the caller's. */
    caller_append(packed, caller, all && (request->export || !request->export_file));
    if (request->export_file && !file_append(packed, request->export_file, error)) {
        g_prefix_error(error, "--export-file: ");
        return NULL;
    }
    for (guint i = 0; i < items->len; i++) {
        const char *item = items->pdata[i];
        if (strchr(item, '='))
            variable_append(packed, item);
        else if (!all && g_environ_getenv(caller, item))
            environment_add(packed, item, g_environ_getenv(caller, item));
    }
    job_gres_variables_add(packed, request);
    if (request->hint)
        environment_add(packed, "SLURM_HINT", request->hint);
    if (request->cpu_frequency)
        environment_add(packed, FREQUENCY_VARIABLE, request->cpu_frequency);
    if (request->step.mem_bind && request->tool != TOOL_SRUN)
        environment_add(packed, "SLURM_MEM_BIND", request->step.mem_bind);
    if (!all || items->len > 1)
        environment_add(packed, EXPORT_VARIABLE, request->export);
    if (packed->len <= MAX_ENVIRONMENT_BYTES)
        return g_steal_pointer(&packed);
    fault_set(error, FAULT__CODE__TOO_LARGE, "the environment has %zu bytes, and the limit is %u",
              packed->len, MAX_ENVIRONMENT_BYTES);
    return NULL;
}

/*
 * A script that is not given its submitter's environment gets a login environment, except with NIL.
 */
static bool login_is_wanted(const struct job_request *request)
{
    g_autoptr(GPtrArray) items = export_items(request);
    bool leaves = !items_have(items, "ALL") && !items_have(items, "NIL");
    return request->login_environment || (leaves && request->tool != TOOL_SRUN);
}

static uint32_t umask_get(void)
{
    const char *chosen = getenv("SLURM_UMASK");
    guint64 mask;
    if (chosen && g_ascii_string_to_unsigned(chosen, 8, 0, ACCESSPERMS, &mask, NULL))
        return (uint32_t)mask;
    mode_t own = umask(0);
    umask(own);
    return own;
}

ProtobufCBinaryData invocation_pack(const struct job_request *request, char **arguments)
{
    ResourceLimit limits[RLIM_NLIMITS];
    ResourceLimit *pointers[RLIM_NLIMITS];
    Invocation invocation = INVOCATION__INIT;
    invocation.arguments = arguments;
    invocation.n_arguments = g_strv_length(arguments);
    invocation.umask = umask_get();
    invocation.limits = pointers;
    invocation.only_requested_limits = request->propagate;
    invocation.login_environment = login_is_wanted(request);

    uint32_t wanted = request->propagate ? request->propagated : job_limits_all();
    for (uint32_t resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit own;
        if (!(wanted & 1U << resource) || getrlimit(resource, &own) < 0)
            continue;
        ResourceLimit *limit = pointers[invocation.n_limits++] = &limits[resource];
        resource_limit__init(limit);
        limit->resource = resource;
        limit->soft = own.rlim_cur;
        limit->requested = request->propagate;
    }
    return message_pack_in(&invocation, request->arena);
}
