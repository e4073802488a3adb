/* MySQL's binary JSON. MariaDB stores JSON as text. */
#ifndef MYSQL_JSON_H
#define MYSQL_JSON_H

#include "input/upstream/bytes.h"

/* Adds the text that SELECT gives for a document, after the edits of a partial update, which may be
 * empty. False if either is malformed, or an edit does not fit the document. */
bool json_print(struct span document, struct span edits, struct buffer *out);

#endif
