#include "listen.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool is_port(const char *text)
{
    return *text && text[strspn(text, "0123456789")] == '\0' && strtoul(text, NULL, 10) <= 65535;
}

/* Copies HOST out of HOST[:PORT] or [HOST][:PORT], and returns what follows it; NULL if malformed.
 */
static const char *take_host(const char *text, char host[256])
{
    bool bracketed = *text == '[';
    size_t size = strcspn(text += bracketed, bracketed ? "]" : ":");
    if (size == 0 || size > 255 || (bracketed && text[size] != ']'))
        return NULL;
    snprintf(host, 256, "%.*s", (int)size, text);
    return text + size + bracketed;
}

static bool is_loopback(const char *number)
{
    struct in_addr four;
    struct in6_addr six;
    if (inet_pton(AF_INET, number, &four) == 1)
        return ntohl(four.s_addr) >> 24 == 127;
    return inet_pton(AF_INET6, number, &six) == 1 && IN6_IS_ADDR_LOOPBACK(&six);
}

static bool bind_to(struct listener *listener, const struct addrinfo *to, const char *address,
                    dw_error *err)
{
    int on = 1, fd = socket(to->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
        bind(fd, to->ai_addr, to->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0) {
        listener->fd = fd;
        return true;
    }
    fail(err, DW_STORE, "cannot listen on %s: %s", address, strerror(errno));
    if (fd >= 0)
        close(fd);
    return false;
}

static void log_address(const struct listener *listener)
{
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (getsockname(listener->fd, (struct sockaddr *)&bound, &size) != 0 ||
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return;
    bool six = bound.ss_family == AF_INET6;
    log_line("listening on http://%s%s%s:%s/", six ? "[" : "", host, six ? "]" : "", port);
}

bool listener_open(struct listener *listener, const char *address, bool has_token, dw_error *err)
{
    *listener = (struct listener){.fd = -1, .host = "127.0.0.1"};
    const char *port = address;
    if (strchr(address, ':')) {
        port = take_host(address, listener->host);
        port = port && *port == ':' ? port + 1 : "";
    }
    if (!is_port(port))
        return fail(err, DW_USAGE, "--listen '%s': expected PORT, HOST:PORT or [IPV6]:PORT",
                    address);

    struct addrinfo *found, hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int status = getaddrinfo(listener->host, port, &hints, &found);
    if (status != 0)
        return fail(err, DW_USAGE, "--listen '%s': %s", address, gai_strerror(status));
    char number[NI_MAXHOST] = "";
    getnameinfo(found->ai_addr, found->ai_addrlen, number, sizeof number, NULL, 0, NI_NUMERICHOST);
    listener->loopback = is_loopback(number);
    bool ok =
        listener->loopback || has_token
            ? bind_to(listener, found, address, err)
            : fail(err, DW_USAGE, "--listen '%s' is open to other machines: set DW_TOKEN", address);
    freeaddrinfo(found);
    if (ok)
        log_address(listener);
    return ok;
}

bool listener_accepts_host(const struct listener *listener, const char *header)
{
    if (!listener->loopback || !header) /* every browser sends one */
        return true;
    char host[256];
    const char *rest = take_host(header, host);
    return rest && (*rest == '\0' || (*rest == ':' && is_port(rest + 1))) &&
           (strcasecmp(host, listener->host) == 0 || strcasecmp(host, "localhost") == 0 ||
            is_loopback(host));
}
