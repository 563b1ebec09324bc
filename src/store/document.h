/*
 * Messages of which a store holds at most one of each type, such as the configuration. They are
 * found by the type's name, which is therefore permanent.
 */
#pragma once

#include "store/store.h"

void batch_document_put(struct batch *batch, const void *message);
bool store_document_write(struct store *store, const void *message, GError **error);

/* An empty message if the store has none. Caller frees. */
void *store_document_read(struct store *store, const ProtobufCMessageDescriptor *type,
                          GError **error);
