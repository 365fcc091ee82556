/*
 * credentials.h
 *		A source's address and account, kept in a foreign server and a user mapping.
 */
#ifndef CATALOG_CREDENTIALS_H
#define CATALOG_CREDENTIALS_H

#include "mysql/dsn.h"

/* Raises if `role` may not use this DSN.  Only superusers may name files or omit the password. */
extern void credentials_check(const Dsn *dsn, Oid role);

/* Reads a foreign server and the user mapping of `role`, and checks that the role may use them. */
extern Dsn *credentials_load(const char *server_name, Oid role);

/* Creates a server and a mapping that belong to `role`, and returns the server's name. */
extern char *credentials_create(const char *source_name, const Dsn *dsn, Oid role);
extern void credentials_drop(const char *server_name);

/* The MySQL database that a foreign server names, or NULL. */
extern const char *credentials_database(const char *server_name);

/*
 * Builds the hint for a refused login: how to give the source or destination `name` a new password.
 * `function` is the SQL function that alters it.
 */
extern char *credentials_renewal_hint(const char *function, const char *name,
									  const char *server_name, bool owns_server);

#endif
