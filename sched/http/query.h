/* POST /v1/query: SQL statements, each on a thread of its own, so that no lookup waits for one. */
#ifndef SCHED_HTTP_QUERY_H
#define SCHED_HTTP_QUERY_H

#include "answer.h"
#include "options.h"

#include <microhttpd.h>
#include <sys/queue.h>

struct query;

/* The statements that are running. Any thread may use it. */
struct queries {
    const struct options *options;
    uv_mutex_t lock;
    uv_cond_t ended;
    LIST_HEAD(, query) running;
    unsigned count;
    bool stopping;
};

bool queries_init(struct queries *queries, const struct options *options);
void queries_destroy(struct queries *queries);

/* Cancels the statements that have run too long, and those whose client has left. */
void queries_sweep(struct queries *queries);

/* Cancels all, refuses more, and waits until no connection is suspended. */
void queries_stop(struct queries *queries);

/* One request; these calls come from its connection's thread. NULL without memory. */
struct query *query_new(struct queries *queries, struct MHD_Connection *connection);
void query_free(struct query *query);

/* Takes more of the request's body, which is the statement. */
void query_append(struct query *query, const char *bytes, size_t size);

/* Call it once the body is whole. If it returns false, the statement has been started and the
 * connection suspended; call it again when that is resumed. `*warning` lives as long as `query`. */
bool query_answer(struct query *query, struct answer *answer, const char **warning);

#endif
