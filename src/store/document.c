#include "store/document.h"

#include "store/database.h"

struct document_reading {
    const ProtobufCMessageDescriptor *type;
    void *message;
};

static enum row_verdict document_take(struct row *row, void *context)
{
    struct document_reading *reading = context;
    ProtobufCBinaryData packed = row_bytes(row, 0);
    reading->message = message_unpack(reading->type, packed.data, packed.len, NULL);
    return reading->message ? ROW_ENOUGH : ROW_DAMAGED;
}

void *store_document_read(struct store *store, const ProtobufCMessageDescriptor *type,
                          GError **error)
{
    struct document_reading reading = { type };
    const struct value name = { type->name, (int64_t)strlen(type->name) };
    if (database_query(store, SQL_DOCUMENT_GET, &name, document_take, &reading, error))
        return reading.message ?: message_new(type);
    message_free(reading.message);
    return NULL;
}

bool store_document_write(struct store *store, const void *message, GError **error)
{
    const char *type = ((const ProtobufCMessage *)message)->descriptor->name;
    g_autoptr(GBytes) packed = message_pack(message);
    return database_run(
        store, SQL_DOCUMENT_PUT,
        VALUES({ type, (int64_t)strlen(type) }, value_of_bytes(binary_borrow(packed))), error);
}
