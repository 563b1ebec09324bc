#include "agent/condition.h"

#include "agent/host.h"
#include "agent/net/background.h"
#include "node/topology.h"
#include "process/probe.h"

/* The kernel announces neither a change of the effective cpuset nor a memory error. */
enum { CHECK_SECONDS = 2 };

struct condition {
    const struct runtime *runtime;
    struct uplink *uplink;
    struct event *timer;
    uint64_t tmp_disk_mib;
    GBytes *reported; /* The last NodeCondition that was sent. */
};

/* Work that may hang, and so is done off the loop. */
struct background_task {
    struct condition *condition;
    char *subject; /* A directory to measure, or a command to run. */
    uint32_t seconds;
    uint64_t disk_mib;
    GError *error;
};

static ProtobufCBinaryData lost_cpus_find(const struct runtime *runtime)
{
    g_autoptr(Bitmap) allowed = cgroup_effective_cpus(runtime->cgroups, NULL);
    g_autoptr(Bitmap) lost =
        allowed ? topology_lost_ids(runtime->topology, runtime->settings->size, allowed) : NULL;
    return lost && bitmap_count(lost) ? bitmap_pack(lost) : (ProtobufCBinaryData){ 0 };
}

static void condition_report(struct condition *condition, const char *reboot_failure)
{
    if (!condition->runtime->settings)
        return;
    AUTO_MESSAGE NodeCondition *now = message_new(&node_condition__descriptor);
    now->lost_cpus = lost_cpus_find(condition->runtime);
    now->tmp_disk_mib = condition->tmp_disk_mib;
    now->corrected_memory_errors = host_memory_errors("ce_count");
    now->uncorrected_memory_errors = host_memory_errors("ue_count");
    message_text_set(&now->reboot_failure, reboot_failure);
    g_autoptr(GBytes) packed = message_pack(now);
    if (condition->reported && g_bytes_equal(condition->reported, packed))
        return;
    uplink_send(condition->uplink, FROM_AGENT_OF(CONDITION, .condition = now));
    g_clear_pointer(&condition->reported, g_bytes_unref);
    condition->reported = g_steal_pointer(&packed);
}

void condition_check(struct condition *condition)
{
    condition_report(condition, NULL);
}

static void check_due(evutil_socket_t unused, short what, void *condition)
{
    condition_check(condition);
}

struct condition *condition_new(const struct runtime *runtime, struct uplink *uplink)
{
    struct condition *condition = g_new(struct condition, 1);
    *condition = (struct condition){
        .runtime = runtime,
        .uplink = uplink,
        .timer = event_new(runtime->loop, -1, EV_PERSIST, check_due, condition),
    };
    event_add(condition->timer, &(struct timeval){ .tv_sec = CHECK_SECONDS });
    return condition;
}

static void background_task_free(struct background_task *background_task)
{
    g_clear_error(&background_task->error);
    g_free(background_task->subject);
    g_free(background_task);
}

static void background_task_run(struct condition *condition, const char *subject,
                                background_step *work, background_step *done)
{
    struct background_task *background_task = g_new(struct background_task, 1);
    *background_task = (struct background_task){ condition, g_strdup(subject),
                                                 condition->runtime->settings->reboot_seconds };
    if (!background_run(condition->runtime->loop, work, done, background_task,
                        &background_task->error))
        done(background_task);
}

static void disk_measure(void *context)
{
    struct background_task *background_task = context;
    background_task->disk_mib = host_disk_mib(background_task->subject);
}

static void disk_measured(void *context)
{
    struct background_task *background_task = context;
    background_task->condition->tmp_disk_mib = background_task->disk_mib;
    condition_check(background_task->condition);
    background_task_free(background_task);
}

void condition_announce(struct condition *condition)
{
    g_clear_pointer(&condition->reported, g_bytes_unref);
    condition_check(condition);
    background_task_run(condition, condition->runtime->settings->tmp_dir, disk_measure,
                        disk_measured);
}

static void reboot_run(void *context)
{
    struct background_task *background_task = context;
    g_auto(GStrv) words = NULL;
    g_autoptr(GByteArray) output = g_byte_array_new();
    if (g_shell_parse_argv(background_task->subject, NULL, &words, &background_task->error))
        probe_run(words, background_task->seconds, output, &background_task->error);
}

static void reboot_ran(void *context)
{
    struct background_task *background_task = context;
    if (background_task->error) {
        g_warning("RebootProgram: %s", background_task->error->message);
        condition_report(background_task->condition, background_task->error->message);
    }
    background_task_free(background_task);
}

void condition_reboot(struct condition *condition)
{
    const char *command = condition->runtime->settings->reboot_program;
    g_message("rebooting with %s", command);
    background_task_run(condition, command, reboot_run, reboot_ran);
}
