#include "shepherd/plan/allocation.h"

#include "base/fault.h"
#include "base/input_limits.h"
#include "ipc/local.h"
#include "model/outline.h"
#include "node/cpufreq.h"
#include "node/private_dirs.h"
#include "node/topology.h"

static struct rlimit node_limits[NAMED_LIMITS];

static void *part_unpack(const ProtobufCMessageDescriptor *type, ProtobufCBinaryData packed,
                         struct arena *arena)
{
    return message_unpack(type, packed.data, packed.len, arena);
}

static bool assignment_unpack(struct allocation *allocation, const Assignment *assignment,
                              struct arena *arena)
{
    const Launch *launch = assignment->launch;
    if (!launch || !assignment->user || !assignment->settings || !assignment->topology)
        return false;
    struct job_facts facts = {
        .job = part_unpack(&job__descriptor, launch->job, arena),
        .shape = part_unpack(&shape__descriptor, launch->shape, arena),
        .details = part_unpack(&details__descriptor, launch->details, arena),
        .cluster = assignment->settings->cluster,
        .user = assignment->user->name,
        .node = assignment->settings->node,
        .node_index = launch->node_index,
        .switch_path = assignment->settings->switch_path,
    };
    if (!facts.job || !facts.shape || !facts.details || !facts.job->terms || !facts.job->run)
        return false;
    Run *run = facts.job->run;
    if (!outline_expand(launch->outline, &run->allocs, &run->n_allocs, arena) ||
        facts.node_index >= run->n_allocs)
        return false;
    allocation->facts = facts;
    allocation->alloc = launch->alloc ?: run->allocs[facts.node_index];
    if (launch->payload)
        allocation->invocation =
            part_unpack(&invocation__descriptor, launch->payload->invocation, arena);
    return !launch->payload || allocation->invocation;
}

static bool dirs_enter(struct allocation *allocation, GError **error)
{
    const Assignment *assignment = allocation->assignment;
    if (!*assignment->settings->private_dirs)
        return true;
    g_autofree char *programs = local_program_path(".");
    const char *const needed[] = { allocation->spool->path, assignment->run_dir, programs, NULL };
    allocation->private_dirs =
        private_dirs_enter(assignment->settings, attempt_name(assignment->id).text, needed, error);
    return allocation->private_dirs != NULL;
}

bool allocation_open(struct allocation *allocation, const Assignment *assignment,
                     const struct spool *spool, struct cgroup *root, struct arena *arena,
                     GError **error)
{
    *allocation = (struct allocation){ .assignment = assignment, .spool = spool };
    if (!assignment_unpack(allocation, assignment, arena))
        return fault_set(error, FAULT__CODE__BAD_MESSAGE, "the order to launch it is malformed");

    const Payload *payload = assignment->launch->payload;
    allocation->script = spool_script_write(spool, assignment->id,
                                            payload ? payload->script : (ProtobufCBinaryData){ 0 },
                                            assignment->user->uid, error);
    if (!allocation->script || !held_gpus_check(assignment->settings, allocation->alloc, error) ||
        !dirs_enter(allocation, error))
        return false;

    const NodeSettings *settings = assignment->settings;
    g_autoptr(Bitmap) cpus =
        topology_alloc_cpus(assignment->topology, settings->size, allocation->alloc);
    struct cgroup_limits limits = cgroup_limits_for(settings, allocation->alloc->memory_mib, cpus);
    allocation->devices =
        device_access_for(settings, allocation->alloc, cgroup_confines_devices(root));
    limits.denied_devices = allocation->devices.denied;
    cgroup_limits_processes_set(&limits, settings, allocation->alloc->cpus);
    allocation->max_processes = limits.processes;
    allocation->cgroup = cgroup_create(root, attempt_name(assignment->id).text, &limits, error);
    governors_journal_set(allocation->spool->fd, attempt_name(assignment->id).text);
    if (allocation->cgroup && cpus && *settings->governor)
        allocation->former_governors = governors_set(SYSTEM_CPUS_DIR, cpus, settings->governor);
    return allocation->cgroup != NULL;
}

void allocation_dirs_leave(struct allocation *allocation)
{
    private_dirs_leave(g_steal_pointer(&allocation->private_dirs));
}

uint64_t allocation_address_space(const struct allocation *allocation, const NodeAlloc *alloc)
{
    uint64_t mib = alloc->memory_mib ?: allocation->alloc->memory_mib;
    return (mib << 20) * allocation->assignment->settings->address_space_percent / 100;
}

char *allocation_stream_path(const struct allocation *allocation, enum job_stream stream)
{
    const struct job_facts *facts = &allocation->facts;
    const struct pattern_values values = {
        .job = facts->job,
        .user = facts->user,
        .node = facts->node,
        .node_index = facts->node_index,
        .step = STEP_BATCH,
    };
    return batch_stream_path(facts->details, stream, &values);
}

bool allocation_appends(const struct allocation *allocation, Details__OpenMode mode)
{
    if (mode == DETAILS__OPEN_MODE__SITE_DEFAULT)
        return allocation->assignment->settings->append_output;
    return mode == DETAILS__OPEN_MODE__APPEND;
}

void node_limits_read(void)
{
    for (int resource = 0; resource < NAMED_LIMITS; resource++)
        getrlimit(resource, &node_limits[resource]);
    node_process_capacity();
}

AppliedLimits *allocation_limits(const struct allocation *allocation, const Invocation *invocation,
                                 struct applied_limits *limits)
{
    struct rlimit own[NAMED_LIMITS];
    memcpy(own, node_limits, sizeof(own));
    const SessionLimits *session = allocation->assignment->user->session;
    for (size_t i = 0; session && i < session->n_limits; i++) {
        const SessionLimits__Limit *limit = session->limits[i];
        if (limit->resource < NAMED_LIMITS)
            own[limit->resource] = (struct rlimit){ limit->soft, limit->hard };
    }
    rlim_t processes = cgroup_user_processes(allocation->cgroup) ?: RLIM_INFINITY;
    own[RLIMIT_NPROC] = (struct rlimit){ MIN(own[RLIMIT_NPROC].rlim_cur, processes),
                                         MIN(own[RLIMIT_NPROC].rlim_max, processes) };
    rlimits_resolve(limits, invocation, allocation->assignment->settings->propagated_limits, own);
    return &limits->record;
}

const HookSettings *allocation_hooks(const struct allocation *allocation)
{
    static const HookSettings none = HOOK_SETTINGS__INIT;
    return allocation->assignment->settings->hooks ?: &none;
}
