/* The rounds, and the agents. */
#include "harness/sim.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "core/loss.h"
#include "harness/sim_jobs.h"
#include "harness/sim_steps.h"
#include "harness/sim_store.h"
#include "model/job.h"

enum { GENERATION = 77 };

struct config *sim_config(const char *text)
{
    g_autoptr(GError) error = NULL;
    struct config *config = config_parse(text, "/nonexistent/slurm.conf", &error);
    g_assert_no_error(error);
    return config;
}

static void attempt_free(void *attempt)
{
    message_free(((struct sim_attempt *)attempt)->ending);
    g_ptr_array_unref(((struct sim_attempt *)attempt)->steps);
    g_free(attempt);
}

static void agent_init(struct sim_agent *agent, const struct node_config *node)
{
    *agent = (struct sim_agent){ .hardware = HARDWARE__INIT,
                                 .incarnation = 1,
                                 .generation = GENERATION,
                                 .attempts = g_ptr_array_new_with_free_func(attempt_free) };
    g_strlcpy(agent->name, node->name, sizeof(agent->name));
    agent->hardware.sockets = agent->hardware.threads_per_core = 1;
    agent->hardware.cpus = agent->hardware.cores_per_socket = node->size.cpus ?: 1;
    agent->hardware.memory_mib = node->size.memory_mib ?: SIM_MEMORY;
}

struct sim *sim_open(struct config *config, int64_t date)
{
    struct sim *sim = g_new(struct sim, 1);
    *sim = (struct sim){
        .now = { .wall_us = date * G_USEC_PER_SEC },
        .boot_id = "first",
        .node_count = (int)config->nodes->len,
        .stored_source = message_copy(config_source(config)),
        .stored_partitions = config_partition_table(config),
        .stored_clock = message_new(&clock_record__descriptor),
        .stored_usage = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, message_free),
        .launched = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .commands = g_ptr_array_new(),
        .stored = g_ptr_array_new_with_free_func(stored_free),
        .stored_steps = g_ptr_array_new_with_free_func(message_free),
        .stored_nodes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, message_free),
        .mail = g_string_new(NULL),
        .notes = g_ptr_array_new_with_free_func(g_free),
        .text = g_string_new(NULL),
    };
    g_assert_cmpint(sim->node_count, <=, SIM_MOST_NODES);
    for (int i = 0; i < sim->node_count; i++)
        agent_init(&sim->agents[i], &g_array_index(config->nodes, struct node_config, i));
    config_free(config);
    sim_restart(sim);
    sim_connect_all(sim);
    return sim;
}

struct sim *sim_new(const char *settings)
{
    char *text = g_strdup_printf("ClusterName=sim\nSelectType=select/cons_tres\n"
                                 "SelectTypeParameters=CR_Core_Memory\nDefMemPerCPU=100\n"
                                 "NodeName=n[1-%d] CPUs=%d RealMemory=%d\n"
                                 "PartitionName=main Nodes=ALL Default=YES MaxTime=600\n"
                                 "PartitionName=short Nodes=n[3-4] MaxTime=30\n%s\n",
                                 SIM_NODES, SIM_CPUS, SIM_MEMORY, settings);
    struct sim *sim = sim_open(sim_config(text), 1800000000);
    sim->config = text;
    return sim;
}

static void messages_drop(GQueue *messages)
{
    while (messages->length)
        message_free(g_queue_pop_head(messages));
}

void sim_cut(struct sim_agent *agent)
{
    agent->connected = false;
    messages_drop(&agent->orders);
    messages_drop(&agent->endings);
}

static void orders_strand(struct sim_agent *agent)
{
    while (agent->orders.length)
        g_queue_push_tail(&agent->strays, g_queue_pop_head(&agent->orders));
    sim_cut(agent);
}

void sim_free(struct sim *sim)
{
    for (int i = 0; i < sim->node_count; i++) {
        sim_cut(&sim->agents[i]);
        messages_drop(&sim->agents[i].strays);
        g_ptr_array_unref(sim->agents[i].attempts);
    }
    sim_commands_cut(sim);
    g_ptr_array_unref(sim->commands);
    g_slist_free(sim->timed_jobs);
    cluster_free(sim->cluster);
    g_free(sim->config);
    message_free(sim->probed_command);
    message_free(sim->stored_reservations);
    g_hash_table_unref(sim->launched);
    g_ptr_array_unref(sim->stored);
    g_ptr_array_unref(sim->stored_steps);
    g_hash_table_unref(sim->stored_nodes);
    g_hash_table_unref(sim->stored_usage);
    message_free(sim->stored_clock);
    message_free(sim->stored_source);
    message_free(sim->stored_partitions);
    g_string_free(sim->mail, true);
    g_ptr_array_unref(sim->notes);
    g_clear_error(&sim->fault);
    g_string_free(sim->text, true);
    g_free(sim);
}

static void order_send(void *context, const char *node, const Order *order, uint64_t payload_id)
{
    struct sim *sim = context;
    struct sim_agent *agent = sim->agents;
    while (!g_str_equal(agent->name, node))
        g_assert_true(++agent < sim->agents + sim->node_count);
    if (!agent->connected)
        return;
    Order *copy = message_copy(order);
    copy->generation = GENERATION;
    copy->epoch = sim->epoch;
    if (payload_id)
        copy->launch->payload = message_new(&payload__descriptor);
    g_queue_push_tail(&agent->orders, copy);
}

static void timeline_add(void *context, const TimelineEntry *entry)
{
    g_assert_nonnull(sim_stored(context, entry->job_id, -1));
}

static void job_progress(void *context, uint64_t job_id)
{
    ACTOR(root, ROOT);
    JobWait wait = JOB_WAIT__INIT;
    JobWaited answer = JOB_WAITED__INIT;
    wait.job_id = job_id;
    g_assert_cmpint(cluster_job_await(((struct sim *)context)->cluster, &root, &wait, &answer), !=,
                    AWAITED_UNKNOWN);
}

static void session_changed(void *context, void *holder)
{
    ((struct sim_command *)holder)->news++;
}

static void command_probe(void *context, const char *relay, const SilentCommand *command)
{
    struct sim *sim = context;
    message_free(sim->probed_command);
    sim->probed_command = message_copy(command);
    sim->probed_relay = g_intern_string(relay);
}

static void mail_send(void *context, const struct job_record *record, struct mail_news news)
{
    g_string_append_printf(((struct sim *)context)->mail, "%" PRIu64 ":%s ",
                           job_submission_id(record->job),
                           message_enum_name(&details__mail__descriptor, (int)news.occasion));
}

void sim_round(struct sim *sim)
{
    struct effect_sink sink = {
        .context = sim,
        .session_changed = session_changed,
        .command_probe = command_probe,
        .job_save = stored_job_save,
        .step_save = stored_step_save,
        .node_save = stored_node_save,
        .timeline_add = timeline_add,
        .usage_save = stored_usage_save,
        .reservations_save = stored_reservations_save,
        .clock_save = stored_clock_save,
        .order_send = order_send,
        .job_progress = job_progress,
        .mail_send = mail_send,
    };
    sim->wait_us = cluster_advance(sim->cluster);
    cluster_effects_take(sim->cluster, &sink);
    for (int i = 0; i < sim->node_count; i++)
        sim->agents[i].is_arriving = false;
    sim_jobs_update(sim);
    const struct config *config = cluster_config(sim->cluster);
    message_free(sim->stored_source);
    message_free(sim->stored_partitions);
    sim->stored_source = message_copy(config_source(config));
    sim->stored_partitions = config_partition_table(config);
    sim->last_job_id = cluster_last_job_id(sim->cluster);
}

void sim_restart(struct sim *sim)
{
    sim_commands_cut(sim);
    cluster_free(sim->cluster);
    for (int i = 0; i < sim->node_count; i++)
        orders_strand(&sim->agents[i]);
    sim->epoch++;
    struct config *config = config_restore(sim->stored_source, sim->stored_partitions, NULL);
    sim->cluster = cluster_new(config, sim->last_job_id, sim->now);
    cluster_generation_set(sim->cluster, GENERATION);
    stored_restore(sim);
    cluster_time_set(sim->cluster, sim->now);
    sim_round(sim);
}

struct sim_attempt *sim_running(const struct sim_agent *agent, uint64_t job_id)
{
    for (guint i = 0; i < agent->attempts->len; i++) {
        struct sim_attempt *attempt = g_ptr_array_index(agent->attempts, i);
        if (attempt->job_id == job_id && !attempt->ending)
            return attempt;
    }
    return NULL;
}

static AttemptId *attempt_id_new(const struct sim_attempt *attempt)
{
    AttemptId *id = message_new(&attempt_id__descriptor);
    id->job_id = attempt->job_id;
    id->attempt = attempt->attempt;
    return id;
}

Ending *sim_ending_new(const struct sim_attempt *attempt, Ending__Kind kind, uint32_t wait_status)
{
    Ending *ending = message_new(&ending__descriptor);
    ending->id = attempt_id_new(attempt);
    ending->kind = kind;
    ending->wait_status = wait_status;
    if (kind >= ENDING__KIND__LAUNCH_FAILED)
        message_text_set(&ending->cause, "it broke");
    return ending;
}

void sim_attempt_end(struct sim_agent *agent, struct sim_attempt *attempt, Ending__Kind kind,
                     uint32_t wait_status)
{
    attempt->ending = sim_ending_new(attempt, kind, wait_status);
    /* A process that failed on its way is taken to have met a file system that is down. */
    attempt->ending->may_start_elsewhere = kind == ENDING__KIND__LAUNCH_FAILED && wait_status;
    if (agent->connected)
        g_queue_push_tail(&agent->endings, message_copy(attempt->ending));
}

void sim_end(struct sim *sim, uint64_t job_id, Ending__Kind kind, int exit_code)
{
    struct sim_agent *agent = sim->agents;
    while (!sim_running(agent, job_id))
        g_assert_true(++agent < sim->agents + sim->node_count);
    sim_attempt_end(agent, sim_running(agent, job_id), kind, W_EXITCODE(exit_code, 0));
    sim_settle(sim);
}

static struct sim_attempt *attempt_add(struct sim_agent *agent, const AttemptId *id)
{
    struct sim_attempt *attempt = g_new(struct sim_attempt, 1);
    *attempt = (struct sim_attempt){ .job_id = id->job_id,
                                     .attempt = id->attempt,
                                     .steps = g_ptr_array_new_with_free_func(sim_step_free) };
    g_ptr_array_add(agent->attempts, attempt);
    return attempt;
}

static void launch_obey(struct sim *sim, struct sim_agent *agent, const Order *order)
{
    const Launch *launch = order->launch;
    /* No attempt is launched twice, nor before it is stored. */
    g_assert_true(
        g_hash_table_add(sim->launched, g_strdup_printf("%" PRIu64 ".%u.%u", order->id->job_id,
                                                        order->id->attempt, launch->node_index)));
    g_assert_nonnull(sim_stored(sim, order->id->job_id, (int)order->id->attempt)->run);
    AUTO_MESSAGE Job *job =
        message_unpack(&job__descriptor, launch->job.data, launch->job.len, NULL);
    const NodeAlloc *alloc = launch->alloc ?: job->run->allocs[launch->node_index];
    struct sim_attempt *attempt = attempt_add(agent, order->id);
    attempt->cpus = alloc->cpu_ids.data[0];
    attempt->memory_mib = alloc->memory_mib;
    attempt->seconds_left = launch->countdown->seconds_left;
    attempt->has_payload = launch->payload;
}

static struct sim_attempt *attempt_find(const struct sim_agent *agent, const AttemptId *id)
{
    for (guint i = 0; i < agent->attempts->len; i++) {
        struct sim_attempt *attempt = g_ptr_array_index(agent->attempts, i);
        if (attempt->job_id == id->job_id && attempt->attempt == id->attempt)
            return attempt;
    }
    return NULL;
}

enum attempt_phase sim_phase(const struct sim_attempt *attempt)
{
    return !attempt ? ATTEMPT_UNKNOWN : attempt->ending ? ATTEMPT_ENDED : ATTEMPT_LIVE;
}

static struct fencing_token fencing_token_of(const struct sim_agent *agent)
{
    return (struct fencing_token){ agent->generation, agent->epoch, agent->incarnation };
}

static enum decision decision_of(const struct sim_agent *agent, const Order *order)
{
    return order_decision(fencing_token_of(agent), order, sim_phase(attempt_find(agent, order->id)),
                          false);
}

static void shepherd_obey(struct sim_agent *agent, struct sim_attempt *attempt, const Order *order)
{
    if (order->body_case == ORDER__BODY_TERMINATE) {
        attempt->terminated = true;
        if (!agent->slow)
            sim_attempt_end(agent, attempt, ENDING__KIND__ORDERED, SIGTERM);
    } else if (order->body_case == ORDER__BODY_COUNTDOWN) {
        attempt->seconds_left = order->countdown->seconds_left;
    } else if (order->body_case == ORDER__BODY_SIGNAL) {
        attempt->last_signal = order->signal->number;
    } else if (order->body_case == ORDER__BODY_SUSPEND || order->body_case == ORDER__BODY_RESUME) {
        attempt->suspended = order->body_case == ORDER__BODY_SUSPEND;
    }
}

static enum decision order_obey(struct sim *sim, struct sim_agent *agent, const Order *order)
{
    struct sim_attempt *attempt = attempt_find(agent, order->id);
    enum decision decision = decision_of(agent, order);
    if (decision == DECISION_LAUNCH)
        launch_obey(sim, agent, order);
    else if (decision == DECISION_CANCEL_EARLY)
        sim_attempt_end(agent, attempt_add(agent, order->id), ENDING__KIND__ORDERED, 0);
    else if (decision == DECISION_FORWARD)
        shepherd_obey(agent, attempt, order);
    else if (decision == DECISION_FORGET)
        g_ptr_array_remove(agent->attempts, attempt);
    else if (decision == DECISION_STEP)
        sim_step_obey(agent, attempt, order);
    return decision;
}

void sim_strays_deliver(struct sim *sim, struct sim_agent *agent)
{
    while (agent->connected && agent->strays.length) {
        AUTO_MESSAGE Order *order = g_queue_pop_head(&agent->strays);
        g_assert_cmpint(order_obey(sim, agent, order), ==, DECISION_REJECT);
    }
}

bool sim_deliver(struct sim *sim, struct sim_agent *agent)
{
    AUTO_MESSAGE Order *order = g_queue_pop_head(&agent->orders);
    AUTO_MESSAGE ProtobufCMessage *ending = g_queue_pop_head(&agent->endings);
    if (order)
        g_assert_cmpint(order_obey(sim, agent, order), !=, DECISION_REJECT);
    if (ending && ending->descriptor == &ending__descriptor)
        cluster_attempt_end(sim->cluster, agent->name, (Ending *)ending);
    else if (ending)
        cluster_step_end(sim->cluster, agent->name, (StepEnding *)ending);
    return order || ending;
}

void sim_settle(struct sim *sim)
{
    for (bool busy = true; busy;) {
        sim_round(sim);
        busy = sim->wait_us == 0;
        for (int i = 0; i < sim->node_count; i++)
            while (sim_deliver(sim, &sim->agents[i]))
                busy = true;
    }
}

static void time_pass(struct sim *sim, int64_t microseconds)
{
    sim->now.wall_us += microseconds;
    sim->now.boot_us += microseconds;
    sim->true_us += microseconds;
}

void sim_time_pass(struct sim *sim, int64_t microseconds)
{
    time_pass(sim, microseconds);
    sim->now.steady_us += microseconds;
    cluster_time_set(sim->cluster, sim->now);
}

static int64_t heartbeat_us(const struct sim *sim)
{
    return cluster_config(sim->cluster)->node_settings->heartbeat_seconds * G_TIME_SPAN_SECOND;
}

uint64_t sim_uptime(const struct sim *sim)
{
    return 1 + (uint64_t)(sim->true_us / G_USEC_PER_SEC);
}

static NodeLoad load_of(const struct sim *sim)
{
    NodeLoad load = NODE_LOAD__INIT;
    load.uptime_seconds = sim_uptime(sim);
    return load;
}

static void heartbeat_send(struct sim *sim, const struct sim_agent *agent)
{
    NodeLoad load = load_of(sim);
    cluster_node_heard(sim->cluster, agent->name, &load);
}

void sim_sleep(struct sim *sim, int seconds)
{
    /* The core runs only when it asked to, so that a timer that it forgot to ask for is missed. */
    sim_settle(sim);
    for (int64_t left = seconds * (int64_t)G_USEC_PER_SEC, step; left; left -= step) {
        step = MIN(left, heartbeat_us(sim));
        step = sim->wait_us < 0 ? step : MIN(sim->wait_us, step);
        sim_time_pass(sim, step);
        for (int i = 0; i < sim->node_count; i++)
            if (sim->agents[i].connected)
                heartbeat_send(sim, &sim->agents[i]);
        if (sim->wait_us > 0 && (sim->wait_us -= step) == 0)
            sim_settle(sim);
    }
}

void sim_pause(struct sim *sim, int seconds)
{
    time_pass(sim, seconds * G_TIME_SPAN_SECOND);
    cluster_time_set(sim->cluster, sim->now);
    sim_round(sim);
}

void sim_clock_step(struct sim *sim, int64_t seconds)
{
    sim->now.wall_us += seconds * G_USEC_PER_SEC;
    cluster_time_set(sim->cluster, sim->now);
    sim_round(sim);
}

void sim_takeover(struct sim *sim, int gap_seconds, int64_t skew_seconds)
{
    time_pass(sim, gap_seconds * G_TIME_SPAN_SECOND);
    sim->now.wall_us += skew_seconds * G_USEC_PER_SEC;
    sim->now.boot_us = 0;
    g_snprintf(sim->boot_id, sizeof(sim->boot_id), "%" PRIu64, sim->epoch);
    sim_restart(sim);
}

static void welcome_take(const struct sim *sim, struct sim_agent *agent)
{
    Welcome welcome = WELCOME__INIT;
    welcome.generation = GENERATION;
    welcome.epoch = sim->epoch;
    enum welcome_decision decision = welcome_decision(fencing_token_of(agent), &welcome);
    g_assert_cmpint(decision, !=, WELCOME_REFUSE);
    if (decision == WELCOME_PURGE)
        g_ptr_array_set_size(agent->attempts, 0);
    agent->generation = welcome.generation;
    agent->epoch = welcome.epoch;

    welcome.epoch--;
    g_assert_cmpint(welcome_decision(fencing_token_of(agent), &welcome), ==, WELCOME_REFUSE);
}

/* Caller frees. */
static Registration *registration_of(const struct sim *sim, struct sim_agent *agent)
{
    g_autoptr(GPtrArray) running = g_ptr_array_new_with_free_func(message_free);
    g_autoptr(GPtrArray) ended = g_ptr_array_new();
    for (guint i = 0; i < agent->attempts->len; i++) {
        const struct sim_attempt *attempt = g_ptr_array_index(agent->attempts, i);
        if (attempt->ending)
            g_ptr_array_add(ended, attempt->ending);
        else
            g_ptr_array_add(running, attempt_id_new(attempt));
    }
    Registration registration = REGISTRATION__INIT;
    NodeLoad load = load_of(sim);
    g_autofree char *boot_id = g_strdup_printf("%" PRIu64, agent->incarnation);
    registration.node = agent->name;
    registration.load = &load;
    registration.boot_id = boot_id;
    registration.hardware = &agent->hardware;
    registration.incarnation = agent->incarnation;
    registration.generation = agent->generation;
    registration.single_user = agent->single_user;
    registration.uid = ADA;
    registration.mpi_kinds = (char *[]){ "pmi2", "pmix" };
    registration.n_mpi_kinds = agent == sim->agents ? 1 : 2; /* n1 lacks PMIx. */
    registration.running = (AttemptId **)running->pdata;
    registration.n_running = running->len;
    registration.ended = (Ending **)ended->pdata;
    registration.n_ended = ended->len;
    return message_copy(&registration);
}

bool sim_proves_loss(const struct sim *sim, struct sim_agent *agent, const struct cluster *core,
                     uint64_t generation)
{
    AUTO_MESSAGE Registration *registration = registration_of(sim, agent);
    AUTO_MESSAGE StoreLoss *loss = message_new(&store_loss__descriptor);
    StoreMark own = STORE_MARK__INIT;
    own.generation = generation;
    return loss_find_in_node(core, &own, false, registration, loss);
}

void sim_connect(struct sim *sim, struct sim_agent *agent)
{
    /* The store is whole, so no history may make a node say otherwise. */
    if (agent->generation == GENERATION)
        g_assert_false(sim_proves_loss(sim, agent, sim->cluster, GENERATION));
    AUTO_MESSAGE Registration *registration = registration_of(sim, agent);
    g_assert_cmpstr(cluster_node_register(sim->cluster, registration, NULL), ==, agent->name);
    welcome_take(sim, agent);
    agent->connected = agent->is_arriving = true;
    sim_step_endings_repeat(agent);
}

void sim_connect_all(struct sim *sim)
{
    for (int i = 0; i < sim->node_count; i++)
        if (!sim->agents[i].connected)
            sim_connect(sim, &sim->agents[i]);
    sim_settle(sim);
}

void sim_disconnect(struct sim *sim, struct sim_agent *agent)
{
    sim_cut(agent);
    cluster_node_disconnect(sim->cluster, agent->name);
    sim_round(sim);
}

/* As a new agent goes through its spool. A running shepherd holds its mark's lock. */
static void marks_recover(struct sim_agent *agent, bool rebooted)
{
    for (guint i = agent->attempts->len; i-- > 0;) {
        const struct sim_attempt *attempt = g_ptr_array_index(agent->attempts, i);
        bool is_locked = !rebooted && !attempt->is_only_marked && !attempt->ending;
        enum job_dir_decision decision = job_dir_decision(
            (struct job_dir_state){ is_locked, attempt->ending != NULL, rebooted });
        if (decision == JOB_DIR_REMOVE ||
            (decision == JOB_DIR_REMOVE_UNSTARTED && attempt->is_only_marked))
            g_ptr_array_remove_index(agent->attempts, i);
        else
            g_assert_true(is_locked || attempt->ending);
    }
    agent->epoch = 0;
}

void sim_agent_crash(struct sim *sim, struct sim_agent *agent)
{
    const Order *order = g_queue_peek_head(&agent->orders);
    if (order && decision_of(agent, order) == DECISION_LAUNCH)
        attempt_add(agent, order->id)->is_only_marked = true;
    sim_disconnect(sim, agent);
    marks_recover(agent, false);
}

void sim_reboot(struct sim *sim, struct sim_agent *agent)
{
    orders_strand(agent);
    sim_disconnect(sim, agent);
    marks_recover(agent, true);
    for (guint i = 0; i < agent->attempts->len; i++)
        message_text_set(&((struct sim_attempt *)agent->attempts->pdata[i])->ending->unkillable,
                         NULL);
    agent->incarnation++;
}
