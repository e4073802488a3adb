/* How the API grows: a dw_..._request starts with its size, which tells the members that its caller
 * was compiled with. To add an option, append a member whose zero means "as before". */
#ifndef BASE_REQUEST_H
#define BASE_REQUEST_H

#include "base/error.h"

/* Copies the caller's request to `*own`, with zero for the members that the caller lacks; NULL is
 * all zero. False (DW_USAGE) if its size is not set, or it sets a member that we lack. */
#define REQUEST_READ(own, given, err) request_read(own, sizeof *(1 ? (own) : (given)), given, err)

bool request_read(void *own, size_t own_size, const void *given, dw_error *err);

#endif
