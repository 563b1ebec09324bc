#include "shepherd/plan/step_plan.h"

#include "base/fault.h"
#include "base/units.h"
#include "ipc/local.h"
#include "model/outline.h"
#include "node/gpu_binding.h"

static bool launch_unpack(struct step_plan *plan, const StepLaunch *launch, GError **error)
{
    const Payload *payload = launch->payload;
    struct arena *arena = plan->arena;
    Step *step = message_unpack(&step__descriptor, launch->step.data, launch->step.len, arena);
    plan->step = step;
    plan->setup =
        message_unpack(&task_setup__descriptor, payload->script.data, payload->script.len, arena);
    plan->invocation = message_unpack(&invocation__descriptor, payload->invocation.data,
                                      payload->invocation.len, arena);
    if (!plan->step || !plan->setup || !plan->invocation ||
        !outline_expand(launch->outline, &step->allocs, &step->n_allocs, arena) ||
        launch->node_index >= plan->step->n_allocs)
        return fault_set(error, FAULT__CODE__BAD_MESSAGE, "the order to launch it is malformed");
    plan->layout = task_layout_new(plan->step, error);
    if (!plan->layout)
        return false;
    plan->node_index = launch->node_index;
    if (launch->alloc) {
        ProtobufCBinaryData own = message_pack_in(launch->alloc, arena);
        plan->step->allocs[plan->node_index] =
            message_unpack(&node_alloc__descriptor, own.data, own.len, arena);
    }
    plan->alloc = plan->step->allocs[plan->node_index];
    plan->task_count = task_layout_count(plan->layout, plan->node_index);
    plan->ranks = task_layout_ranks(plan->layout, plan->node_index);
    plan->user_variables = binary_copy_in(payload->environment, arena);
    return true;
}

static bool bindings_make(struct step_plan *plan, const Bitmap *cpus, GError **error)
{
    const TaskSetup *setup = plan->setup;
    /* A shell or another launcher needs all that the step has. */
    const NodeSettings *settings = plan->allocation->assignment->settings;
    const char *usual = plan->step->kind == STEP__KIND__TASKS ? settings->default_cpu_bind : "none";
    plan->cpu_binding = cpu_binding_parse(*setup->cpu_bind ? setup->cpu_bind : usual, error);
    plan->memory_binding = plan->cpu_binding ? memory_binding_parse(setup->mem_bind, error) : NULL;
    /* A shell or a launcher inherits the job's binding, which is meant for tasks. */
    const char *gpu_bind = plan->step->kind == STEP__KIND__TASKS ? setup->gpu_bind : "";
    plan->gpu_binding = plan->memory_binding ? gpu_binding_parse(gpu_bind, error) : NULL;
    if (!plan->gpu_binding)
        return false;
    const struct binding_request request = {
        .topology = plan->allocation->assignment->topology,
        .size = settings->size,
        .cpus = cpus,
        .tasks = plan->task_count,
        .cpus_per_task = plan->step->cpus_per_task,
        .threads_per_core =
            setup->threads_per_core ?: plan->allocation->facts.shape->threads_per_core,
        .distribution = plan->step->distribution,
        .default_dist_block = settings->default_dist_block,
        .cpu = plan->cpu_binding,
        .memory = plan->memory_binding,
        .gres_per_task = setup->gres_per_task,
    };
    plan->bindings = task_bindings_make(&request, error);
    return plan->bindings &&
           gpu_bindings_make(&request, plan->gpu_binding, &plan->devices, plan->bindings, error);
}

static void binding_variables_add(GString *packed, const char *kind, const struct binding *binding,
                                  const char *type, const char *list)
{
    g_string_append_printf(packed, "SLURM_%s_BIND_VERBOSE=%s%c", kind,
                           binding->verbose ? "verbose" : "quiet", '\0');
    g_string_append_printf(packed, "SLURM_%s_BIND_TYPE=%s%c", kind, type, '\0');
    g_string_append_printf(packed, "SLURM_%s_BIND_LIST=%s%c", kind, list ?: "", '\0');
    if (binding->prefer)
        g_string_append_printf(packed, "SLURM_%s_BIND_PREFER=prefer%c", kind, '\0');
}

/* A binding that was computed here is exported as its CPU masks. */
static void bindings_export(struct step_plan *plan)
{
    const struct binding *cpu = plan->cpu_binding;
    g_autoptr(GString) masks = g_string_new(NULL);
    for (guint i = 0; i < plan->bindings->len && !cpu->list; i++) {
        const Bitmap *cpus = g_array_index(plan->bindings, struct task_binding, i).cpus;
        if (cpus)
            binding_mask_format(g_string_append(masks, i ? "," : ""), cpus);
    }
    if (masks->len > 0)
        binding_variables_add(plan->variables, "CPU", cpu, "mask_cpu:", masks->str);
    else if (*plan->setup->cpu_bind)
        binding_variables_add(plan->variables, "CPU", cpu, cpu->list ? cpu->name : "none",
                              cpu->list);
    const struct binding *memory = plan->memory_binding;
    if (*plan->setup->mem_bind)
        binding_variables_add(plan->variables, "MEM", memory, *memory->name ? memory->name : "none",
                              memory->list);
}

/* srun sends the name that it was given, which the tasks then see in place of the job's. */
static void job_name_export(struct step_plan *plan)
{
    g_autofree char **sent = environment_merge(&plan->user_variables, 1);
    if (g_strcmp0(g_environ_getenv(sent, "SLURM_JOB_NAME"), plan->step->name) == 0)
        environment_add(plan->variables, "SLURM_JOB_NAME", plan->step->name);
}

static void variables_make(struct step_plan *plan)
{
    const struct step_facts facts = {
        .step = plan->step,
        .layout = plan->layout,
        .node_index = plan->node_index,
        .umask = plan->invocation->umask,
        .keeps_job_shape = plan->setup->preserve_environment,
    };
    plan->variables = g_string_sized_new(2048);
    step_environment_add(plan->variables, &plan->allocation->facts, &facts);
    environment_add(plan->variables, RUN_DIR_VARIABLE, plan->allocation->assignment->run_dir);
    job_name_export(plan);
    bindings_export(plan);
    /* As in Slurm, where only a script or a shell is told the job's, and its steps inherit that. */
    if (plan->devices.gpus &&
        (plan->allocation->facts.job->run->batch || plan->step->kind == STEP__KIND__INTERACTIVE))
        gpu_alloc_variables_add(plan->variables, &plan->allocation->devices, "SLURM_JOB_GPUS");
    gpu_alloc_variables_add(plan->variables, &plan->devices, "SLURM_STEP_GPUS");
}

struct bitmap *step_plan_cpus(const struct step_plan *plan)
{
    const Assignment *assignment = plan->allocation->assignment;
    return topology_alloc_cpus(assignment->topology, assignment->settings->size,
                               plan->alloc->cpu_ids.len ? plan->alloc : plan->allocation->alloc);
}

bool step_plan_open(struct step_plan *plan, const StepLaunch *launch, GError **error)
{
    if (!launch_unpack(plan, launch, error))
        return false;
    const struct allocation *allocation = plan->allocation;
    const NodeSettings *settings = allocation->assignment->settings;
    g_autoptr(Bitmap) cpus = step_plan_cpus(plan);
    plan->devices = device_access_for(settings, plan->alloc, allocation->devices.denied != NULL);
    if (!bindings_make(plan, cpus, error))
        return false;
    variables_make(plan);

    /* The job's own limit covers a step that has all of its memory. */
    uint64_t memory_mib = plan->alloc->memory_mib;
    struct cgroup_limits limits = cgroup_limits_for(
        settings, memory_mib == allocation->alloc->memory_mib ? 0 : memory_mib, cpus);
    limits.denied_devices = plan->devices.denied;
    g_autofree char *name = g_strdup_printf("step%u", plan->step->id);
    plan->cgroup = cgroup_create(allocation->cgroup, name, &limits, error);
    return plan->cgroup != NULL;
}

void step_plan_clear(struct step_plan *plan)
{
    cgroup_free(plan->cgroup);
    g_clear_pointer(&plan->bindings, g_array_unref);
    g_clear_pointer(&plan->cpu_binding, binding_free);
    g_clear_pointer(&plan->memory_binding, binding_free);
    g_clear_pointer(&plan->gpu_binding, binding_free);
    device_access_clear(&plan->devices);
    if (plan->variables)
        g_string_free(plan->variables, true);
    g_free(plan->layout);
    arena_free(plan->arena);
}

static const TaskStream *stream_setup(const struct step_plan *plan, enum job_stream stream)
{
    static const TaskStream relayed = TASK_STREAM__INIT;
    const TaskStream *const all[] = { plan->setup->input, plan->setup->output, plan->setup->error };
    return all[stream] ?: &relayed;
}

bool step_plan_has_terminal(const struct step_plan *plan, uint32_t rank)
{
    return rank == 0 && plan->setup->terminal;
}

TaskStream__Mode step_plan_stream_mode(const struct step_plan *plan, enum job_stream stream,
                                       uint32_t rank)
{
    const TaskStream *setup = stream_setup(plan, stream);
    if (step_plan_has_terminal(plan, rank) || setup->mode == TASK_STREAM__MODE__RELAYED ||
        (setup->mode == TASK_STREAM__MODE__ONE_TASK && setup->task == rank))
        return TASK_STREAM__MODE__RELAYED;
    return setup->mode == TASK_STREAM__MODE__FILE ? setup->mode : TASK_STREAM__MODE__NOWHERE;
}

char *step_plan_stream_path(const struct step_plan *plan, enum job_stream stream, uint32_t rank)
{
    const struct job_facts *facts = &plan->allocation->facts;
    const struct pattern_values values = {
        .job = facts->job,
        .user = facts->user,
        .node = facts->node,
        .node_index = plan->node_index,
        .step = plan->step->id,
        .task = rank,
    };
    return file_pattern_path(stream_setup(plan, stream)->pattern, plan->setup->work_dir, &values);
}

/* Finds a rank in a list such as "1-2,4", and how many come before it there. */
static bool rank_find(const char *ranks, uint32_t rank, uint64_t *offset)
{
    *offset = *ranks ? 0 : rank;
    uint64_t first;
    for (const char *at = ranks; digits_read(&at, &first); at += *at == ',') {
        uint64_t last = first;
        if (*at == '-' && (at++, !digits_read(&at, &last)))
            return false;
        if (first <= rank && rank <= last) {
            *offset += rank - first;
            return true;
        }
        *offset += last - first + 1;
    }
    return !*ranks;
}

static char *argument_expand(const char *argument, uint32_t rank, uint64_t offset)
{
    GString *text = g_string_new(NULL);
    for (const char *at = argument; *at; at++) {
        if (*at == '%' && (at[1] == 't' || at[1] == 'o'))
            count_format(text, *++at == 't' ? rank : offset);
        else
            g_string_append_c(text, *at);
    }
    return g_string_free(text, false);
}

char **step_plan_arguments(const struct step_plan *plan, uint32_t rank, GError **error)
{
    const TaskSetup *setup = plan->setup;
    bool copies = plan->step->kind == STEP__KIND__COPY;
    for (size_t i = 0; i < setup->n_programs; i++) {
        const TaskProgram *program = setup->programs[i];
        uint64_t offset;
        if (program->n_arguments == 0 || !rank_find(program->ranks, rank, &offset))
            continue;
        char **arguments = g_new0(char *, program->n_arguments + 1);
        for (size_t word = 0; word < program->n_arguments; word++) {
            const char *given = program->arguments[word];
            if (copies && word == 0)
                arguments[word] = local_program_path("drover-copy");
            else
                arguments[word] =
                    setup->multi_prog ? argument_expand(given, rank, offset) : g_strdup(given);
        }
        return arguments;
    }
    fault_set(error, FAULT__CODE__BAD_INPUT, "task %u has no program", rank);
    return NULL;
}
