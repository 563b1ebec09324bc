/* The sizes that nodes used to have. */
#pragma once

#include "store/store.h"

void batch_resize_put(struct batch *batch, const NodeResize *resize);
ResizePage *store_resizes_read(struct store *store, const ResizeQuery *query,
                               GError **error); /* Caller frees. */
