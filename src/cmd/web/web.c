/* drover web: a read-only dashboard, and metrics for Prometheus. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "base/fault.h"
#include "base/fd.h"
#include "cli/impersonation.h"
#include "cli/options.h"
#include "cli/tool.h"
#include "client/client.h"
#include "cmd/web/routes.h"
#include "daemon/address.h"
#include "daemon/daemon.h"

enum {
    DEFAULT_PORT = 6820,
    MIN_TOKEN_LENGTH = 16,
    MAX_HEADER_BYTES = 16 << 10,
    IDLE_SECONDS = 120,
};

struct web_options {
    const char *host;
    uint32_t port;
    const char *token_file;
    const char *user;
};

static const struct option_def options[] = {
    { "listen", .argument = "ADDRESS", .set = option_set_text,
      .offset = offsetof(struct web_options, host),
      .help = "Listen on this address instead of 127.0.0.1." },
    { "port", .argument = "PORT", .set = option_set_count,
      .offset = offsetof(struct web_options, port),
      .help = "Listen on this port instead of 6820. With 0, on any that is free." },
    { "token-file", .argument = "FILE", .set = option_set_text,
      .offset = offsetof(struct web_options, token_file),
      .help = "Keep the token in this file, which is made if it is missing." },
    { "user", .argument = "NAME", .set = option_set_text,
      .offset = offsetof(struct web_options, user),
      .help = "For root: become this user instead of nobody." },
};

static const struct option_table table = {
    .command = "drover web",
    .synopsis = "[OPTION...]\n\nServes a dashboard and /metrics, which show what its user may see.",
    .options = options,
    .count = G_N_ELEMENTS(options),
    .usage_status = 2,
    .has_short_help = true,
};

static char *token_make(GError **error)
{
    uint8_t bytes[CLIENT_TOKEN_BYTES];
    if (!client_token_make(bytes, error))
        return NULL;
    GString *token = g_string_new(NULL);
    for (size_t i = 0; i < sizeof(bytes); i++)
        g_string_append_printf(token, "%02x", bytes[i]);
    return g_string_free(token, false);
}

static bool token_file_ensure(const char *path, GError **error)
{
    g_autofree char *token = token_make(error);
    if (!token)
        return false;
    AUTO_FD int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 ? dprintf(fd, "%s\n", token) < 0 : errno != EEXIST)
        return fault_set_errno(error, "cannot write %s", path);
    struct stat status;
    if (stat(path, &status) == 0 && status.st_mode & S_IRWXO)
        return fault_set(error, FAULT__CODE__BAD_INPUT,
                         "%s is open to every user: run chmod o= on it", path);
    return true;
}

static char *token_read(const char *path, GError **error)
{
    g_autofree char *token = NULL;
    if (!token_file_ensure(path, error) || !g_file_get_contents(path, &token, NULL, error))
        return NULL;
    size_t length = strlen(g_strstrip(token));
    if (length >= MIN_TOKEN_LENGTH &&
        strspn(token, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-._~+/=") == length)
        return g_steal_pointer(&token);
    fault_set(error, FAULT__CODE__BAD_INPUT,
              "%s must hold one word of at least %d letters and digits", path, MIN_TOKEN_LENGTH);
    return NULL;
}

/* Takes the socket. */
static void server_run(int socket, const char *token)
{
    struct event_base *loop = event_base_new();
    struct evhttp *server = evhttp_new(loop);
    struct site site = { report_cache_new(loop), token };
    evhttp_set_allowed_methods(server, EVHTTP_REQ_GET);
    evhttp_set_max_headers_size(server, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(server, 0);
    evhttp_set_timeout(server, IDLE_SECONDS);
    evhttp_set_gencb(server, site_serve, &site);
    evhttp_accept_socket(server, socket);
    daemon_run(loop);
    report_cache_free(site.cache);
    evhttp_free(server);
    event_base_free(loop);
}

static bool web_run(const struct web_options *chosen, GError **error)
{
    const char *host = chosen->host;
    if (chosen->port > UINT16_MAX)
        return fault_set(error, FAULT__CODE__BAD_INPUT, "port %u is over the limit of %u",
                         chosen->port, UINT16_MAX);
    g_autofree char *token =
        chosen->token_file ? token_read(chosen->token_file, error) : token_make(error);
    AUTO_FD int socket = token ? address_listen(host, (uint16_t)chosen->port, error) : -1;
    if (socket < 0)
        return false;
    /* Root's cluster is not always the one that its next user would find. */
    if (geteuid() == 0)
        client_run_dir_set(tool_client(), client_run_dir_find(tool_client()));
    if (!user_become(chosen->user ?: geteuid() == 0 ? "nobody" : NULL, NULL, error))
        return false;

    /* A lasting token stays out of logs. A browser sends no server what follows the "#". */
    bool shows_token = !chosen->token_file || isatty(STDOUT_FILENO);
    printf(strchr(host, ':') ? "http://[%s]:%u/%s%s\n" : "http://%s:%u/%s%s\n",
           *host ? host : g_get_host_name(), address_port(socket), shows_token ? "#token=" : "",
           shows_token ? token : "");
    fflush(stdout);
    server_run(fd_take(&socket), token);
    return true;
}

int main(int argc, char **argv)
{
    g_set_prgname(table.command);
    struct web_options chosen = { .host = "127.0.0.1", .port = DEFAULT_PORT };
    options_parse_all(&table, argc, argv, &chosen);
    daemon_setup();
    GError *error = NULL;
    return web_run(&chosen, &error) || tool_failure(error) ? EXIT_SUCCESS : EXIT_FAILURE;
}
