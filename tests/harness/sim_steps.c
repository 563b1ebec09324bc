#include "harness/sim_steps.h"

#include <sys/wait.h>

static struct sim_command *command_keep(struct sim *sim, struct sim_command *command)
{
    g_assert_true(!command->session != !sim->fault);
    g_ptr_array_add(sim->commands, command);
    if (command->session)
        return command;
    sim_leave(sim, command, false);
    return NULL;
}

struct sim_command *sim_try_srun(struct sim *sim, uint32_t uid, uint64_t job_id, const char *words)
{
    static unsigned tokens;
    ACTOR(actor, uid);
    struct sim_command *command = g_new0(struct sim_command, 1);
    StepCreate *create = command->create = message_new(&step_create__descriptor);
    create->job = message_new(&job_ref__descriptor);
    create->job->id = job_id;
    create->payload = message_new(&payload__descriptor);
    g_ptr_array_unref(sim_words_read(words, create, create));
    /* Requests with one submit_host stand for one request that is sent again. */
    char *token =
        *create->submit_host ? g_strdup(create->submit_host) : g_strdup_printf("%u", ++tokens);
    create->token = (ProtobufCBinaryData){ strlen(token), (uint8_t *)token };
    g_clear_error(&sim->fault);
    command->session =
        cluster_step_request(sim->cluster, &actor, create, command, &command->wait, &sim->fault);
    return command_keep(sim, command);
}

struct sim_command *sim_srun(struct sim *sim, uint64_t job_id, const char *words)
{
    struct sim_command *command = sim_try_srun(sim, ADA, job_id, words);
    g_assert_no_error(sim->fault);
    sim_settle(sim);
    return command;
}

struct sim_command *sim_session_open(struct sim *sim, uint32_t uid, const char *words)
{
    ACTOR(actor, uid);
    SessionOpen attend = SESSION_OPEN__INIT;
    g_ptr_array_unref(sim_words_read(words, &attend, &attend));
    Payload payload = PAYLOAD__INIT;
    attend.payload = attend.has_step && !attend.only_watch ? &payload : NULL;
    struct sim_command *command = g_new0(struct sim_command, 1);
    g_clear_error(&sim->fault);
    command->session = cluster_session_open(sim->cluster, &actor, &attend, command, &sim->fault);
    return command_keep(sim, command);
}

bool sim_finish(struct sim *sim, uint32_t uid, uint64_t job_id, uint32_t wait_status)
{
    ACTOR(actor, uid);
    JobFinish finish = JOB_FINISH__INIT;
    finish.job_id = job_id;
    finish.wait_status = wait_status;
    bool done = cluster_job_finish(sim->cluster, &actor, &finish, NULL);
    sim_settle(sim);
    return done;
}

void sim_leave(struct sim *sim, struct sim_command *command, bool hung_up)
{
    if (command->session)
        cluster_session_end(sim->cluster, command->session, hung_up);
    g_ptr_array_remove(sim->commands, command);
    message_free(command->create);
    g_free(command->wait);
    g_free(command);
}

void sim_commands_cut(struct sim *sim)
{
    while (sim->commands->len)
        sim_leave(sim, g_ptr_array_index(sim->commands, 0), false);
}

const Step *sim_step_of(struct sim *sim, const struct sim_command *command)
{
    struct session_report report;
    g_clear_error(&sim->fault);
    return cluster_session_read(sim->cluster, command->session, &report, &sim->fault) ? report.step
                                                                                      : NULL;
}

void sim_step_free(void *step)
{
    message_free(((struct sim_step *)step)->ending);
    g_free(step);
}

struct sim_step *sim_step_find(const struct sim_attempt *attempt, uint32_t id)
{
    for (guint i = 0; attempt && i < attempt->steps->len; i++) {
        struct sim_step *step = g_ptr_array_index(attempt->steps, i);
        if (step->id == id)
            return step;
    }
    return NULL;
}

void sim_step_end(struct sim_agent *agent, const struct sim_attempt *attempt, struct sim_step *step,
                  Ending__Kind kind, uint32_t wait_status)
{
    step->ending = message_new(&step_ending__descriptor);
    step->ending->step = step->id;
    Ending *ending = step->ending->ending = sim_ending_new(attempt, kind, wait_status);
    ending->usage = message_new(&usage__descriptor);
    ending->usage->user_cpu_us = 1000;
    ending->usage->peak_memory_bytes = (uint64_t)(agent->name[1] - '0');
    if (agent->connected)
        g_queue_push_tail(&agent->endings, message_copy(step->ending));
}

static void step_launch_obey(struct sim_agent *agent, const struct sim_attempt *attempt,
                             struct sim_step *step, const StepLaunch *launch)
{
    AUTO_MESSAGE Step *record =
        message_unpack(&step__descriptor, launch->step.data, launch->step.len, NULL);
    const NodeAlloc *alloc = launch->alloc ?: record->allocs[launch->node_index];
    g_assert_cmphex(alloc->cpu_ids.data[0] & ~attempt->cpus, ==, 0);
    if (record->overlaps)
        return;
    uint64_t memory_mib = alloc->memory_mib;
    for (guint i = 0; i < attempt->steps->len; i++) {
        const struct sim_step *other = g_ptr_array_index(attempt->steps, i);
        g_assert_true(other->ending || !(other->cpus & alloc->cpu_ids.data[0]));
        memory_mib += other->ending ? 0 : other->memory_mib;
    }
    g_assert_cmpuint(memory_mib, <=, attempt->memory_mib);
    step->cpus = alloc->cpu_ids.data[0];
    step->memory_mib = alloc->memory_mib;
}

static void shepherd_obey(struct sim_agent *agent, struct sim_attempt *attempt,
                          struct sim_step *step, const Order *order)
{
    bool is_launch = order->body_case == ORDER__BODY_STEP_LAUNCH && order->step_launch->payload;
    if (!step && (is_launch || order->body_case == ORDER__BODY_TERMINATE)) {
        step = g_new0(struct sim_step, 1);
        step->id = order->step;
        g_ptr_array_add(attempt->steps, step);
        if (is_launch)
            step_launch_obey(agent, attempt, step, order->step_launch);
    }
    if (step && order->body_case == ORDER__BODY_SIGNAL)
        step->last_signal = order->signal->number;
    else if (step && !step->ending && order->body_case == ORDER__BODY_TERMINATE && !agent->slow)
        sim_step_end(agent, attempt, step, ENDING__KIND__ORDERED, step->last_signal ?: SIGTERM);
}

void sim_step_obey(struct sim_agent *agent, struct sim_attempt *attempt, const Order *order)
{
    struct sim_step *step = sim_step_find(attempt, order->step);
    if (step && order->body_case == ORDER__BODY_FORGET)
        step->forgotten = step->ending;
    enum step_decision decision =
        step_decision(order, sim_phase(attempt), step && step->ending && !step->forgotten);
    if (decision == STEP_DECISION_FORWARD) {
        shepherd_obey(agent, attempt, step, order);
    } else if (decision == STEP_DECISION_REPEAT) {
        g_assert(step);
        g_queue_push_tail(&agent->endings, message_copy(step->ending));
    } else if (decision == STEP_DECISION_DENY) {
        StepEnding *denial = message_new(&step_ending__descriptor);
        denial->step = order->step;
        denial->ending =
            sim_ending_new(&(struct sim_attempt){ order->id->job_id, order->id->attempt },
                           ENDING__KIND__ORDERED, 0);
        g_queue_push_tail(&agent->endings, denial);
    }
}

void sim_step_endings_repeat(struct sim_agent *agent)
{
    for (guint i = 0; i < agent->attempts->len; i++) {
        const struct sim_attempt *attempt = g_ptr_array_index(agent->attempts, i);
        for (guint j = 0; j < attempt->steps->len; j++) {
            const struct sim_step *step = g_ptr_array_index(attempt->steps, j);
            if (step->ending && !step->forgotten)
                g_queue_push_tail(&agent->endings, message_copy(step->ending));
        }
    }
}

void sim_tasks_exit(struct sim *sim, uint64_t job_id, uint32_t id, int exit_code)
{
    for (struct sim_agent *agent = sim->agents; agent < sim->agents + sim->node_count; agent++) {
        const struct sim_attempt *attempt = sim_running(agent, job_id);
        struct sim_step *step = sim_step_find(attempt, id);
        if (step && !step->ending)
            sim_step_end(agent, attempt, step, ENDING__KIND__EXITED, W_EXITCODE(exit_code, 0));
    }
    sim_settle(sim);
}
