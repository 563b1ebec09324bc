/* The paths of `drover web`. Its pages are the same for all, and each report needs the token. */
#pragma once

#include "cmd/web/report_cache.h"

struct site {
    struct report_cache *cache;
    const char *token;
};

void site_serve(struct evhttp_request *request, void *site);
