/* The fuzz targets. Beyond not crashing, each checks what must hold for any input. */
#ifndef TESTS_FUZZ_H
#define TESTS_FUZZ_H

#include "catalog/schema.h"
#include "check.h"

/* A source with a column of every type and option. */
extern const struct schema *fuzz_schema;

/* Parses the input as each type; what is accepted must print, and read back, as the same value. */
void check_value(const struct json *input, uint8_t options);

void fuzz_events(struct bytes data);
void fuzz_csv(struct bytes data);
void fuzz_text(struct bytes data);
void fuzz_stream(struct bytes data);
void fuzz_dump(struct bytes data);
void fuzz_infer(struct bytes data);
void fuzz_definition(struct bytes data);
void fuzz_value(struct bytes data);
void fuzz_row(struct bytes data);

#endif
