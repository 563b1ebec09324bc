#include "submit/job_request.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/fault.h"
#include "base/input_limits.h"
#include "base/text.h"
#include "cli/tool.h"
#include "model/binding.h"
#include "submit/job_gres.h"

struct job_request *job_request_new(void)
{
    struct job_request *request = g_new(struct job_request, 1);
    *request = (struct job_request){
        .spec = JOB_SPEC__INIT,
        .terms = TERMS__INIT,
        .shape = SHAPE__INIT,
        .details = DETAILS__INIT,
        .warning = WARNING__INIT,
        .arena = arena_new(),
    };
    request->spec.terms = &request->terms;
    request->spec.shape = &request->shape;
    request->spec.details = &request->details;
    return request;
}

void job_request_free(struct job_request *request)
{
    arena_free(request->arena);
    g_free(request);
}

int job_request_apply(struct job_request *request, const struct option_table *table,
                      enum option_source source, const GArray *uses, GError **error)
{
    request->tool = table->tool;
    request->source = source;
    for (guint i = 0; i < uses->len; i++) {
        const struct option_use *use = &g_array_index(uses, struct option_use, i);
        if (!option_apply(use, request, error))
            return use->option->status ?: table->usage_status;
    }
    return EXIT_SUCCESS;
}

static void uses_show(const char *source, const GArray *uses)
{
    for (guint i = 0; i < uses->len; i++) {
        const struct option_use *use = &g_array_index(uses, struct option_use, i);
        g_autoptr(GString) value = g_string_new(use->value ? "=" : "");
        text_append_safe(value, use->value ?: "");
        fprintf(stderr, "%s: from the %s: --%s%s\n", tool_name(), source, use->option->name,
                value->str);
    }
}

int job_request_apply_outer(struct job_request *request, const struct option_table *table,
                            const GArray *inherited, const GArray *given, GError **error)
{
    int status = job_request_apply(request, table, SOURCE_ENVIRONMENT, inherited, error);
    if (status)
        g_prefix_error(error, "from an %s_* variable: ", table->variable_prefix);
    status = status ?: job_request_apply(request, table, SOURCE_COMMAND_LINE, given, error);
    if (!status && request->verbose) {
        uses_show("environment", inherited);
        uses_show("command line", given);
    }
    return status;
}

/* Sockets, cores and threads that are asked for with nodes but no task count get one task each. */
static void tasks_imply(Shape *shape)
{
    double per_node = (double)MAX(shape->sockets_per_node, 1) * MAX(shape->cores_per_socket, 1) *
                      MAX(shape->threads_per_core, 1);
    if (shape->min_nodes && !shape->tasks && !shape->tasks_per_node && !shape->cpus_per_task &&
        per_node > 1)
        shape->tasks = (uint32_t)MIN(per_node * shape->min_nodes, INT32_MAX);
}

static void nodes_fit_to_tasks(Shape *shape)
{
    if (!shape->tasks || shape->min_nodes <= shape->tasks)
        return;
    tool_note("%u nodes are more than the tasks can use, so the job asks for %u", shape->min_nodes,
              shape->tasks);
    shape->min_nodes = shape->max_nodes = shape->tasks;
}

static bool bindings_check(const struct step_options *step, GError **error)
{
    g_autoptr(Binding) cpus = cpu_binding_parse(step->cpu_bind ?: "", error);
    g_autoptr(Binding) memory = cpus ? memory_binding_parse(step->mem_bind ?: "", error) : NULL;
    if (memory && (cpus->help || memory->help)) {
        fputs(cpus->help ? cpu_binding_help : memory_binding_help, stdout);
        exit(EXIT_SUCCESS);
    }
    return memory;
}

bool job_request_finalize(struct job_request *request, GError **error)
{
    if (__builtin_popcount(request->memory_scopes) > 1)
        return fault_set(
            error, FAULT__CODE__BAD_INPUT,
            "--mem, --mem-per-cpu and --mem-per-gpu are mutually exclusive: give one of them");
    if (request->quiet && request->verbose)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "--quiet and --verbose are mutually exclusive: give one of them");
    size_t name_size = strlen(request->terms.name);
    if (name_size > MAX_JOB_NAME_BYTES)
        return fault_set(error, FAULT__CODE__TOO_LARGE,
                         "the job's name has %zu bytes, and the limit is %u", name_size,
                         MAX_JOB_NAME_BYTES);
    if (!bindings_check(&request->step, error) || !job_gres_finalize(request, error))
        return false;
    tasks_imply(&request->shape);
    nodes_fit_to_tasks(&request->shape);
    return true;
}
