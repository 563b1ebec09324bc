/* What a step holds on this node, and how each of its tasks is to start. Fixed for its life. */
#pragma once

#include "node/task_binding.h"
#include "proto/tasks.pb-c.h"
#include "shepherd/plan/allocation.h"

/* The owner sets the first two fields, and zeroes the rest. */
struct step_plan {
    const struct allocation *allocation;
    struct arena *arena;

    const Step *step;
    const TaskSetup *setup;
    const Invocation *invocation;
    const NodeAlloc *alloc;
    uint32_t node_index; /* In the step's nodes. */
    struct task_layout *layout;
    uint32_t task_count;   /* On this node. */
    const uint32_t *ranks; /* By local rank. */
    ProtobufCBinaryData user_variables;
    GString *variables;
    struct binding *cpu_binding;
    struct binding *memory_binding;
    struct binding *gpu_binding;
    struct device_access devices;
    GArray *bindings; /* Each a struct task_binding, by local rank. */
    struct cgroup *cgroup;
};

/* Copies the order, and makes the step's cgroup. The plan is cleared even after a failure. */
bool step_plan_open(struct step_plan *plan, const StepLaunch *launch, GError **error);
void step_plan_clear(struct step_plan *plan); /* Frees the arena too. */

struct bitmap *step_plan_cpus(const struct step_plan *plan); /* As topology_alloc_cpus(). */

/* RELAYED, NOWHERE or FILE. */
TaskStream__Mode step_plan_stream_mode(const struct step_plan *plan, enum job_stream stream,
                                       uint32_t rank);
char *step_plan_stream_path(const struct step_plan *plan, enum job_stream stream, uint32_t rank);
bool step_plan_has_terminal(const struct step_plan *plan, uint32_t rank);

/* Refuses a rank that has no program. The caller calls g_strfreev(). */
char **step_plan_arguments(const struct step_plan *plan, uint32_t rank, GError **error);
