/*
 * version.h
 *		Keeping this library away from a catalog of another version.
 */
#ifndef CATALOG_VERSION_H
#define CATALOG_VERSION_H

#define EXTENSION_VERSION "1.1"

/* Whether the current database has the extension, in another version than the library's. */
extern bool version_differs(void);

/* Raises an error that says what to run, if the versions differ. */
extern void version_require(void);

/* The same error as a text for the views.  The versions must differ. */
extern const char *version_problem(void);

/* Calls version_require() if the function is one of ours and may depend on the version. */
extern void version_check_call(Oid function);

#endif
