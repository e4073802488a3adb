/* MySQL's binary JSON. MariaDB stores JSON as text. */
#ifndef MYSQL_JSON_H
#define MYSQL_JSON_H

#include "input/upstream/bytes.h"

/* Adds the text that SELECT gives for a document, after the edits of a partial update, which may be
 * empty. False if either is malformed, or an edit does not fit the document. With `bare_doubles`,
 * the double 3.0 is written 3, as MySQL 5.7 does. */
bool json_print(struct span document, struct span edits, bool bare_doubles, struct buffer *out);

#endif
