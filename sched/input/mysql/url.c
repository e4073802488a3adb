#include "input/mysql/url.h"

#include "input/upstream/loopback.h"
#include "log.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Ends `text` at its first `sign`, and returns what follows; NULL if there is none. */
static char *cut(char *text, char sign)
{
    char *at = strchr(text, sign);
    if (at)
        *at++ = '\0';
    return at;
}

/* Replaces each %XX in place. */
static char *unescape(char *text)
{
    char *out = text;
    for (const char *in = text; *in; in++) {
        bool escape = in[0] == '%' && isxdigit((uint8_t)in[1]) && isxdigit((uint8_t)in[2]);
        *out++ = escape ? (char)strtoul((char[]){in[1], in[2], '\0'}, NULL, 16) : *in;
        in += escape ? 2 : 0;
    }
    *out = '\0';
    return text;
}

static bool parse_authority(struct url *url, char *text, dw_error *err)
{
    char *host = strrchr(text, '@');
    if (host) {
        *host++ = '\0';
        if (strchr(text, ':'))
            return fail(err, DW_USAGE, "the URL holds a password: put that in DW_PASSWORD");
        url->user = unescape(text);
    }
    host = host ? host : text;
    char *after_brackets = *host == '[' ? cut(++host, ']') : NULL;
    char *port = cut(after_brackets ? after_brackets : host, ':'), *end = NULL;
    unsigned long number = port ? strtoul(port, &end, 10) : 3306;
    if (!*host || (end && *end) || number < 1 || number > UINT16_MAX)
        return fail(err, DW_USAGE, "the URL needs a host, and may have a port from 1 to 65535");
    url->host = host;
    url->port = (unsigned)number;
    return true;
}

static bool choose_tls(struct url *url, const char *mode, dw_error *err)
{
    static const char *const MODES[] = {"disabled", "required", "verify_ca", "verify_identity"};
    bool has_files = url->ca || url->certificate || url->key;
    if (!mode)
        mode = MODES[is_loopback(url->host) && !has_files ? TLS_DISABLED : TLS_REQUIRED];
    while (url->tls < TLS_VERIFY_IDENTITY && strcasecmp(mode, MODES[url->tls]) != 0)
        url->tls++;
    if (strcasecmp(mode, MODES[url->tls]) != 0)
        return fail(err, DW_USAGE,
                    "the URL's ssl-mode is not disabled, required, verify_ca or verify_identity");
    if (url->tls == TLS_DISABLED && has_files)
        return fail(err, DW_USAGE, "the URL has ssl-mode=disabled, and names a file for TLS");
    if (url->tls == TLS_VERIFY_CA && !url->ca)
        return fail(err, DW_USAGE, "the URL's ssl-mode=verify_ca needs ssl-ca=FILE");
    if (url->tls == TLS_REQUIRED && url->ca)
        url->tls = TLS_VERIFY_CA;
    return true;
}

/* No message quotes a value, which may be a password. */
static bool parse_options(struct url *url, char *text, dw_error *err)
{
    const char *mode = NULL;
    for (char *name; (name = strsep(&text, "&"));) {
        char *value = cut(name, '=');
        const char **option = strcmp(name, "ssl-mode") == 0   ? &mode
                              : strcmp(name, "ssl-ca") == 0   ? &url->ca
                              : strcmp(name, "ssl-cert") == 0 ? &url->certificate
                              : strcmp(name, "ssl-key") == 0  ? &url->key
                                                              : NULL;
        if (!option || !value || !*value)
            return fail(err, DW_USAGE,
                        "the URL's option '%s' is not one of ssl-mode, ssl-ca, ssl-cert and "
                        "ssl-key, with a value",
                        name);
        *option = unescape(value);
    }
    return choose_tls(url, mode, err);
}

bool url_parse(struct url *url, const char *text, dw_error *err)
{
    static const char SCHEME[] = "mysql://";
    *url = (struct url){.text = strdup(text)};
    if (!url->text)
        return fail_memory(err);
    bool has_scheme = strncmp(text, SCHEME, strlen(SCHEME)) == 0;
    char *authority = url->text + (has_scheme ? strlen(SCHEME) : 0);
    char *options = cut(authority, '?'), *database = cut(authority, '/');
    if (!has_scheme || !database || !*database)
        return fail(err, DW_USAGE, "the URL is not like mysql://USER@HOST:PORT/DATABASE");
    url->database = unescape(database);
    return parse_authority(url, authority, err) && parse_options(url, options, err);
}
