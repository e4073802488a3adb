/* A connection that stays on this machine needs no TLS. */
#ifndef UPSTREAM_LOOPBACK_H
#define UPSTREAM_LOOPBACK_H

#include <arpa/inet.h>
#include <stdbool.h>
#include <strings.h>

static inline bool is_loopback(const char *host)
{
    struct in_addr four;
    struct in6_addr six;
    return strcasecmp(host, "localhost") == 0 ||
           (inet_pton(AF_INET, host, &four) == 1 && ntohl(four.s_addr) >> 24 == IN_LOOPBACKNET) ||
           (inet_pton(AF_INET6, host, &six) == 1 && IN6_IS_ADDR_LOOPBACK(&six));
}

#endif
