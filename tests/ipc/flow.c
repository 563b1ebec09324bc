/* A sender and a receiver, joined by a path that is cut at any moment. */
#include "ipc/flow.h"

#include "base/input_limits.h"
#include "proto/message.h"

enum { SEEDS = 60, MOVES = 1500 };

struct path {
    GRand *random;
    struct sender sender;
    struct receiver receiver;
    GQueue packets;
    GQueue acks;
    GQueue expected[LANE_COUNT]; /* The messages that are sent and not yet consumed. */
};

static bool one_in(struct path *path, int chances)
{
    return g_rand_int_range(path->random, 0, chances) == 0;
}

/* Cut from one block of noise at random, so that no two long messages are alike. */
static GBytes *message_make(struct path *path, size_t size)
{
    enum { NOISE_BYTES = 3 * MAX_WINDOW_BYTES };
    static uint8_t noise[NOISE_BYTES];
    static bool is_made;
    for (uint32_t i = 0; !is_made && i < NOISE_BYTES; i++)
        noise[i] = (uint8_t)((i * i * 2654435761U + i) >> 13);
    is_made = true;
    return g_bytes_new_static(noise + g_rand_int_range(path->random, 0, NOISE_BYTES - (int)size),
                              size);
}

static void message_send(struct path *path, Packet__Lane lane, size_t size)
{
    GBytes *message = message_make(path, size);
    sender_push(&path->sender, lane, message);
    g_queue_push_tail(&path->expected[lane], message);
}

static size_t size_choose(struct path *path)
{
    if (one_in(path, 10))
        return (size_t)g_rand_int_range(path->random, 0, 3) * MAX_PACKET_BYTES;
    int limit = one_in(path, 40) ? 2 * MAX_WINDOW_BYTES : one_in(path, 3) ? 100000 : 50;
    return (size_t)g_rand_int_range(path->random, 0, limit);
}

static bool packet_leave(struct path *path)
{
    Packet packet;
    if (!sender_next(&path->sender, &packet))
        return false;
    g_assert_cmpuint(packet.body.len, <=, MAX_PACKET_BYTES);
    g_queue_push_tail(&path->packets, message_copy(&packet));
    return true;
}

static bool packet_arrive(struct path *path)
{
    AUTO_MESSAGE Packet *packet = g_queue_pop_head(&path->packets);
    if (packet)
        receiver_take(&path->receiver, packet);
    return packet != NULL;
}

static bool message_consume(struct path *path, Packet__Lane lane)
{
    GBytes *message = receiver_peek(&path->receiver, lane);
    if (!message)
        return false;
    g_autoptr(GBytes) expected = g_queue_pop_head(&path->expected[lane]);
    g_assert_nonnull(expected);
    g_assert_true(g_bytes_equal(message, expected));
    receiver_consume(&path->receiver, lane);
    return true;
}

static void ack_leave(struct path *path)
{
    Ack ack = receiver_acknowledge(&path->receiver);
    g_queue_push_tail(&path->acks, message_copy(&ack));
}

static bool ack_arrive(struct path *path)
{
    AUTO_MESSAGE Ack *ack = g_queue_pop_head(&path->acks);
    if (ack)
        sender_acknowledge(&path->sender, ack);
    return ack != NULL;
}

/* Some of what is on its way is lost, and the rest still arrives, ahead of its repetition. */
static void path_cut(struct path *path)
{
    GQueue *queues[] = { &path->packets, &path->acks };
    for (size_t i = 0; i < G_N_ELEMENTS(queues); i++)
        while (queues[i]->length && !one_in(path, 4))
            message_free(g_queue_pop_nth(
                queues[i], (guint)g_rand_int_range(path->random, 0, (int)queues[i]->length)));
    sender_rewind(&path->sender);
    ack_leave(path);
}

/* Runs until nothing moves. The data lane is read only if `reads_data`. */
static void path_settle(struct path *path, bool reads_data)
{
    for (bool moved = true; moved;) {
        moved = packet_leave(path);
        moved |= packet_arrive(path);
        moved |= message_consume(path, PACKET__LANE__URGENT);
        moved |= reads_data && message_consume(path, PACKET__LANE__DATA);
        if (path->receiver.owes_ack)
            ack_leave(path);
        moved |= ack_arrive(path);
    }
}

static void path_finish(struct path *path)
{
    path_settle(path, true);
    for (size_t i = 0; i < LANE_COUNT; i++)
        g_assert_cmpuint(path->expected[i].length, ==, 0);
    g_assert_true(sender_is_all_acked(&path->sender));
    g_assert_true(sender_has_room(&path->sender));
    sender_clear(&path->sender);
    receiver_clear(&path->receiver);
    g_rand_free(path->random);
}

static void path_move(struct path *path, int reader_slowness)
{
    if (one_in(path, 3) && sender_has_room(&path->sender))
        message_send(path, PACKET__LANE__DATA, size_choose(path));
    if (one_in(path, 30))
        message_send(path, PACKET__LANE__URGENT, size_choose(path));
    while (!one_in(path, 2))
        packet_leave(path);
    while (!one_in(path, 2))
        packet_arrive(path);
    if (one_in(path, reader_slowness))
        message_consume(path, PACKET__LANE__DATA);
    if (one_in(path, 2))
        message_consume(path, PACKET__LANE__URGENT);
    if (path->receiver.owes_ack && one_in(path, 3))
        ack_leave(path);
    if (one_in(path, 2))
        ack_arrive(path);
    if (one_in(path, 25))
        path_cut(path);
}

static void test_each_message_arrives_once_and_in_order(void)
{
    for (guint32 seed = 1; seed <= SEEDS; seed++) {
        g_test_message("seed %u", seed);
        struct path path = { g_rand_new_with_seed(seed) };
        path.sender.window = (size_t)g_rand_int_range(path.random, 0, 2 * MAX_WINDOW_BYTES);
        int reader_slowness = g_rand_int_range(path.random, 1, 20);
        for (int i = 0; i < MOVES; i++)
            path_move(&path, reader_slowness);
        path_finish(&path);
    }
}

static void test_urgent_messages_overtake_unread_data(void)
{
    struct path path = { g_rand_new_with_seed(1), .sender.window = MAX_WINDOW_BYTES };
    for (int i = 0; i < 100; i++)
        message_send(&path, PACKET__LANE__DATA, 50000);
    message_send(&path, PACKET__LANE__URGENT, 2 * (size_t)MAX_WINDOW_BYTES);
    path_settle(&path, false);

    g_assert_cmpuint(path.expected[PACKET__LANE__URGENT].length, ==, 0);
    g_assert_false(sender_has_room(&path.sender));
    g_assert_cmpuint(path.receiver.lanes[PACKET__LANE__DATA].kept.length, ==, 21);
    path_finish(&path);
}

/* Offers `count` full packets in turn, as a sender with no window would. */
static void packets_force(struct receiver *receiver, Packet__Lane lane, uint64_t count, bool more)
{
    for (uint64_t number = 0; number < count; number++) {
        AUTO_MESSAGE Packet *packet = message_new(&packet__descriptor);
        packet->lane = lane;
        packet->number = number;
        packet->more = more;
        packet->body = (ProtobufCBinaryData){ MAX_PACKET_BYTES, g_malloc0(MAX_PACKET_BYTES) };
        receiver_take(receiver, packet);
        if (more)
            g_assert_null(receiver_peek(receiver, lane));
    }
}

static void test_a_receiver_bounds_what_it_is_sent(void)
{
    struct receiver receiver = { 0 };
    packets_force(&receiver, (Packet__Lane)LANE_COUNT, 1, false);
    packets_force(&receiver, PACKET__LANE__DATA, 100, false);
    g_assert_cmpuint(receiver.lanes[PACKET__LANE__DATA].kept.length, ==, 13);

    packets_force(&receiver, PACKET__LANE__URGENT, MAX_FRAME_BYTES / MAX_PACKET_BYTES + 50, true);
    g_assert_cmpuint(receiver.lanes[PACKET__LANE__URGENT].head->len, <=, MAX_FRAME_BYTES);
    g_assert_cmpuint(receiver.lanes[PACKET__LANE__URGENT].kept.length, ==, 13);
    receiver_clear(&receiver);
}

static void test_an_ack_covers_only_what_exists(void)
{
    struct path path = { g_rand_new_with_seed(1) };
    Ack ack = ACK__INIT;
    ack.urgent = ack.data = UINT64_MAX;
    sender_acknowledge(&path.sender, &ack);
    message_send(&path, PACKET__LANE__DATA, 10);
    g_assert_false(sender_is_all_acked(&path.sender));
    path_finish(&path);
}

int main(int count, char **words)
{
    g_test_init(&count, &words, NULL);
    g_test_add_func("/session/once-and-in-order", test_each_message_arrives_once_and_in_order);
    g_test_add_func("/session/urgent-overtakes", test_urgent_messages_overtake_unread_data);
    g_test_add_func("/session/receiver-bounds", test_a_receiver_bounds_what_it_is_sent);
    g_test_add_func("/session/ack-beyond", test_an_ack_covers_only_what_exists);
    return g_test_run();
}
