/* What a job inherits from the process that submits it: environment, umask and rlimits. */
#pragma once

#include <glib.h>

#include "submit/job_request.h"

/* The variables that --export chooses from `caller`, packed as in Payload. Caller frees. */
GString *environment_export(const struct job_request *request, char **caller, GError **error);

/* A packed Invocation with this process's umask and limits. It lives in the request's arena. */
ProtobufCBinaryData invocation_pack(const struct job_request *request, char **arguments);
