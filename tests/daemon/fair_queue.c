/* Users take turns, in a queue, for threads, and on a link that is behind. */
#include "daemon/fair_queue.h"

#include <sys/socket.h>

#include "controller/support/workers.h"
#include "daemon/channel.h"
#include "proto/agent.pb-c.h"
#include "proto/message.h"

enum { ADA, BOB, FLOOD = 50, LARGE_BYTES = 100000 };

/* A letter is an item, and names its user in either case. */
static void test_turns(void)
{
    static const char items[] = "aAaAbBcC";
    struct fair_queue queue = { 0 };
    struct fair_queue_entry places[sizeof(items)];
    for (size_t i = 0; items[i]; i++) {
        places[i] = (struct fair_queue_entry){ .bytes = 10 };
        fair_queue_push(&queue, g_ascii_tolower(items[i]), &places[i], (char *)&items[i]);
    }
    g_assert_true(fair_queue_leave(&queue, &places[6]));
    g_assert_false(fair_queue_leave(&queue, &places[6]));
    g_assert_cmpuint(fair_queue_bytes(&queue, 'a'), ==, 40);
    g_assert_cmpuint(fair_queue_bytes(&queue, 'c'), ==, 10);

    g_autoptr(GString) order = g_string_new(NULL);
    for (const char *item; (item = fair_queue_pop(&queue));)
        g_string_append_c(order, *item);
    g_assert_cmpstr(order->str, ==, "abCABaA");
    g_assert_true(fair_queue_is_empty(&queue));
}

static GAsyncQueue *begun, *permits;

static bool letter_work(void *letter, struct store *unused, GError **error)
{
    g_async_queue_push(begun, letter);
    return g_async_queue_pop(permits);
}

static void letter_done(void *letter, const GError *error)
{
    g_assert_no_error(error);
}

static void test_threads(void)
{
    static struct workers *workers; /* They last as long as the process. */
    struct event_base *loop = event_base_new();
    workers = workers_new(loop, 1, NULL, NULL);
    begun = g_async_queue_new();
    permits = g_async_queue_new();
    struct task *first = workers_run_for(workers, ADA, letter_work, letter_done, "a");
    g_assert_cmpstr(g_async_queue_pop(begun), ==, "a");
    g_assert_false(task_cancel(first));

    struct task *abandoned = workers_run_for(workers, ADA, letter_work, letter_done, "abandoned");
    for (int i = 0; i < 3; i++)
        workers_run_for(workers, ADA, letter_work, letter_done, "a");
    workers_run_for(workers, BOB, letter_work, letter_done, "b");
    g_assert_true(task_cancel(abandoned));
    for (const char *letter = "abaa"; *letter; letter++) {
        g_async_queue_push(permits, &workers);
        g_assert_cmpint(((const char *)g_async_queue_pop(begun))[0], ==, *letter);
    }
    g_async_queue_push(permits, &workers);
    while (workers_load(workers))
        event_base_loop(loop, EVLOOP_ONCE);
}

static void call_note(void *calls, const uint8_t *frame, size_t size)
{
    AUTO_MESSAGE RelayedReply *reply =
        message_unpack(&relayed_reply__descriptor, frame, size, NULL);
    g_array_append_val(calls, reply->call);
}

static void test_link(void)
{
    static const struct channel_handler handler = { .received = call_note };
    int ends[2];
    g_assert_cmpint(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), ==, 0);
    struct event_base *loop = event_base_new();
    g_autoptr(GArray) calls = g_array_new(false, false, sizeof(uint64_t));
    struct channel *sender = channel_new(loop, ends[0], &handler, NULL);
    struct channel *receiver = channel_new(loop, ends[1], &handler, calls);

    g_autofree uint8_t *bytes = g_malloc0(LARGE_BYTES);
    RelayedReply reply = RELAYED_REPLY__INIT;
    reply.reply = (ProtobufCBinaryData){ LARGE_BYTES, bytes };
    for (reply.call = 0; reply.call <= FLOOD; reply.call++)
        channel_send_for(sender, reply.call < FLOOD ? ADA : BOB, &reply);
    channel_send(sender, &reply);
    g_assert_cmpuint(channel_backlog(sender, BOB) / LARGE_BYTES, ==, 1);
    while (calls->len < FLOOD + 2)
        event_base_loop(loop, EVLOOP_ONCE);
    static const uint64_t first[] = { 0, FLOOD + 1, 1, FLOOD, 2, 3 };
    g_assert_cmpmem(calls->data, sizeof(first), first, sizeof(first));
    g_assert_cmpuint(channel_backlog(sender, ADA), ==, 0);

    channel_free(sender);
    channel_free(receiver);
    event_base_free(loop);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/fair-queue/turns", test_turns);
    g_test_add_func("/fair-queue/threads", test_threads);
    g_test_add_func("/fair-queue/link", test_link);
    return g_test_run();
}
