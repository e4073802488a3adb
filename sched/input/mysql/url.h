/* mysql://USER@HOST:PORT/DATABASE?OPTION=VALUE&... */
#ifndef MYSQL_URL_H
#define MYSQL_URL_H

#include "dwstore.h"

/* Each includes those before it, the first aside. */
enum tls { TLS_DISABLED, TLS_REQUIRED, TLS_VERIFY_CA, TLS_VERIFY_IDENTITY };

struct url {
    const char *user; /* NULL: the client library's default */
    const char *host, *database;
    unsigned port;
    enum tls tls;
    const char *ca, *certificate, *key; /* files, or NULL */
    char *text; /* holds the strings; the caller frees it, even on failure */
};

bool url_parse(struct url *url, const char *text, dw_error *err);

#endif
