#include "base/request.h"

#include <string.h>

enum { REQUEST_BYTES_MAX = 4096 }; /* a greater size is an uninitialised one */

bool request_read(void *own, size_t own_size, const void *given, dw_error *err)
{
    memset(own, 0, own_size);
    if (!given)
        return true;
    size_t size = *(const size_t *)given;
    if (size < sizeof size || size > REQUEST_BYTES_MAX)
        return err_set(err, DW_USAGE, "a request's `size` must be its sizeof, not %zu", size);
    for (size_t i = own_size; i < size; i++)
        if (((const uint8_t *)given)[i])
            return err_set(err, DW_USAGE,
                           "the request sets an option that libdwstore " DW_VERSION " lacks");
    memcpy(own, given, size < own_size ? size : own_size);
    return true;
}
