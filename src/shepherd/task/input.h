/* Hands each piece of srun's input to every task here that still takes it, then asks for more. */
#pragma once

#include "shepherd/task/stream.h"

struct input;
struct input_pipe; /* One task's. It lasts as long as the input. */

struct input *input_new(struct stream *stream);
void input_free(struct input *input);

struct input_pipe *input_pipe_add(struct input *input, int fd,
                                  bool is_terminal);  /* Takes the descriptor. */
void input_pipe_close(struct input_pipe *input_pipe); /* Accepts NULL. */

void input_begin(struct input *input); /* Every input pipe has been added. Safe to repeat. */
void input_pass(struct input *input);  /* The stream has a new piece. */
void input_window_set(struct input *input, const WindowSize *size);
