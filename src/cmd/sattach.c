/* sattach: prints a running step's output from now until the step ends. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/fault.h"
#include "base/hostlist.h"
#include "cli/task_output.h"
#include "cli/tool.h"
#include "client/job_call.h"
#include "client/step_follower.h"
#include "cmd/commands.h"
#include "model/job.h"
#include "model/task_layout.h"
#include "submit/allocation.h"
#include "views/job_listing.h"

#define EVERY_TASK UINT32_MAX

struct sattach {
    uint32_t output_task, error_task;
    bool label, layout, quiet, verbose;

    struct step_follower *follower;
    struct task_output *output;
    int status;
};

#define AT(member) offsetof(struct sattach, member)
#define NO_INPUT "A step takes its input from its srun alone."

static const struct option_def options[] = {
    { "error-filter", 0, "TASK", NULL, option_set_count, AT(error_task),
      .help = "Show only this task's standard error." },
    { "input-filter", 0, "TASK", .support = SUPPORT_UNSUPPORTED, .help = NO_INPUT },
    { "label", 'l', NULL, NULL, option_set_flag, AT(label),
      .help = "Start each line with its task's number." },
    { "layout", 0, NULL, NULL, option_set_flag, AT(layout),
      .help = "Say which tasks run on each node, instead of attaching." },
    { "output-filter", 0, "TASK", NULL, option_set_count, AT(output_task),
      .help = "Show only this task's standard output, and without --error-filter its errors." },
    { "pty", .support = SUPPORT_UNSUPPORTED, .help = NO_INPUT },
    { "quiet", 'Q', NULL, NULL, option_set_flag, AT(quiet),
      .help = "Leave out the nodes' notices, such as that the step was cancelled." },
    { "verbose", 'v', NULL, NULL, option_set_flag, AT(verbose),
      .help = "Say when each task ends, and how." },
};

const struct option_table sattach_options = {
    .command = "sattach",
    .synopsis = "[OPTION...] JOB.STEP\n\nPrints a running step's output until the step ends.",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = EXIT_FAILURE,
    .has_short_help = true,
};

static bool layout_print(const Step *step, const struct task_layout *layout, GError **error)
{
    g_autoptr(GPtrArray) names = hostlist_parse(step->nodes, error);
    if (!names)
        return false;
    printf("Job step layout:\n\t%u tasks, %u nodes (%s)\n\n", layout->task_count,
           layout->node_count, step->nodes);
    for (uint32_t node = 0; node < MIN(layout->node_count, names->len); node++) {
        uint32_t count = task_layout_count(layout, node);
        printf("\tNode %u (%s), %u task(s): ", node, (char *)names->pdata[node], count);
        for (uint32_t i = 0; i < count; i++)
            printf("%u ", task_layout_ranks(layout, node)[i]);
        putchar('\n');
    }
    return true;
}

static void message_show(void *context, uint32_t node, const Upward *message)
{
    struct sattach *sattach = context;
    if (message->body_case == UPWARD__BODY_OUTPUT) {
        bool has_own_filter = message->output->is_error && sattach->error_task != EVERY_TASK;
        uint32_t wanted = has_own_filter ? sattach->error_task : sattach->output_task;
        if (wanted == EVERY_TASK || wanted == message->output->task)
            task_output_write(sattach->output, message->output);
    } else if (message->body_case == UPWARD__BODY_EXIT) {
        int status = wait_status_to_exit(message->exit->wait_status);
        sattach->status = MAX(sattach->status, status);
        if (sattach->verbose)
            task_output_say(sattach->output, "sattach: task %u ended with status %d",
                            message->exit->task, status);
    } else if (message->body_case == UPWARD__BODY_NOTICE && !sattach->quiet) {
        task_output_say(sattach->output, "%s", message->notice);
    }
    step_follower_hold(sattach->follower, task_output_is_full(sattach->output));
}

static void node_ended(void *context, uint32_t node, const char *failure)
{
    struct sattach *sattach = context;
    if (!failure)
        return;
    task_output_say(sattach->output, "sattach: error: %s: %s",
                    step_follower_node_name(sattach->follower, node), failure);
    sattach->status = MAX(sattach->status, EXIT_FAILURE);
}

static bool step_follow(struct sattach *sattach, const Step *step, uint32_t tasks, GError **error)
{
    g_autoptr(TaskOutput) output = sattach->output =
        task_output_new(STDOUT_FILENO, STDERR_FILENO, sattach->label ? tasks : 0, error);
    struct step_follower_config config = {
        step,
        STREAM_OBSERVER,
        .client_session = client_session_new_watcher(tool_client(), step),
        .received = message_show,
        .ended = node_ended,
        .context = sattach,
    };
    g_autoptr(StepFollower) follower = sattach->follower =
        output ? step_follower_new(tool_client(), &config, error) : NULL;
    if (!follower)
        return false;
    int failure = 0;
    while (!failure && !step_follower_is_over(follower)) {
        struct pollfd writer;
        task_output_prepare(output, &writer);
        if (!step_follower_poll(follower, &writer, error))
            return false;
        failure = task_output_advance(output, &writer);
        step_follower_hold(follower, task_output_is_full(output));
    }
    errno = failure ?: task_output_finish(output);
    return !errno || fault_set_errno(error, "cannot write the step's output");
}

static bool task_check(uint32_t task, const struct task_layout *layout, GError **error)
{
    return task == EVERY_TASK || task < layout->task_count ||
           fault_set(error, FAULT__CODE__BAD_INPUT, "there is no task %u: the step's last is %u",
                     task, layout->task_count - 1);
}

static bool sattach_run(struct sattach *sattach, char **operands, GError **error)
{
    g_autoptr(GPtrArray) refs = messages_new();
    if (*operands && !job_refs_parse(*operands, refs, error))
        return false;
    JobRef *ref = refs->len == 1 && !operands[1] ? refs->pdata[0] : NULL;
    if (!ref || !ref->has_step)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "name one step, as in 7.0");
    if (ref->step == STEP_BATCH)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "a batch script writes to its own file: see StdOut in scontrol show job");
    AUTO_MESSAGE Step *step = running_step_find(tool_client(), ref, error);
    g_autoptr(TaskLayout) layout = step ? task_layout_new(step, error) : NULL;
    if (!layout)
        return false;
    if (sattach->layout)
        return layout_print(step, layout, error);
    return task_check(sattach->output_task, layout, error) &&
           task_check(sattach->error_task, layout, error) &&
           step_follow(sattach, step, layout->task_count, error);
}

int sattach_main(int argc, char **argv)
{
    struct sattach sattach = { EVERY_TASK, EVERY_TASK };
    int first_operand = options_parse(&sattach_options, argc, argv, &sattach);
    g_autoptr(GError) error = NULL;
    if (sattach_run(&sattach, argv + first_operand, &error))
        return sattach.status;
    if (fault_code(error) == FAULT__CODE__BAD_INPUT || fault_code(error) == FAULT__CODE__SYSTEM)
        tool_error("%s", error->message);
    else
        tool_fault("sattach: error: Could not get job step info: ", error);
    return failure_status();
}
