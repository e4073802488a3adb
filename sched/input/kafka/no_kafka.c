/* In place of kafka.c, in a build without librdkafka. */
#include "input/input.h"

bool kafka_open(const struct input_context *context, dw_error *err)
{
    return !context->options->kafka ||
           fail(err, DW_USAGE, "--kafka: this build has no Kafka support");
}
