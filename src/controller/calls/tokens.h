/*
 * Idempotency tokens of recent submissions, so that a retry gets the job that it made before. They
 * are kept in memory, because an index on random values would cost the store a page for each job.
 */
#pragma once

#include "store/store.h"

#define TOKEN_BYTES 16
#define TOKEN_SECONDS 600 /* The least that one is kept: far longer than a command retries. */

struct tokens;

struct tokens *tokens_new(void);
void tokens_free(struct tokens *tokens);

void tokens_add(struct tokens *tokens, const struct submission *submission);
/* The job that this user's token made, or 0. */
uint64_t tokens_find(const struct tokens *tokens, uint32_t uid, ProtobufCBinaryData token);
