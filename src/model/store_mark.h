/* A StoreMark as one line of fixed length, which can be rewritten in place on a full disk. */
#pragma once

#include <stdbool.h>

#include "proto/agent.pb-c.h"

enum { STORE_MARK_TEXT_SIZE = 4 * 17 + 1 };

void store_mark_format(char text[STORE_MARK_TEXT_SIZE], const StoreMark *mark);
/* The generation comes first, and is enough. */
bool store_mark_parse(const char *text, StoreMark *mark);
