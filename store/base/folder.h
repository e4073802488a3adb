/* Folders in which a data file is drafted before it is renamed into place. */
#ifndef BASE_FOLDER_H
#define BASE_FOLDER_H

#include <stdbool.h>

/* Removes a subfolder and its files. What cannot be removed shows when it is made again. */
void folder_remove(int parent_fd, const char *name);

/* Makes a new folder's own name durable. False with `errno` set. */
bool folder_sync_parent(int folder_fd);

/* Gives a draft the mode of the file that it will replace, if there is one, and its owner too where
 * that is allowed. A file system that keeps neither is no failure. */
void draft_keep_access(int draft_fd, int folder_fd, const char *replaced);

#endif
