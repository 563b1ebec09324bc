#include "cmd/web/routes.h"

#include <event2/buffer.h>
#include <event2/keyvalq_struct.h>

enum { HTTP_UNAUTHORIZED = 401 };

static const struct page {
    const char *path;
    size_t size;
    const uint8_t *bytes;
} pages[] = {
#include "cmd/web/pages.inc"
};

#define JSON "application/json"

static const struct report_def reports[] = {
    { "/metrics", NULL, "text/plain; version=0.0.4; charset=utf-8", metrics_report },
    { "/api/cluster", NULL, JSON, cluster_report },
    { "/api/queue", "search", JSON, queue_report },
    { "/api/usage", "seconds", JSON, usage_report },
    { "/api/job", "id", JSON, job_report },
};

static const char *const common_headers[][2] = {
    { "Content-Security-Policy",
      "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'" },
    { "X-Content-Type-Options", "nosniff" },
    { "Referrer-Policy", "no-referrer" },
    { "Cache-Control", "no-store" },
};

static const char *content_type_of(const char *path)
{
    return g_str_has_suffix(path, ".js")    ? "text/javascript; charset=utf-8"
           : g_str_has_suffix(path, ".css") ? "text/css; charset=utf-8"
           : g_str_has_suffix(path, ".svg") ? "image/svg+xml"
                                            : "text/html; charset=utf-8";
}

static void page_serve(const struct page *page, struct evhttp_request *request)
{
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type",
                      content_type_of(page->path));
    evbuffer_add_reference(evhttp_request_get_output_buffer(request), page->bytes, page->size, NULL,
                           NULL);
    evhttp_send_reply(request, HTTP_OK, NULL, NULL);
}

/* Compares digests, so that the time it takes says nothing of the token. */
static bool request_has_token(struct evhttp_request *request, const char *token)
{
    static const char scheme[] = "Bearer ";
    const char *header =
        evhttp_find_header(evhttp_request_get_input_headers(request), "Authorization");
    if (!header || g_ascii_strncasecmp(header, scheme, strlen(scheme)) != 0)
        return false;
    g_autofree char *given =
        g_compute_checksum_for_string(G_CHECKSUM_SHA256, header + strlen(scheme), -1);
    g_autofree char *wanted = g_compute_checksum_for_string(G_CHECKSUM_SHA256, token, -1);
    return g_str_equal(given, wanted);
}

static void report_serve(const struct site *site, const struct report_def *def,
                         struct evhttp_request *request)
{
    const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(request));
    struct evkeyvalq parameters;
    if (!request_has_token(request, site->token)) {
        evhttp_add_header(evhttp_request_get_output_headers(request), "WWW-Authenticate", "Bearer");
        plain_reply_send(request, HTTP_UNAUTHORIZED,
                         "this needs the token, in the header \"Authorization: Bearer TOKEN\"");
    } else if (evhttp_parse_query_str(query ?: "", &parameters) != 0) {
        plain_reply_send(request, HTTP_BADREQUEST, "the query is not a list of NAME=VALUE");
    } else {
        const char *argument =
            def->parameter ? evhttp_find_header(&parameters, def->parameter) : NULL;
        report_cache_serve(site->cache, def, argument ?: "", request);
        evhttp_clear_headers(&parameters);
    }
}

void site_serve(struct evhttp_request *request, void *site)
{
    for (size_t i = 0; i < G_N_ELEMENTS(common_headers); i++)
        evhttp_add_header(evhttp_request_get_output_headers(request), common_headers[i][0],
                          common_headers[i][1]);
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)) ?: "";
    if (g_str_equal(path, "/"))
        path = "/index.html";
    for (size_t i = 0; i < G_N_ELEMENTS(pages); i++)
        if (g_str_equal(path, pages[i].path)) {
            page_serve(&pages[i], request);
            return;
        }
    for (size_t i = 0; i < G_N_ELEMENTS(reports); i++)
        if (g_str_equal(path, reports[i].path)) {
            report_serve(site, &reports[i], request);
            return;
        }
    plain_reply_send(request, HTTP_NOTFOUND, "there is no such page");
}
