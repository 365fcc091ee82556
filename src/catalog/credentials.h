/*
 * credentials.h
 *		A source's address and account, kept in a foreign server and a user mapping.
 */
#ifndef CATALOG_CREDENTIALS_H
#define CATALOG_CREDENTIALS_H

#include "mysql/dsn.h"

/* Raises if `role` may not connect like this. */
extern void credentials_check(const Dsn *dsn, Oid role);

/* What `role` would connect with through a server, once checked. */
extern Dsn *credentials_load(const char *server_name, Oid role);

/* Creates a server and a mapping that belong to `role`, and returns the server's name. */
extern char *credentials_create(const char *source_name, const Dsn *dsn, Oid role);
extern void credentials_drop(const char *server_name);

/* The default database of a server, or NULL. */
extern const char *credentials_database(const char *server_name);

/* Says how to give a new password to the source or destination `name`, which `function` alters. */
extern char *credentials_renewal_hint(const char *function, const char *name,
									  const char *server_name, bool owns_server);

#endif
