/* What comes from other processes: frames, packed messages and PMI. */
#include <sys/socket.h>

#include "base/fd.h"
#include "fuzz.h"
#include "helpers/pmi/server.h"
#include "ipc/frame.h"
#include "ipc/wire.h"
#include "proto/agent.pb-c.h"
#include "proto/unpack_fast.h"

enum { RANKS = 2, SOCKET_BYTES = 16384 };

/* A socket from which these bytes can be read, and then the end of the stream. */
static int socket_fill(const char *bytes, size_t size)
{
    int ends[2];
    g_assert_cmpint(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), ==, 0);
    AUTO_FD int writer = ends[1];
    size = MIN(size, SOCKET_BYTES);
    g_assert_cmpint(send(writer, bytes, size, 0), ==, size);
    return ends[0];
}

static void stream_frame_check(void *unused, StreamFrame *frame)
{
    g_assert_true(protobuf_c_message_check(&frame->base));
}

static void frames_take(const char *bytes, size_t size)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Arena) arena = arena_new();
    AUTO_FD int socket = socket_fill(bytes, size);
    for (void *request; verdict_check(
             (request = frame_receive(socket, &request__descriptor, arena, &error)) != NULL,
             &error);)
        message_free(message_copy(request));

    struct wire *wire = wire_new(socket_fill(bytes, size));
    while (wire_read(wire, stream_frame_check, NULL))
        continue;
    wire_free(wire);
}

/* Whatever is unpacked is a whole message, which protobuf-c reads back the same. */
static void records_take(const char *bytes, size_t size)
{
    static const ProtobufCMessageDescriptor *const types[] = {
        &job__descriptor,  &shape__descriptor, &details__descriptor,
        &step__descriptor, &reply__descriptor,
    };
    g_autoptr(GBytes) exact = g_bytes_new(bytes, size); /* So that ASan sees one byte too many. */
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        g_autoptr(Arena) arena = arena_new();
        const void *message = message_unpack_fast(types[i], binary_borrow(exact), arena);
        if (!message)
            continue;
        g_assert_true(protobuf_c_message_check(message));
        g_autoptr(GBytes) packed = message_pack(message);
        g_autoptr(GBytes) again = message_pack(message_unpack_bytes(types[i], packed, arena));
        g_assert_true(g_bytes_equal(packed, again));
    }
}

static void reply_check(void *unused, uint32_t local_rank, const GString *message)
{
    g_assert_cmpuint(local_rank, <, RANKS);
    g_assert_cmpuint(message->len, >, 0);
}

static void fence_keep(void *fences, const MpiReport *report)
{
    if (report->body_case == MPI_REPORT__BODY_FENCE)
        g_queue_push_tail(fences, message_copy(report->fence));
}

/* The ranks of one node speak by turns, each up to the next NUL. */
static void pmi_take(const char *bytes, size_t size)
{
    NodeAlloc alloc = NODE_ALLOC__INIT;
    alloc.tasks = RANKS;
    Step step = STEP__INIT;
    step.allocs = &(NodeAlloc *){ &alloc };
    step.n_allocs = 1;
    g_autofree struct task_layout *layout = task_layout_new(&step, NULL);
    const struct mpi_host host = { &(MpiSetup)MPI_SETUP__INIT, layout, "kvs" };
    GQueue fences = G_QUEUE_INIT;
    g_autoptr(PmiServer) server =
        pmi_server_new(&host, (struct pmi_handler){ reply_check, fence_keep, &fences });
    for (size_t at = 0, turn = 0; at < size; at += strlen(bytes + at) + 1) {
        pmi_server_receive(server, turn++ % RANKS, bytes + at, strlen(bytes + at));
        for (Fence *fence; (fence = g_queue_pop_head(&fences)); message_free(fence))
            pmi_server_fence_take(server, fence);
    }
}

#define INIT_1 "cmd=init pmi_version=1 pmi_subversion=1\n"
#define INIT_2 "cmd=init pmi_version=2 pmi_subversion=0\n13    cmd=fullinit;"

const struct fuzzer wire_fuzzers[] = {
    { "frames",
      frames_take,
      { SEED("\0\0\0\2\x12\0\0\0\0\x09\x0a\1c\x2a\4\x0a\2\x10\7"), SEED("\0\0\0\4\x08\1\x1a\0"),
        SEED("\xff\xff\xff\xff") } },
    { "records",
      records_take,
      { SEED("\x08\7\x10\xff\1\xfa\x7f\2hi"), SEED("\x1a\1a\x1a\0\x42\6\x0a\2\x08\7\x12\0") } },
    { "pmi",
      pmi_take,
      { SEED(INIT_1 "cmd=get_maxes\ncmd=put kvsname=kvs key=a value=b\ncmd=barrier_in\n\0" INIT_1
                    "cmd=barrier_in\n\0cmd=get kvsname=kvs key=a\ncmd=finalize\n\0"
                    "mcmd=spawn\nnprocs=1\nendcmd\ncmd=abort exitcode=3\n"),
        SEED(INIT_2 "29    cmd=kvs-put;key=a;value=b;;c;14    cmd=kvs-fence;\0" INIT_2
                    "14    cmd=kvs-fence;\0"
                    "37    cmd=info-getnodeattr;key=k;wait=TRUE;\0"
                    "35    cmd=info-putnodeattr;key=k;value=v;18    cmd=kvs-get;key=a;") } },
    { NULL },
};
