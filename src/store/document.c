#include "store/document.h"

#include "store/database.h"

struct document_reading {
    const ProtobufCMessageDescriptor *type;
    void *message;
};

static enum row_verdict document_take(struct row *row, void *context)
{
    struct document_reading *reading = context;
    reading->message = row_unpack(row, 0, reading->type, NULL);
    return reading->message ? ROW_ENOUGH : ROW_DAMAGED;
}

void *store_document_read(struct store *store, const ProtobufCMessageDescriptor *type,
                          GError **error)
{
    struct document_reading reading = { type };
    if (database_query(store, SQL_DOCUMENT_GET, VALUES(value_of_text(type->name)), document_take,
                       &reading, error))
        return reading.message ?: message_new(type);
    message_free(reading.message);
    return NULL;
}

bool store_document_write(struct store *store, const void *message, GError **error)
{
    const char *type = ((const ProtobufCMessage *)message)->descriptor->name;
    g_autoptr(GBytes) packed = message_pack(message);
    return database_run(store, SQL_DOCUMENT_PUT,
                        VALUES(value_of_text(type), value_of_bytes(binary_borrow(packed))), error);
}
