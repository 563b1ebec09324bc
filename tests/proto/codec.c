/* Drover's own reader, writer and copier of messages against protobuf-c, on random messages. */
#include "proto/call.pb-c.h"
#include "proto/pack_fast.h"
#include "proto/unpack_fast.h"

enum { ROUNDS = 3000, MAX_DEPTH = 5 };
#define UNKNOWN_FIELD "\xFA\x7F\2hi"

static const ProtobufCMessageDescriptor *const types[] = {
    &job__descriptor,      &shape__descriptor,        &details__descriptor,
    &reply__descriptor,    &request__descriptor,      &cluster_info__descriptor,
    &job_page__descriptor, &account_rows__descriptor, &assoc_usages__descriptor,
};

static void varint_append(GString *out, uint64_t number)
{
    for (; number >= 0x80; number >>= 7)
        g_string_append_c(out, (char)(number | 0x80));
    g_string_append_c(out, (char)number);
}

static GString *message_invent(const ProtobufCMessageDescriptor *type, int depth);

static void field_invent(GString *out, const ProtobufCFieldDescriptor *field, int depth)
{
    uint64_t number =
        (uint64_t)g_test_rand_int() * (uint64_t)g_test_rand_int() >> g_test_rand_int_range(0, 64);
    if (field->type == PROTOBUF_C_TYPE_FIXED64 || field->type == PROTOBUF_C_TYPE_DOUBLE) {
        varint_append(out, field->id << 3 | PROTOBUF_C_WIRE_TYPE_64BIT);
        g_string_append_len(out, (const char *)&number, sizeof(number));
    } else if (field->type < PROTOBUF_C_TYPE_STRING) {
        varint_append(out, field->id << 3 | PROTOBUF_C_WIRE_TYPE_VARINT);
        varint_append(out, number);
    } else {
        g_autoptr(GString) bytes = field->type == PROTOBUF_C_TYPE_MESSAGE
                                       ? message_invent(field->descriptor, depth + 1)
                                       : g_string_new_len("some text", (gssize)(number % 10));
        varint_append(out, field->id << 3 | PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
        varint_append(out, bytes->len);
        g_string_append_len(out, bytes->str, (gssize)bytes->len);
    }
}

static GString *message_invent(const ProtobufCMessageDescriptor *type, int depth)
{
    GString *out = g_string_new(NULL);
    for (const ProtobufCFieldDescriptor *field = type->fields;
         depth < MAX_DEPTH && field < type->fields + type->n_fields; field++)
        for (int count =
                 g_test_rand_int_range(0, field->label == PROTOBUF_C_LABEL_REPEATED ? 6 : 2);
             count > 0; count--)
            field_invent(out, field, depth);
    return out;
}

/* What protobuf-c would send for a random message. */
static GBytes *packed_invent(const ProtobufCMessageDescriptor *type)
{
    g_autoptr(GString) bytes = message_invent(type, 0);
    AUTO_MESSAGE void *message = message_unpack(type, bytes->str, bytes->len, NULL);
    g_assert_nonnull(message);
    return message_pack(message);
}

static void test_agrees_with_protobuf_c(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        const ProtobufCMessageDescriptor *type = types[round % G_N_ELEMENTS(types)];
        g_autoptr(Arena) arena = arena_new();
        g_autoptr(GBytes) packed = packed_invent(type);
        g_autoptr(GBytes) again =
            message_pack(message_unpack_fast(type, binary_borrow(packed), arena));
        g_assert_true(g_bytes_equal(packed, again));
    }
}

static void test_packing_agrees_with_protobuf_c(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        const ProtobufCMessageDescriptor *type = types[round % G_N_ELEMENTS(types)];
        g_autoptr(GBytes) packed = packed_invent(type);
        AUTO_MESSAGE void *message = message_unpack_bytes(type, packed, NULL);
        g_autoptr(GString) ours = g_string_new(NULL);
        message_pack_fast(ours, message);
        ProtobufCBinaryData theirs = binary_borrow(packed);
        g_assert_cmpmem(ours->str, ours->len, theirs.data, theirs.len);
    }
}

static void test_a_copy_outlives_its_original(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        const ProtobufCMessageDescriptor *type = types[round % G_N_ELEMENTS(types)];
        g_autoptr(GString) bytes = g_string_append(message_invent(type, 0), UNKNOWN_FIELD);
        void *original = message_unpack(type, bytes->str, bytes->len, NULL);
        g_autoptr(GBytes) packed = message_pack(original);
        AUTO_MESSAGE void *copy = message_copy(original);
        message_free(original);
        g_autoptr(GBytes) again = message_pack(copy);
        g_assert_true(g_bytes_equal(packed, again));
    }
}

static void test_a_copy_has_no_null_text(void)
{
    NodeInfo node = NODE_INFO__INIT;
    node.features = NULL;
    node.n_notes = 1;
    node.notes = (char *[]){ NULL };
    AUTO_MESSAGE NodeInfo *copy = message_copy(&node);
    g_assert_cmpstr(copy->features, ==, "");
    g_assert_cmpstr(copy->notes[0], ==, "");
}

static void test_damage_is_refused_or_leaves_a_whole_message(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        const ProtobufCMessageDescriptor *type = types[round % G_N_ELEMENTS(types)];
        g_autoptr(Arena) arena = arena_new();
        g_autoptr(GBytes) packed = packed_invent(type);
        ProtobufCBinaryData bytes = binary_borrow(packed);
        if (bytes.len == 0)
            continue;
        bytes.data[g_test_rand_int_range(0, (int)bytes.len)] = (uint8_t)g_test_rand_int();
        const void *message = message_unpack_fast(type, bytes, arena);
        g_assert_true(!message || protobuf_c_message_check(message));
    }
}

static void test_unknown_fields_are_dropped(void)
{
    uint8_t bytes[] = { 0xFA, 0x7F, 2, 'h', 'i', 0x08, 7 };
    g_autoptr(Arena) arena = arena_new();
    const Job *job =
        message_unpack_fast(&job__descriptor, (ProtobufCBinaryData){ sizeof(bytes), bytes }, arena);
    g_assert_cmpuint(job->id, ==, 7);
    g_assert_null(message_unpack_fast(&job__descriptor, (ProtobufCBinaryData){ 4, bytes }, arena));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/codec/agrees-with-protobuf-c", test_agrees_with_protobuf_c);
    g_test_add_func("/codec/pack", test_packing_agrees_with_protobuf_c);
    g_test_add_func("/codec/copy", test_a_copy_outlives_its_original);
    g_test_add_func("/codec/copy-null-text", test_a_copy_has_no_null_text);
    g_test_add_func("/codec/damage", test_damage_is_refused_or_leaves_a_whole_message);
    g_test_add_func("/codec/unknown-fields", test_unknown_fields_are_dropped);
    return g_test_run();
}
