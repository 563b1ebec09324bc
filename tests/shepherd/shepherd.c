/* A real shepherd, with this test as its agent, so that a time limit can be a second or less. */
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "ipc/frame.h"
#include "node/cgroup/root.h"
#include "node/user.h"
#include "process/loop.h"
#include "proto/shepherd.pb-c.h"
#include "shepherd/job.h"

enum { HOUR = 3600 };

struct bench {
    char *folder;
    struct spool spool;
    struct cgroup *root;
    AttemptId id;
    pid_t shepherd;
    int socket;
};

static void bench_open(struct bench *bench, const void *unused)
{
    *bench = (struct bench){ .folder = g_dir_make_tmp(NULL, NULL), .id = ATTEMPT_ID__INIT };
    bench->id.job_id = 7;
    g_assert_true(spool_open(&bench->spool, bench->folder, NULL));
    bench->root = cgroup_root_prepare(bench->folder, NULL);
    g_assert_nonnull(bench->root);

    int ends[2];
    g_assert_cmpint(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), ==, 0);
    int mark = spool_job_dir_create(&bench->spool, &bench->id, NULL);
    g_assert_cmpint(mark, >=, 0);
    bench->shepherd = fork();
    if (bench->shepherd == 0) {
        close(ends[0]);
        g_assert_true(loop_prepare(NULL));
        job_shepherd(ends[1], &bench->spool, bench->root);
        _exit(0);
    }
    close(mark);
    close(ends[1]);
    bench->socket = ends[0];
}

static void bench_close(struct bench *bench, const void *unused)
{
    g_assert_true(spool_job_dir_remove(&bench->spool, &bench->id, NULL));
    close(bench->socket);
    int status;
    g_assert_cmpint(waitpid(bench->shepherd, &status, 0), ==, bench->shepherd);
    g_assert_cmpint(status, ==, 0);
    g_assert_true(cgroup_root_remove(bench->root, NULL));
    cgroup_free(bench->root);
    close(bench->spool.fd);
    char *command[] = { "rm", "-r", bench->folder, NULL };
    g_spawn_sync(NULL, command, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, NULL, NULL);
    g_free(bench->folder);
}

static Countdown countdown_of(uint32_t seconds_left, uint32_t grace_seconds)
{
    Countdown countdown = COUNTDOWN__INIT;
    countdown.seconds_left = seconds_left;
    countdown.grace_seconds = grace_seconds;
    return countdown;
}

static ProtobufCBinaryData job_pack(struct arena *arena)
{
    NodeAlloc alloc = NODE_ALLOC__INIT;
    alloc.cpus = alloc.tasks = 1;
    Run run = RUN__INIT;
    run.nodes = "n2";
    run.n_allocs = 1;
    run.allocs = (NodeAlloc *[]){ &alloc };
    Job job = JOB__INIT;
    job.id = 7;
    job.terms = &(Terms)TERMS__INIT;
    job.run = &run;
    return message_pack_in(&job, arena);
}

/* With no script, the node is not the job's first. */
static void assign(struct bench *bench, const char *script, Countdown countdown)
{
    g_autoptr(Arena) arena = arena_new();
    Details details = DETAILS__INIT;
    details.work_dir = bench->folder;
    details.output = "out";
    Payload payload = PAYLOAD__INIT;
    payload.script = (ProtobufCBinaryData){ script ? strlen(script) : 0, (uint8_t *)script };
    Launch launch = LAUNCH__INIT;
    launch.job = job_pack(arena);
    launch.details = message_pack_in(&details, arena);
    launch.payload = script ? &payload : NULL;
    launch.countdown = &countdown;

    NodeSettings settings = NODE_SETTINGS__INIT;
    settings.node = "n2";
    settings.size = &(Hardware)HARDWARE__INIT;
    settings.kill_wait_seconds = HOUR;
    Topology topology = TOPOLOGY__INIT;
    topology.hardware = settings.size;
    topology.n_cpus = 1;
    topology.cpus = (uint32_t[]){ 0 };
    AUTO_MESSAGE User *user = user_lookup(getuid(), getgid(), NULL);

    Assignment assignment = ASSIGNMENT__INIT;
    assignment.id = &bench->id;
    assignment.launch = &launch;
    assignment.user = user;
    assignment.settings = &settings;
    assignment.topology = &topology;
    g_assert_true(frame_send(bench->socket, &assignment, NULL));
}

static void order(struct bench *bench, Order__BodyCase kind, Countdown *countdown)
{
    Nothing nothing = NOTHING__INIT;
    Order order = ORDER__INIT;
    order.body_case = kind;
    if (countdown)
        order.countdown = countdown;
    else
        order.suspend = &nothing;
    ToShepherd message = TO_SHEPHERD__INIT;
    message.body_case = TO_SHEPHERD__BODY_ORDER;
    message.order = &order;
    g_assert_true(frame_send(bench->socket, &message, NULL));
}

static Ending *ending_await(struct bench *bench, Ending__Kind kind)
{
    AUTO_MESSAGE FromShepherd *message =
        frame_receive(bench->socket, &from_shepherd__descriptor, NULL, NULL);
    g_assert_nonnull(message);
    g_assert_cmpint(message->body_case, ==, FROM_SHEPHERD__BODY_ENDING);
    Ending *ending = message_copy(message->ending);
    g_assert_nonnull(ending);
    g_assert_cmpstr(ending->cause, ==, "");
    g_assert_cmpint(ending->kind, ==, kind);
    return ending;
}

static void test_limit_ends_job(struct bench *bench, const void *unused)
{
    assign(bench, "#!/bin/sh\nexec sleep 600\n", countdown_of(1, 0));
    AUTO_MESSAGE Ending *ending = ending_await(bench, ENDING__KIND__TIME_LIMIT);
    g_assert_cmpuint(ending->wait_status, ==, SIGTERM);

    g_autofree char *path = g_build_filename(bench->folder, "out", NULL);
    g_autofree char *output = NULL;
    g_assert_true(g_file_get_contents(path, &output, NULL, NULL));
    g_assert_true(g_regex_match_simple(
        "\\*\\*\\* JOB 7 ON n2 CANCELLED AT [-0-9T:]{19} DUE TO TIME LIMIT \\*\\*\\*$", output, 0,
        0));
}

static void test_grace_spares_job(struct bench *bench, const void *unused)
{
    assign(bench, "#!/bin/sh\nsleep 0.1; exit 3\n", countdown_of(0, HOUR));
    AUTO_MESSAGE Ending *ending = ending_await(bench, ENDING__KIND__EXITED);
    g_assert_cmpuint(ending->wait_status, ==, W_EXITCODE(3, 0));
}

static void test_other_nodes_keep_time(struct bench *bench, const void *unused)
{
    assign(bench, NULL, countdown_of(HOUR, 0));
    Countdown none_left = countdown_of(0, 0);
    order(bench, ORDER__BODY_COUNTDOWN, &none_left);
    message_free(ending_await(bench, ENDING__KIND__TIME_LIMIT));
}

static void test_only_a_new_limit_shortens(struct bench *bench, const void *unused)
{
    Countdown countdown = countdown_of(HOUR, 0);
    countdown.limit_minutes = 60;
    assign(bench, NULL, countdown);
    countdown.seconds_left = 0;
    order(bench, ORDER__BODY_COUNTDOWN, &countdown);
    g_assert_cmpint(poll(&(struct pollfd){ bench->socket, POLLIN }, 1, 300), ==, 0);
    countdown.limit_minutes = 1;
    order(bench, ORDER__BODY_COUNTDOWN, &countdown);
    message_free(ending_await(bench, ENDING__KIND__TIME_LIMIT));
}

static void test_suspension_stops_clock(struct bench *bench, const void *unused)
{
    assign(bench, "#!/bin/sh\nexec sleep 600\n", countdown_of(HOUR, 0));
    order(bench, ORDER__BODY_SUSPEND, NULL);
    Countdown none_left = countdown_of(0, 0);
    order(bench, ORDER__BODY_COUNTDOWN, &none_left);
    g_assert_cmpint(poll(&(struct pollfd){ bench->socket, POLLIN }, 1, 300), ==, 0);
    order(bench, ORDER__BODY_RESUME, NULL);
    message_free(ending_await(bench, ENDING__KIND__TIME_LIMIT));
}

static void bench_test_add(const char *path, void (*test)(struct bench *, const void *))
{
    g_test_add(path, struct bench, NULL, bench_open, test, bench_close);
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    bench_test_add("/shepherd/limit-ends-job", test_limit_ends_job);
    bench_test_add("/shepherd/grace-spares-job", test_grace_spares_job);
    bench_test_add("/shepherd/other-nodes-keep-time", test_other_nodes_keep_time);
    bench_test_add("/shepherd/only-a-new-limit-shortens", test_only_a_new_limit_shortens);
    bench_test_add("/shepherd/suspension-stops-clock", test_suspension_stops_clock);
    return g_test_run();
}
