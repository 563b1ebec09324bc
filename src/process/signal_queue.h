/* Signals as something to read in a poll loop. */
#pragma once

#include <glib.h>
#include <signal.h>

struct signal_queue {
    int fd;
    sigset_t mask_before;
};
typedef struct signal_queue SignalQueue;

/*
 * Blocks the signals of a list that ends in 0, and queues them. SIGHUP is left alone where it is
 * ignored, as under nohup. On failure `fd` is -1.
 */
struct signal_queue signal_queue_open(const int *signals, GError **error);
void signal_queue_close(struct signal_queue *queue); /* Drops what is queued. Safe to repeat. */
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(SignalQueue, signal_queue_close)

int signal_queue_take(const struct signal_queue *queue); /* 0 when there is none. */
