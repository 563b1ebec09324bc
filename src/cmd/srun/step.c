/* Asks the controller for srun's step. */
#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fault.h"
#include "cli/terminal.h"
#include "cli/tool.h"
#include "client/job_call.h"
#include "cmd/srun/mpi_detect.h"
#include "cmd/srun/srun.h"
#include "model/file_pattern.h"
#include "model/job_environment.h"
#include "submit/allocation.h"
#include "submit/job_gres.h"
#include "submit/propagate.h"

/* A job that srun has made is for this step alone, which takes all of its nodes. */
static Shape shape_for_step(const struct srun *srun)
{
    Shape shape = srun->request->shape;
    shape.partitions = "";
    shape.sharing = SHAPE__SHARING__DEFAULT;
    if (srun->own_job) {
        uint32_t nodes = (uint32_t)client_session_latest(srun->own_job)->job->run->n_allocs;
        shape.min_nodes = shape.max_nodes = MIN(nodes, shape.tasks ?: nodes);
        shape.required_nodes = shape.excluded_nodes = shape.constraint = shape.prefer = "";
        shape.min_cpus_per_node = 0;
    }
    if (srun->rank_nodes)
        shape.required_nodes = (char *)srun->rank_nodes;
    return shape;
}

static bool step_is_exact(const struct srun *srun)
{
    const struct job_request *request = srun->request;
    const Shape *shape = &request->shape;
    bool is_implied = shape->cpus_per_task || shape->cpus_per_gpu || shape->threads_per_core ||
                      (srun->job && shape->sharing == SHAPE__SHARING__EXCLUSIVE);
    return request->step.exact || (is_implied && !request->step.whole);
}

static ProtobufCBinaryData setup_pack(struct srun *srun)
{
    const struct job_request *request = srun->request;
    const struct step_options *step = &request->step;
    TaskSetup setup = TASK_SETUP__INIT;
    setup.programs = (TaskProgram **)srun->programs->pdata;
    setup.n_programs = srun->programs->len;
    setup.multi_prog = step->multi_prog;
    setup.work_dir = request->details.work_dir;
    setup.input = &srun->stdio[STREAM_INPUT].route;
    setup.output = &srun->stdio[STREAM_OUTPUT].route;
    setup.error = &srun->stdio[STREAM_ERROR].route;
    setup.open_mode = request->details.open_mode;
    setup.label = step->label;
    setup.x11 = x11_nodes(step->x11);
    setup.unbuffered = step->unbuffered;
    setup.cpu_bind = (char *)(step->cpu_bind ?: "");
    setup.mem_bind = (char *)(step->mem_bind ?: "");
    setup.gpu_bind = job_gpu_binding(request);
    setup.gres_per_task = request->shape.gres_per_task;
    setup.threads_per_core = request->shape.threads_per_core;
    setup.preserve_environment = step->preserve_environment;
    setup.task_prolog = (char *)(step->task_prolog ?: "");
    setup.task_epilog = (char *)(step->task_epilog ?: "");
    WindowSize size;
    if (step->pty && terminal_size_get(&size)) {
        setup.terminal = &size;
        setup.terminal_modes = terminal_modes_get();
    }
    return message_pack_in(&setup, request->arena);
}

static ProtobufCBinaryData environment_of(const struct srun *srun)
{
    return (ProtobufCBinaryData){ srun->environment->len, (uint8_t *)srun->environment->str };
}

static const char *mpi_needed(const struct srun *srun)
{
    ProtobufCBinaryData packed = environment_of(srun);
    g_autofree char **environment = environment_merge(&packed, 1);
    const char *kind = NULL;
    for (guint i = 0; !kind && i < srun->programs->len; i++) {
        const TaskProgram *program = srun->programs->pdata[i];
        kind = mpi_detect(program->arguments[0], srun->request->details.work_dir, environment);
    }
    return kind ?: "none";
}

static bool address_is_external(const struct ifaddrs *entry)
{
    enum { LINK_LOCAL = 169 << 8 | 254 };
    return entry->ifa_addr && entry->ifa_addr->sa_family == AF_INET &&
           (entry->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) == IFF_RUNNING &&
           ntohl(((const struct sockaddr_in *)entry->ifa_addr)->sin_addr.s_addr) >> 16 !=
               LINK_LOCAL;
}

/* Tasks meet at this address. It comes from the kernel, since a name server can hang. */
static void own_address_add(GString *environment)
{
    char address[INET_ADDRSTRLEN] = "127.0.0.1";
    struct ifaddrs *all;
    if (getifaddrs(&all) < 0)
        return;
    const struct ifaddrs *entry = all;
    while (entry && !address_is_external(entry))
        entry = entry->ifa_next;
    if (entry)
        inet_ntop(AF_INET, &((const struct sockaddr_in *)entry->ifa_addr)->sin_addr, address,
                  sizeof(address));
    freeifaddrs(all);
    environment_add(environment, "SLURM_LAUNCH_NODE_IPADDR", address);
    environment_add(environment, "SLURM_SRUN_COMM_HOST", address);
}

bool srun_step_prepare(struct srun *srun, GError **error)
{
    struct step_options *step = &srun->request->step;
    if (!(srun->environment = environment_export(srun->request, environ, error)))
        return false;
    /* `sbatch --export=NONE` reaches its steps, which must still find the script's programs. */
    if (srun->inherits_export && getenv("PATH"))
        environment_add(srun->environment, "PATH", getenv("PATH"));
    if (srun->is_named)
        environment_add(srun->environment, "SLURM_JOB_NAME", srun->request->terms.name);
    own_address_add(srun->environment);
    if (!step->mpi && step->kind == STEP__KIND__TASKS)
        step->detected_mpi = mpi_needed(srun);
    return true;
}

static SessionUpdate *step_request(struct srun *srun, JobRef *job, Shape *shape, bool owes_prolog,
                                   GError **error)
{
    const struct job_request *request = srun->request;
    const struct step_options *step = &request->step;
    Payload payload = PAYLOAD__INIT;
    payload.script = setup_pack(srun);
    payload.environment = environment_of(srun);
    payload.invocation = invocation_pack(request, (char *[]){ NULL });

    StepCreate create = STEP_CREATE__INIT;
    create.job = job;
    create.kind = step->kind;
    create.name = request->terms.name;
    create.shape = shape;
    create.time_limit = srun->own_job ? 0 : request->terms.time_limit;
    create.distribution = request->details.distribution;
    create.has_relative = step->has_relative;
    create.relative = step->relative;
    create.exact = step_is_exact(srun);
    create.inherits_nodes = step->inherits_nodes;
    create.fills_nodes = step->fills_nodes;
    create.overlap = step->overlap;
    create.limits_wait = request->immediate_seconds > 0;
    create.wait_seconds = request->immediate_seconds;
    create.mpi = (char *)(step->mpi ?: "");
    create.detected_mpi = (char *)(step->detected_mpi ?: "");
    create.owes_prolog = owes_prolog;
    create.payload = &payload;
    return step_create(tool_client(), &create, tool_step_wait_report, &(bool){ request->quiet },
                       &srun->client_session, error);
}

static int refusal_report(const JobRef *job, const GError *error)
{
    Fault__Code code = fault_code(error);
    /* Scripts match "Unable to create step", which Slurm does not print for these. */
    if (code == FAULT__CODE__BAD_INPUT || code == FAULT__CODE__INVALID_NODE_COUNT) {
        tool_error("%s", error->message);
        return failure_status();
    }
    bool is_the_jobs = code == FAULT__CODE__INVALID_JOB || code == FAULT__CODE__ALREADY_DONE ||
                       code == FAULT__CODE__STILL_PENDING;
    g_autoptr(GString) prefix = g_string_new("srun: error: Unable to ");
    g_string_append(prefix, is_the_jobs ? "confirm allocation for job " : "create step for job ");
    job_ref_format(prefix, job);
    tool_fault(g_string_append(prefix, ": ")->str, error);
    return refusal_status(error);
}

static void site_defaults_take(struct job_request *request, const SessionUpdate *site)
{
    if (!request->step.kill_on_bad_exit && site->kill_on_bad_exit)
        request->step.kill_on_bad_exit = TERMS__CHOICE__YES;
    if (!request->step.has_wait)
        request->step.wait_seconds = site->wait_seconds;
    if (!request->details.open_mode && site->append_output)
        request->details.open_mode = DETAILS__OPEN_MODE__APPEND;
}

int srun_step_create(struct srun *srun)
{
    Shape shape = shape_for_step(srun);
    srun_stdio_plan(srun, shape.tasks ?: shape.max_nodes * MAX(shape.tasks_per_node, 1));
    g_autoptr(GError) error = NULL;
    if (!srun_stdio_check(srun, &error)) {
        tool_error("%s", error->message);
        return failure_status();
    }
    JobRef own = JOB_REF__INIT;
    if (srun->own_job)
        own.id = client_session_latest(srun->own_job)->job->id;
    /* Without a job of its own or --prolog, srun learns from the controller if it has a prolog. */
    const SessionUpdate *known = srun->own_job ? client_session_latest(srun->own_job) : NULL;
    bool must_ask = !known && !srun->request->step.prolog;
    if (!srun_prolog_run(srun, known) || !srun_program_broadcast(srun, srun->job ?: &own))
        return failure_status();
    srun->created = step_request(srun, srun->job ?: &own, &shape, must_ask, &error);
    if (srun->created && !srun->created->step) {
        AUTO_MESSAGE SessionUpdate *demand = g_steal_pointer(&srun->created);
        if (!srun_prolog_run(srun, demand))
            return failure_status();
        srun->created = step_request(srun, srun->job, &shape, false, &error);
    }
    if (!srun->created)
        return refusal_report(srun->job ?: &own, error);
    site_defaults_take(srun->request, srun->created);
    return EXIT_SUCCESS;
}
