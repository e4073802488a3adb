#include "request.h"

#include <stdlib.h>
#include <string.h>

static const char *decode(struct request *request, const char *text, size_t size)
{
    if (size >= sizeof request->text - request->used) {
        fail(&request->err, DW_USAGE, "the address is longer than %d bytes", URL_BYTES_MAX);
        return NULL;
    }
    char *copy = memcpy(request->text + request->used, text, size);
    copy[size] = '\0';
    request->used += size + 1;
    size = MHD_http_unescape(copy);
    if (size == strlen(copy))
        return copy;
    fail(&request->err, DW_USAGE, "the address holds %%00");
    return NULL;
}

/* Splits first and decodes then, so that a key may hold a slash. */
static bool split_path(struct request *request, const char *path)
{
    for (size_t size; *path == '/'; path += size) {
        size = strcspn(++path, "/");
        if (request->segment_count == SEGMENTS_MAX)
            return fail(&request->err, DW_USAGE, "a key has at most %d columns",
                        DW_KEY_COLUMNS_MAX);
        if (!(request->segments[request->segment_count++] = decode(request, path, size)))
            return false;
    }
    return true;
}

static enum MHD_Result take_parameter(void *context, enum MHD_ValueKind kind, const char *name,
                                      const char *value)
{
    (void)kind;
    struct request *request = context;
    if (request->parameter_count == PARAMETERS_MAX) {
        fail(&request->err, DW_USAGE, "a request has at most %d parameters", PARAMETERS_MAX);
        return MHD_NO;
    }
    struct parameter *parameter = &request->parameters[request->parameter_count++];
    parameter->name = decode(request, name, strlen(name));
    parameter->value = value ? decode(request, value, strlen(value)) : "";
    return parameter->name && parameter->value ? MHD_YES : MHD_NO;
}

bool request_decode(struct request *request, struct MHD_Connection *connection, const char *path)
{
    if (split_path(request, path))
        MHD_get_connection_values(connection, MHD_GET_ARGUMENT_KIND, take_parameter, request);
    return request->err.code == DW_OK;
}

bool request_has_no_repeats(struct request *request, const char *repeatable)
{
    for (size_t i = 0; i < request->parameter_count; i++) {
        const char *name = request->parameters[i].name;
        for (size_t j = 0; j < i && !(repeatable && strcmp(name, repeatable) == 0); j++) {
            if (strcmp(request->parameters[j].name, name) == 0)
                return fail(&request->err, DW_USAGE, "'%s' is given twice", name);
        }
    }
    return true;
}

bool request_has_only(struct request *request, const char *const *names)
{
    for (size_t i = 0; i < request->parameter_count; i++) {
        const char *name = request->parameters[i].name;
        const char *const *known = names;
        while (*known && strcmp(*known, name) != 0)
            known++;
        if (!*known)
            return fail(&request->err, DW_USAGE, "unknown parameter '%s'", name);
    }
    return true;
}

const char *request_value(const struct request *request, const char *name)
{
    for (size_t i = 0; i < request->parameter_count; i++) {
        if (strcmp(request->parameters[i].name, name) == 0)
            return request->parameters[i].value;
    }
    return NULL;
}

bool request_day(struct request *request, const char *name, dw_day *day)
{
    const char *text = request_value(request, name);
    return !text || dw_day_parse(text, day, &request->err) == DW_OK;
}

bool request_count(struct request *request, const char *name, size_t *count)
{
    const char *text = request_value(request, name);
    if (!text)
        return true;
    if (!*text || strlen(text) > 9 || text[strspn(text, "0123456789")])
        return fail(&request->err, DW_USAGE, "%s: '%s' is not a count", name, text);
    *count = strtoul(text, NULL, 10);
    return true;
}
