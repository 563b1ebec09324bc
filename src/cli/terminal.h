/* The terminal on standard input, for --pty. There is one, and signal handlers share its state. */
#pragma once

#include <stdbool.h>

#include "proto/tasks.pb-c.h"

bool terminal_size_get(WindowSize *size);     /* Fails where standard input is no terminal. */
ProtobufCBinaryData terminal_modes_get(void); /* A struct termios, valid until the next call. */

/*
 * Makes the terminal raw, unless it is already or this process is in the background, and returns
 * whether it is. From then on any signal that ends or stops the process restores it first.
 */
bool terminal_make_raw(void);
void terminal_restore(void);
