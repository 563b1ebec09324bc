#include "submit/job_gres.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/fault.h"
#include "base/names.h"
#include "base/units.h"
#include "cli/tool.h"
#include "client/cluster_info.h"
#include "model/binding.h"
#include "model/gres.h"
#include "model/job_environment.h"

#define GPU_BINDING_PREFIX GRES_PREFIX GRES_GPU ":"

static bool list_set(struct job_request *request, char **list, const char *text, const char *name,
                     GError **error)
{
    g_autoptr(GArray) items = gres_list_parse(text, name, error);
    if (!items)
        return false;
    g_autoptr(GString) normal = g_string_new(NULL);
    gres_list_format(normal, items, list == &request->shape.gres_per_task ? '=' : ':');
    *list = arena_strdup(request->arena, normal->str);
    return true;
}

/* Returns only if it fails. */
static bool types_list(GError **error)
{
    const char *list = cluster_setting_fetch(tool_client(), "GresTypes", tool_arena(), error);
    if (!list)
        return false;
    puts("Valid gres options are:");
    char **types = g_strsplit(list, ",", -1);
    for (char **type = types; *type; type++)
        printf("%s[[:type]:count]\n", *type);
    g_strfreev(types);
    exit(EXIT_SUCCESS);
}

bool job_set_gres(void *target, const struct option_def *option, const char *value, GError **error)
{
    struct job_request *request = target;
    if (names_contain("help,list", value))
        return types_list(error);
    if (g_ascii_strcasecmp(value, GRES_NONE) != 0)
        return list_set(request, &request->shape.gres_per_node, value, NULL, error);
    request->shape.gres_per_node = request->tool == TOOL_SRUN ? GRES_NONE : "";
    return true;
}

bool job_set_gpus(void *target, const struct option_def *option, const char *value, GError **error)
{
    return list_set(target, option_member(target, option), value, GRES_GPU, error);
}

bool job_set_gres_flags(void *target, const struct option_def *option, const char *value,
                        GError **error)
{
    Shape *shape = &((struct job_request *)target)->shape;
    g_auto(GStrv) flags = g_strsplit(value, ",", -1);
    for (char **flag = flags; *flag; flag++) {
        if (g_ascii_strcasecmp(*flag, "enforce-binding") == 0)
            shape->gres_binding = SHAPE__GRES_BINDING__ONLY_NEAR;
        else if (g_ascii_strcasecmp(*flag, "disable-binding") == 0)
            shape->gres_binding = SHAPE__GRES_BINDING__ANYWHERE;
        /* Tasks of a step can always reach one another's GPUs, and there are no shards. */
        else if (!names_contain(
                     "allow-task-sharing,one-task-per-sharing,multiple-tasks-per-sharing", *flag))
            return fault_set(error, FAULT__CODE__BAD_INPUT,
                             "\"%.80s\" is not enforce-binding or disable-binding", *flag);
    }
    return true;
}

bool job_set_gpu_bind(void *target, const struct option_def *option, const char *value,
                      GError **error)
{
    g_autoptr(Binding) binding = gpu_binding_parse(value, error);
    ((struct job_request *)target)->details.gpu_bind = (char *)value;
    return binding;
}

bool job_set_tres_bind(void *target, const struct option_def *option, const char *value,
                       GError **error)
{
    if (!g_str_has_prefix(value, GPU_BINDING_PREFIX) || strchr(value, '+'))
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "\"%.80s\" is not " GPU_BINDING_PREFIX "TYPE, and only GPUs can be bound",
                         value);
    return job_set_gpu_bind(target, option, value + strlen(GPU_BINDING_PREFIX), error);
}

bool job_set_tres_per_task(void *target, const struct option_def *option, const char *value,
                           GError **error)
{
    struct job_request *request = target;
    g_auto(GStrv) items = g_strsplit(value, ",", -1);
    g_autoptr(GString) gres = g_string_new(NULL);
    for (char **item = items; *item; item++) {
        uint64_t cpus;
        if (g_str_has_prefix(*item, "gres"))
            g_string_append(g_string_append(gres, gres->len ? "," : ""), *item);
        else if (!g_str_has_prefix(*item, "cpu=") && !g_str_has_prefix(*item, "cpu:"))
            return fault_set(error, FAULT__CODE__BAD_INPUT,
                             "\"%.80s\" is not cpu=COUNT or gres/NAME[:TYPE]=COUNT", *item);
        else if (count_parse(*item + strlen("cpu="), 1, INT32_MAX, &cpus, error))
            request->shape.cpus_per_task = (uint32_t)cpus;
        else
            return false;
    }
    return !gres->len || list_set(request, &request->shape.gres_per_task, gres->str, NULL, error);
}

/* --gpus-per-node overrides the GPUs in --gres, whose other items are kept. */
static void node_lists_join(struct job_request *request)
{
    g_autoptr(GArray) items = gres_list_parse(request->shape.gres_per_node, NULL, NULL);
    for (guint i = items->len; i-- > 0;)
        if (names_contain(GRES_GPU "," GRES_NONE, g_array_index(items, struct gres_item, i).name))
            g_array_remove_index(items, i);
    g_autoptr(GString) list = g_string_new(request->gpus_per_node);
    gres_list_format(g_string_append(list, items->len ? "," : ""), items, ':');
    request->shape.gres_per_node = arena_strdup(request->arena, list->str);
}

bool job_gres_finalize(struct job_request *request, GError **error)
{
    Shape *shape = &request->shape;
    if (shape->cpus_per_gpu && shape->cpus_per_task)
        return fault_set(
            error, FAULT__CODE__BAD_INPUT,
            "--cpus-per-gpu and --cpus-per-task are mutually exclusive: give one of them");
    if (request->gpus_per_node)
        node_lists_join(request);
    if (!shape_names_gres(shape))
        return true;
    g_autoptr(GError) failure = NULL;
    g_autoptr(GArray) requests =
        (request->step.job ? gres_step_requests_read : gres_requests_read)(shape, &failure);
    return requests || fault_set(error, FAULT__CODE__INVALID_GRES, "%s: %s",
                                 fault_line(FAULT__CODE__INVALID_GRES), failure->message);
}

char *job_gpu_binding(const struct job_request *request)
{
    const Shape *shape = &request->shape;
    char *typed = request->details.gpu_bind;
    g_autoptr(GArray) items = gres_list_parse(shape->gres_per_task, NULL, NULL);
    uint64_t gpus = 0;
    for (guint i = 0; items && i < items->len; i++) {
        const struct gres_item *item = &g_array_index(items, struct gres_item, i);
        gpus += g_str_equal(item->name, GRES_GPU) ? item->count : 0;
    }
    if (!gpus && !shape->tasks_per_gpu)
        return typed;
    /* The last type counts, and what was typed may be no more than "verbose". */
    g_autofree char *binding =
        g_strdup_printf("%s:%" PRIu64 "%s%s", gpus ? "per_task" : "single",
                        gpus ?: shape->tasks_per_gpu, *typed ? "," : "", typed);
    return arena_strdup(request->arena, binding);
}

static void given_count_add(GString *packed, const char *name, uint64_t count)
{
    if (count)
        g_string_append_printf(packed, "%s=%" PRIu64 "%c", name, count, '\0');
}

void job_gres_variables_add(GString *packed, const struct job_request *request)
{
    const Shape *shape = &request->shape;
    environment_gpus_add(packed, "SLURM_GPUS_PER_NODE", request->gpus_per_node);
    environment_gpus_add(packed, "SLURM_GPUS_PER_TASK", shape->gres_per_task);
    given_count_add(packed, "SLURM_CPUS_PER_GPU", shape->cpus_per_gpu);
    given_count_add(packed, "SLURM_NTASKS_PER_GPU", shape->tasks_per_gpu);
    if (shape->memory_scope == SHAPE__MEMORY_SCOPE__PER_GPU)
        given_count_add(packed, "SLURM_MEM_PER_GPU", shape->memory_mib);
    const char *binding = request->details.gpu_bind;
    if (*binding) {
        environment_add(packed, "SLURM_GPU_BIND", binding);
        g_string_append_printf(packed, "SLURM_TRES_BIND=" GPU_BINDING_PREFIX "%s%c", binding, '\0');
    }
}
