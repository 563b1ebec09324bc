/* The record of administrative changes, in the order in which they were made. */
#pragma once

#include "store/store.h"

void batch_transaction_put(struct batch *batch, const Transaction *transaction);
/* Deletes the oldest that were made before `time`, but few enough to keep the commit short. */
void batch_transactions_purge(struct batch *batch, int64_t time);

/* `hidden_topics` is a mask of 1 << Topic. A page before the last may be empty. Caller frees. */
TransactionPage *store_transactions_read(struct store *store, const TransactionQuery *query,
                                         uint32_t hidden_topics, GError **error);
