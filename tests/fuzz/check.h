/* What a target needs that sees nothing of the library's inside. */
#ifndef TESTS_FUZZ_CHECK_H
#define TESTS_FUZZ_CHECK_H

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition)                                                                           \
    ((condition)                                                                                   \
         ? (void)0                                                                                 \
         : (fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition), abort()))

void fuzz_binlog(const uint8_t *data, size_t size);
void fuzz_pgoutput(const uint8_t *data, size_t size);

#endif
