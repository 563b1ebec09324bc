/*
 * Errors. Every GError of Drover's is in one domain, has a Fault__Code as its code, and has the
 * cause in plain words as its message, so that it crosses a link unchanged.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "proto/call.pb-c.h"

#define FAULT_DOMAIN fault_quark()
GQuark fault_quark(void);

/* These return false, for `return fault_set(...)`. Callers add context with g_prefix_error(). */
bool fault_set(GError **error, Fault__Code code, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* A SYSTEM fault that ends in ": " and the text of errno, which it leaves unchanged. */
bool fault_set_errno(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
bool fault_set_from(GError **error, const Fault *fault);

Fault__Code fault_code(const GError *error); /* SYSTEM for an error of GLib's own. */
Fault fault_from(const GError *error);       /* Borrows the message. */
/* Whether it says only that a daemon or the store cannot serve now, and nothing of the request. */
bool fault_is_outage(const GError *error);

/* The words that Slurm has for this code, which scripts and tools match. */
const char *fault_line(Fault__Code code);
