/* The file travels as the input of a step that runs drover-copy. */
#include "submit/broadcast.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/fault.h"
#include "base/fd.h"
#include "base/names.h"
#include "cli/tool.h"
#include "client/step_follower.h"
#include "proto/message.h"
#include "submit/shared_libraries.h"
#include "views/job_listing.h"

enum { MIN_TIMEOUT_SECONDS = 60, NS_PER_SECOND = 1000000000, EXIT_NOT_STARTED = 255 };

struct source {
    const char *path;
    const char *program; /* The one that needs it, if it is a library. */
    int fd;
    struct stat status;
};

enum stage { NODE_STARTING, NODE_READY, NODE_COPIED, NODE_FAILED };

struct transfer {
    const struct broadcast *chosen;
    const struct source *source;
    struct step_follower *follower;
    enum stage *stages; /* By node. */
    size_t starting;    /* Nodes that have yet to say whether they can take the file. */
    uint64_t unsent;
    bool all_sent;
    bool failed;
};

static void stage_set(struct transfer *transfer, uint32_t node, enum stage stage)
{
    transfer->starting -= transfer->stages[node] == NODE_STARTING;
    transfer->stages[node] = stage;
}

/* Only a node's first error is printed, since the rest follow from it. */
static void node_fail(struct transfer *transfer, uint32_t node, const char *cause)
{
    if (transfer->stages[node] == NODE_FAILED)
        return;
    tool_error("%s: %s", step_follower_node_name(transfer->follower, node), cause);
    stage_set(transfer, node, NODE_FAILED);
    transfer->failed = true;
}

static void message_take(void *context, uint32_t node, const Upward *message)
{
    struct transfer *transfer = context;
    if (message->body_case == UPWARD__BODY_OUTPUT && message->output->is_error) {
        ProtobufCBinaryData said = message->output->data;
        g_autofree char *cause = g_strndup(said.len ? (char *)said.data : "", said.len);
        node_fail(transfer, node, g_strchomp(cause));
    } else if (message->body_case == UPWARD__BODY_OUTPUT) {
        stage_set(transfer, node, NODE_READY);
    } else if (message->body_case == UPWARD__BODY_EXIT && !message->exit->wait_status) {
        stage_set(transfer, node, NODE_COPIED);
    } else if (message->body_case == UPWARD__BODY_EXIT && *message->exit->cause) {
        node_fail(transfer, node, message->exit->cause);
    }
}

static void node_ended(void *context, uint32_t node, const char *failure)
{
    struct transfer *transfer = context;
    if (transfer->stages[node] != NODE_COPIED)
        node_fail(transfer, node, failure ?: "the copy was stopped before it was complete");
    else if (transfer->chosen->verbose)
        tool_say("%s has the file", step_follower_node_name(transfer->follower, node));
}

/* The last block is empty. If the file has shrunk it comes early, and the nodes refuse the copy. */
static bool blocks_send(struct transfer *transfer, GError **error)
{
    static uint8_t block[STREAM_INPUT_BYTES];
    while (!transfer->starting && !transfer->all_sent &&
           step_follower_has_room(transfer->follower)) {
        ssize_t size = read(transfer->source->fd, block, MIN(sizeof(block), transfer->unsent));
        if (size < 0)
            return fault_set_errno(error, "cannot read %s", transfer->source->path);
        Downward message = DOWNWARD__INIT;
        message.body_case = DOWNWARD__BODY_INPUT;
        message.input = (ProtobufCBinaryData){ (size_t)size, block };
        step_follower_send(transfer->follower, &message);
        transfer->unsent -= (uint64_t)size;
        transfer->all_sent = size == 0;
    }
    return true;
}

static int file_send(const struct broadcast *chosen, const struct source *source,
                     const SessionUpdate *created, struct client_session *client_session)
{
    const Step *step = created->step;
    g_autofree enum stage *stages = g_new0(enum stage, step->n_allocs);
    struct transfer transfer = {
        chosen,
        source,
        .stages = stages,
        .starting = step->n_allocs,
        .unsent = (uint64_t)source->status.st_size,
    };
    struct step_follower_config config = {
        step,
        STREAM_OWNER,
        .client_session = client_session,
        .timeout_seconds =
            chosen->timeout ?: MAX(node_connect_timeout_seconds(created), MIN_TIMEOUT_SECONDS),
        .reports_unreachable = true,
        .received = message_take,
        .ended = node_ended,
        .context = &transfer,
    };
    g_autoptr(GError) error = NULL;
    g_autoptr(StepFollower) follower = transfer.follower =
        step_follower_new(tool_client(), &config, &error);
    while (!error && !step_follower_is_over(follower))
        if (blocks_send(&transfer, &error))
            step_follower_poll(follower, NULL, &error);
    if (error)
        tool_error("%s", error->message);
    return error || transfer.failed ? EXIT_FAILURE : EXIT_SUCCESS;
}

static char *timestamp_format(struct timespec when)
{
    int64_t seconds = CLAMP(when.tv_sec, INT64_MIN / NS_PER_SECOND, INT64_MAX / NS_PER_SECOND - 1);
    return g_strdup_printf("%" PRId64, seconds * NS_PER_SECOND + when.tv_nsec);
}

/* They are described in helpers/copy.c. */
static GPtrArray *helper_arguments(const struct broadcast *chosen, const struct source *source,
                                   const char *destination)
{
    g_autofree char *here = g_get_current_dir();
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(words, g_strdup("drover-copy"));
    g_ptr_array_add(words, g_path_is_absolute(destination)
                               ? g_strdup(destination)
                               : g_build_filename(here, destination, NULL));
    g_ptr_array_add(words, g_path_get_basename(source->program ?: source->path));
    g_ptr_array_add(words, g_strdup_printf("%jd", (intmax_t)source->status.st_size));
    g_ptr_array_add(words, g_strdup_printf("%u", source->status.st_mode & ACCESSPERMS));
    g_ptr_array_add(words, source->program ? g_strconcat("library=", basename(source->path), NULL)
                                           : g_strdup(chosen->force ? "replace" : "keep"));
    if (chosen->preserve) {
        g_ptr_array_add(words, timestamp_format(source->status.st_atim));
        g_ptr_array_add(words, timestamp_format(source->status.st_mtim));
    }
    return words;
}

static SessionUpdate *copy_step_create(const struct broadcast *chosen, JobRef job,
                                       const GPtrArray *arguments,
                                       struct client_session **client_session, GError **error)
{
    AUTO_MESSAGE Step *named = job.has_step ? running_step_find(tool_client(), &job, error) : NULL;
    if (job.has_step && !named)
        return NULL;
    job.has_step = false;
    Shape shape = SHAPE__INIT;
    shape.required_nodes = (char *)chosen->nodes ?: named ? named->nodes : "";

    TaskProgram program = TASK_PROGRAM__INIT;
    program.arguments = (char **)arguments->pdata;
    program.n_arguments = arguments->len;
    TaskSetup setup = TASK_SETUP__INIT;
    setup.programs = (TaskProgram *[]){ &program };
    setup.n_programs = 1;
    setup.work_dir = "/";
    g_autoptr(GBytes) packed = message_pack(&setup);
    Payload payload = PAYLOAD__INIT;
    payload.script = binary_borrow(packed);

    StepCreate create = STEP_CREATE__INIT;
    create.job = &job;
    create.kind = STEP__KIND__COPY;
    create.name = "sbcast";
    create.mpi = "none";
    create.shape = &shape;
    create.payload = &payload;
    return step_create(tool_client(), &create, tool_step_wait_report, &(bool){ true },
                       client_session, error);
}

/* A pipe is opened without waiting for its writer, only to be refused. */
static bool source_open(struct source *source, GError **error)
{
    source->fd = open(source->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (source->fd < 0 || fstat(source->fd, &source->status) < 0)
        return fault_set_errno(error, "cannot open %s", source->path);
    return S_ISREG(source->status.st_mode) ||
           fault_set(error, FAULT__CODE__BAD_INPUT, "%s is not a plain file", source->path);
}

static int file_broadcast(const struct broadcast *chosen, const JobRef *job, struct source source,
                          const char *destination)
{
    g_autoptr(GError) error = NULL;
    bool is_open = source_open(&source, &error);
    G_GNUC_UNUSED AUTO_FD int fd = source.fd;
    if (!is_open) {
        tool_error("%s", error->message);
        return EXIT_NOT_STARTED;
    }
    g_autoptr(GPtrArray) arguments = helper_arguments(chosen, &source, destination);
    struct client_session *client_session = NULL;
    AUTO_MESSAGE SessionUpdate *created =
        copy_step_create(chosen, *job, arguments, &client_session, &error);
    if (created)
        return file_send(chosen, &source, created, client_session);
    g_autofree char *prefix =
        g_strdup_printf("%s: error: Slurm job %" PRIu64 " lookup error: ", tool_name(), job->id);
    tool_fault(prefix, error);
    return EXIT_NOT_STARTED;
}

int broadcast_run(const struct broadcast *chosen, const JobRef *job, const char *path,
                  const char *destination)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) libraries =
        chosen->sends_libraries ? shared_libraries_find(path, chosen->excluded, &error) : NULL;
    if (error) {
        tool_error("%s", error->message);
        return EXIT_NOT_STARTED;
    }
    int status = file_broadcast(chosen, job, (struct source){ path }, destination);
    for (guint i = 0; status == EXIT_SUCCESS && libraries && i < libraries->len; i++)
        status =
            file_broadcast(chosen, job, (struct source){ libraries->pdata[i], path }, destination);
    return status;
}

bool broadcast_set_libraries(void *target, const struct option_def *option, const char *value,
                             GError **error)
{
    bool *sends = option_member(target, option);
    *sends = !value || !*value || names_contain("yes,y,1,true", value);
    return *sends || names_contain("no,n,0,false", value) ||
           fault_set(error, FAULT__CODE__BAD_INPUT, "\"%.80s\" is not yes or no", value);
}
