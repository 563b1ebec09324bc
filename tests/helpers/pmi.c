#include "cmd/srun/fence_hub.h"
#include "helpers/pmi/greeting.h"
#include "helpers/pmi/mapping.h"
#include "helpers/pmi/server.h"
#include "helpers/pmi/wire.h"
#include "proto/message.h"

enum { NODES = 2, EACH = 2 };

/* Four ranks, in blocks on two nodes, whose servers meet at a real hub. */
struct world {
    struct node {
        struct world *world;
        MpiSetup setup;
        struct mpi_host host;
        struct pmi_server *server;
    } nodes[NODES];
    struct task_layout *layout;
    struct fence_hub *hub;
    GString *heard[NODES * EACH];
    GString *reports;
};

static struct task_layout *layout_make(uint32_t node_count, uint32_t each, const char *distribution)
{
    NodeAlloc alloc = NODE_ALLOC__INIT;
    alloc.tasks = each;
    g_autofree NodeAlloc **allocs = g_new(NodeAlloc *, node_count);
    for (uint32_t i = 0; i < node_count; i++)
        allocs[i] = &alloc;
    Step step = STEP__INIT;
    step.allocs = allocs;
    step.n_allocs = node_count;
    step.distribution = (char *)distribution;
    return task_layout_new(&step, NULL);
}

static void reply_keep(void *context, uint32_t local_rank, const GString *message)
{
    const struct node *node = context;
    g_string_append(node->world->heard[node->setup.node * EACH + local_rank], message->str);
}

static void report_keep(void *context, const MpiReport *report)
{
    const struct node *node = context;
    GString *reports = node->world->reports;
    if (report->body_case == MPI_REPORT__BODY_FENCE)
        g_assert_true(fence_hub_add(node->world->hub, node->setup.node, report->fence, NULL));
    else if (report->body_case == MPI_REPORT__BODY_ABORT)
        g_string_append_printf(reports, "%u aborted with %d: %s\n", report->abort->task,
                               report->abort->code, report->abort->message);
    else if (report->body_case == MPI_REPORT__BODY_JOINED)
        g_string_append_printf(reports, "%u joined\n", report->joined);
    else
        g_string_append_printf(reports, "%u finalized\n", report->finalized);
}

static void fence_spread(void *context, const Fence *whole)
{
    const struct world *world = context;
    for (size_t i = 0; i < NODES; i++)
        pmi_server_fence_take(world->nodes[i].server, whole);
}

static void world_open(struct world *world, const void *unused)
{
    world->layout = layout_make(NODES, EACH, "block");
    world->hub = fence_hub_new(NODES, fence_spread, world);
    world->reports = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(world->heard); i++)
        world->heard[i] = g_string_new(NULL);
    for (uint32_t i = 0; i < NODES; i++) {
        struct node *node = &world->nodes[i];
        *node = (struct node){ world, { .node = i }, { &node->setup, world->layout, "kvs" } };
        node->server =
            pmi_server_new(&node->host, (struct pmi_handler){ reply_keep, report_keep, node });
    }
}

static void world_close(struct world *world, const void *unused)
{
    for (size_t i = 0; i < NODES; i++)
        pmi_server_free(world->nodes[i].server);
    for (size_t i = 0; i < G_N_ELEMENTS(world->heard); i++)
        g_string_free(world->heard[i], true);
    g_string_free(world->reports, true);
    fence_hub_free(world->hub);
    g_free(world->layout);
}

/* Sends the request a byte at a time, and checks all that the rank has heard since last time. */
static void say(struct world *world, uint32_t rank, const char *request, const char *reply)
{
    for (; *request; request++)
        pmi_server_receive(world->nodes[rank / EACH].server, rank % EACH, request, 1);
    g_assert_cmpstr(world->heard[rank]->str, ==, reply);
    g_string_truncate(world->heard[rank], 0);
}

static char *framed(const char *body)
{
    return *body ? g_strdup_printf("%-6zu%s", strlen(body), body) : g_strdup("");
}

static void say2(struct world *world, uint32_t rank, const char *request, const char *reply)
{
    g_autofree char *framed_request = framed(request);
    g_autofree char *framed_reply = framed(reply);
    say(world, rank, framed_request, framed_reply);
}

static void second_version_choose(struct world *world, uint32_t rank)
{
    say(world, rank, "cmd=init pmi_version=2 pmi_subversion=0\n",
        "cmd=response_to_init rc=0 pmi_version=2 pmi_subversion=0\n");
}

static void test_first_session(struct world *world, const void *unused)
{
    say(world, 2, "cmd=init pmi_version=1 pmi_subversion=1\n",
        "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1\n");
    say(world, 2, "cmd=get_my_kvsname\n", "cmd=my_kvsname rc=0 kvsname=kvs\n");
    say(world, 2, "cmd=get_universe_size\n", "cmd=universe_size rc=0 size=4\n");
    say(world, 2, "cmd=get kvsname=kvs key=PMI_process_mapping\n",
        "cmd=get_result rc=0 value=(vector,(0,2,2))\n");
    say(world, 2, "cmd=put key=k\n", "cmd=put_result rc=-1 msg=the_request_has_no_value\n");
    say(world, 2, "cmd=finalize\n", "cmd=finalize_ack rc=0\n");
    g_assert_cmpstr(world->reports->str, ==, "2 joined\n2 finalized\n");
}

static void test_barrier(struct world *world, const void *unused)
{
    for (int round = 0; round < 2; round++) {
        g_autofree char *put = g_strdup_printf("cmd=put key=k%d value=a b=c\n", round);
        g_autofree char *get = g_strdup_printf("cmd=get key=k%d\n", round);
        say(world, 0, put, "cmd=put_result rc=0\n");
        say(world, 3, get, "cmd=get_result rc=-1 msg=key_not_found\n");
        for (uint32_t rank = 0; rank < 3; rank++)
            say(world, rank, "cmd=barrier_in\n", "");
        say(world, 2, "cmd=barrier_in\n",
            "cmd=barrier_out rc=-1 msg=the_rank_is_already_in_the_barrier\n");
        for (uint32_t rank = 4; rank-- > 0;)
            say(world, rank, rank == 3 ? "cmd=barrier_in\n" : "", "cmd=barrier_out rc=0\n");
        say(world, 3, get, "cmd=get_result rc=0 value=a b=c\n");
    }
}

static void test_names(struct world *world, const void *unused)
{
    say(world, 0, "cmd=publish_name service=my db port=p1\n", "cmd=publish_result rc=0\n");
    say(world, 2, "cmd=publish_name service=my db port=p2\n",
        "cmd=publish_result rc=-1 msg=the_name_is_already_published\n");
    say(world, 3, "cmd=lookup_name service=my db\n", "cmd=lookup_result rc=0 port=p1\n");
    say(world, 3, "cmd=unpublish_name service=my db\n", "cmd=unpublish_result rc=0\n");
    say(world, 1, "cmd=lookup_name service=my db\n",
        "cmd=lookup_result rc=-1 msg=name_not_found\n");
}

static void test_spawn_is_refused_once(struct world *world, const void *unused)
{
    say(world, 0, "mcmd=spawn\nnprocs=1\nexecname=a b\ntotspawns=2\nspawnssofar=1\nendcmd\n", "");
    say(world, 0, "mcmd=spawn\nnprocs=1\nexecname=c\ntotspawns=2\nspawnssofar=2\nendcmd\n",
        "cmd=spawn_result rc=-1 msg=a_step_cannot_spawn_processes:_use_mpiexec\n");
}

static void test_second_session(struct world *world, const void *unused)
{
    second_version_choose(world, 2);
    second_version_choose(world, 3);
    say2(world, 3, "cmd=fullinit;pmirank=3;threaded=FALSE;",
         "cmd=fullinit-response;rc=0;pmi-version=2;pmi-subversion=0;rank=3;size=4;appnum=0;"
         "debugged=FALSE;pmiverbose=FALSE;");
    say2(world, 3, "cmd=kvs-put;key=k;value=a;;b;", "cmd=kvs-put-response;rc=0;");
    say2(world, 2, "cmd=kvs-get;thrid=9;key=k;",
         "cmd=kvs-get-response;thrid=9;rc=0;found=TRUE;value=a;;b;");
    say2(world, 2, "cmd=info-getnodeattr;key=a;wait=FALSE;",
         "cmd=info-getnodeattr-response;rc=0;found=FALSE;");
    say2(world, 2, "cmd=info-getnodeattr;key=a;wait=TRUE;", "");
    say2(world, 3, "cmd=info-putnodeattr;key=a;value=1;", "cmd=info-putnodeattr-response;rc=0;");
    say2(world, 2, "", "cmd=info-getnodeattr-response;rc=0;found=TRUE;value=1;");
    say2(world, 2, "cmd=job-connect;",
         "cmd=job-connect-response;rc=-1;errmsg=Drover does not serve this command;");
}

static void test_aborts(struct world *world, const void *unused)
{
    say(world, 0, "cmd=abort exitcode=7\ncmd=get_appnum\n", "");
    say(world, 1, "hello\n", "");
    second_version_choose(world, 3);
    say2(world, 3, "cmd=abort;isworld=TRUE;msg=called MPI_Abort(comm=0x84, 9);", "");
    g_assert_cmpstr(world->reports->str, ==,
                    "0 aborted with 7: \n"
                    "1 aborted with 1: a PMI message has a key without a value\n"
                    "3 joined\n"
                    "3 aborted with 9: called MPI_Abort(comm=0x84, 9)\n");
}

static void test_bounds(void)
{
    g_autofree char *endless = g_strnfill(PMI_MAX_MESSAGE_BYTES, 'x');
    char **pairs = NULL;
    g_assert_cmpint(pmi_message_parse(PMI_1, endless, strlen(endless) - 1, &pairs, NULL), ==, 0);
    g_assert_cmpint(pmi_message_parse(PMI_1, endless, strlen(endless), &pairs, NULL), ==, -1);
    g_assert_cmpint(pmi_message_parse(PMI_1, "cmd=a\0b\n", 8, &pairs, NULL), ==, -1);
    static const char *const refused[] = { "999999", "-1    ", "      ", "0     ", "4     a=b;" };
    for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
        g_assert_cmpint(pmi_message_parse(PMI_2, refused[i], strlen(refused[i]), &pairs, NULL), ==,
                        -1);
    g_assert_null(pairs);
}

/* Whatever comes, the parser stays within it and yields whole pairs. */
static void test_any_bytes(void)
{
    static const char *const pieces[] = { "cmd=", "mcmd=", "value=",     "=",      " ", ";",
                                          ";;",   "\n",    "\nendcmd\n", "9     ", "a" };
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int round = 0; round < 50000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int count = g_rand_int_range(random, 1, 9); count > 0; count--)
            g_string_append(text, pieces[g_rand_int_range(random, 0, G_N_ELEMENTS(pieces))]);
        g_autofree char *exact = memcpy(g_malloc(text->len), text->str, text->len);
        g_auto(GStrv) pairs = NULL;
        ssize_t used = pmi_message_parse(round % 2 ? PMI_1 : PMI_2, exact, text->len, &pairs, NULL);
        g_assert_cmpint(used, <=, text->len);
        g_assert_true(used > 0 ? pairs[0] && g_strv_length(pairs) % 2 == 0 : !pairs);
    }
}

static void test_mappings(void)
{
    static const struct {
        uint32_t nodes;
        uint32_t each;
        const char *distribution;
        const char *mapping;
    } cases[] = {
        { 1, 4, "block", "(vector,(0,1,4))" },
        { 1000, 128, "block", "(vector,(0,1000,128))" },
        { 3, 2, "cyclic", "(vector,(0,3,1),(0,3,1))" },
        { 1000, 128, "cyclic", "(vector,(0,1000,1))" },
        { 2, 3, "plane=2", "(vector,(0,2,2),(0,2,1))" },
        { 2, 1001, "plane=2", NULL },
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(TaskLayout) layout =
            layout_make(cases[i].nodes, cases[i].each, cases[i].distribution);
        g_autofree char *mapping = pmi_mapping_format(layout);
        g_assert_cmpstr(mapping, ==, cases[i].mapping);
    }
}

static void world_test_add(const char *path, void (*test)(struct world *, const void *))
{
    g_test_add(path, struct world, NULL, world_open, test, world_close);
}

/* Feeds it a byte at a time. */
static enum pmi_greeting_state greet(const char *bytes, uint32_t *rank, GString *reply)
{
    g_autoptr(GString) unread = g_string_new(NULL);
    struct pmi_greeting greeting = { PMI_1, unread };
    enum pmi_greeting_state state = GREETING_PARTIAL;
    for (; *bytes && state == GREETING_PARTIAL; bytes++) {
        g_string_append_c(unread, *bytes);
        state = pmi_greeting_read(&greeting, reply);
    }
    *rank = greeting.rank;
    return state;
}

static void test_greetings(void)
{
    g_autoptr(GString) reply = g_string_new(NULL);
    uint32_t rank;
    g_assert_cmpint(greet("cmd=initack pmiid=31\n", &rank, reply), ==, GREETING_WHOLE);
    g_assert_cmpuint(rank, ==, 31);
    g_assert_cmpint(greet("cmd=initack pmiid=3", &rank, reply), ==, GREETING_PARTIAL);
    g_assert_cmpint(greet("cmd=initack pmiid=-1\n", &rank, reply), ==, GREETING_BAD);
    g_assert_cmpint(greet("GET / HTTP/1.0\n", &rank, reply), ==, GREETING_BAD);
    g_assert_cmpstr(reply->str, ==, "");
    g_assert_cmpint(greet("cmd=init pmi_version=2\n23    cmd=fullinit;pmirank=7;", &rank, reply),
                    ==, GREETING_WHOLE);
    g_assert_cmpuint(rank, ==, 7);
    g_assert_cmpstr(reply->str, ==, "cmd=response_to_init rc=0 pmi_version=2 pmi_subversion=0\n");
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    world_test_add("/pmi/first-session", test_first_session);
    world_test_add("/pmi/barrier", test_barrier);
    world_test_add("/pmi/names", test_names);
    world_test_add("/pmi/spawn-is-refused-once", test_spawn_is_refused_once);
    world_test_add("/pmi/second-session", test_second_session);
    world_test_add("/pmi/aborts", test_aborts);
    g_test_add_func("/pmi/bounds", test_bounds);
    g_test_add_func("/pmi/any-bytes", test_any_bytes);
    g_test_add_func("/pmi/mappings", test_mappings);
    g_test_add_func("/pmi/greetings", test_greetings);
    return g_test_run();
}
